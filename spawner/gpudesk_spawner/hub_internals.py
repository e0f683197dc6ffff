"""Every use of JupyterHub's private parts. pyproject.toml holds JupyterHub to the one version that they were tested on.

JupyterHub knows a pending spawn only while a request's `start()` runs. A notebook that waits across a hub
restart, or goes back into the queue, needs one without a request.
"""

import asyncio
import contextlib
import functools
import inspect
import logging
from collections.abc import Awaitable, Callable, Iterator
from types import SimpleNamespace
from typing import Any

import jupyterhub.user
from jupyterhub import apihandlers, orm
from jupyterhub.handlers import BaseHandler
from jupyterhub.utils import make_ssl_context, new_token
from sqlalchemy import event
from sqlalchemy.orm import ORMExecuteState, lazyload
from tornado import web
from tornado.log import app_log


def remove_batchspawner_route() -> None:
    """Importing batchspawner adds a route by which any user sets any attribute of their spawner."""
    apihandlers.default_handlers[:] = [r for r in apihandlers.default_handlers if r[0] != "/api/batchspawner"]


def reuse_tls_context() -> None:
    """The hub would load every public authority's certificate for each server that starts, on its event loop."""
    jupyterhub.user.make_ssl_context = functools.cache(make_ssl_context)


def load_single_rows_lazily(app: Any) -> None:
    """For each request the hub would read its user's roles, groups and shares, and keep those that it had."""

    @event.listens_for(app.db, "do_orm_execute")
    def without_relations(state: ORMExecuteState) -> None:
        if getattr(getattr(state.statement, "_limit_clause", None), "value", None) == 1:
            state.statement = state.statement.options(lazyload("*"))


def leave_servers_out(is_hidden: Callable[[str], bool], uncounted: str) -> None:
    """Of the home page's list of named servers, and of the count that the limit is for.

    The one called `uncounted` is the user's to start and stop, so it is listed while it is active.
    """
    user_class = jupyterhub.user.User
    every = inspect.unwrap(user_class.all_spawners)
    check = inspect.unwrap(BaseHandler._check_named_server_request)

    @functools.wraps(every)
    def listed(user: Any, include_default: bool = True) -> Iterator[Any]:
        spawners = (spawner for spawner in every(user, include_default) if not is_hidden(spawner.name))
        return (spawner for spawner in spawners if spawner.name != uncounted or spawner.server)

    @functools.wraps(check)
    async def checked(handler: Any, user: Any, name: str, title: str, check_limit: bool = True) -> None:
        if is_hidden(name) and name not in user.orm_spawners:
            raise web.HTTPError(400, "gpudesk keeps such names for itself. Choose another.")
        shown = {
            key: row for key, row in user.orm_spawners.items() if not is_hidden(key) and key != uncounted
        }
        check_limit = check_limit and name != uncounted
        await check(handler, SimpleNamespace(name=user.name, orm_spawners=shown), name, title, check_limit)

    user_class.all_spawners, BaseHandler._check_named_server_request = listed, checked


def define_token_flag() -> None:
    """The hub sets it only for tokens, and logs a traceback for the cookie of someone who has lost access."""
    BaseHandler._token_authenticated = False


def _is_no_cancelled_request(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    is_queue_page = isinstance(error, RuntimeError) and str(error).startswith("aclose()")
    return not (
        str(record.msg).startswith("Uncaught exception")
        and (is_queue_page or isinstance(error, asyncio.CancelledError))
    )


def log_no_cancelled_requests() -> None:
    """The hub logs a traceback for a start that its user cancels, and for each open queue page when it stops."""
    app_log.addFilter(_is_no_cancelled_request)


def restore_servers_at_boot(app: Any, once_serving: Callable[[], None]) -> None:
    """Take the place of the hub's own check, which stops every server that does not answer at once."""

    async def init_spawners() -> int:
        revoke_replaced_tokens(app)
        saved = app.db.query(orm.Spawner).filter(orm.Spawner.server != None).all()  # noqa: E711
        for row in saved:
            await app.users[row.user].spawners[row.name].restore()
        app._start_future.add_done_callback(lambda _: once_serving())
        return len(saved)

    app.init_spawners = init_spawners
    # The hub would probe the portal with a server's TLS context, and log that it is down.
    start_service = app.start_service
    app.start_service = lambda name, service, ssl_context=None: start_service(name, service)


def before_route_goes_on_stop(proxy: Any, step: Callable[[Any], Awaitable[None]]) -> None:
    """On Stop, the hub removes the route first, and open tabs could no longer save. `step` gets the spawner."""
    delete_user = proxy.delete_user

    async def after_step(user: Any, server_name: str = "") -> None:
        if (spawner := user.spawners[server_name])._stop_pending:
            await step(spawner)
        await delete_user(user, server_name)

    proxy.delete_user = after_step


def before_cleanup(app: Any, step: Callable[[], Awaitable[None]]) -> None:
    cleanup = app.cleanup

    async def after_step() -> None:
        await step()
        await cleanup()

    app.cleanup = after_step


def hub_tls(app: Any) -> Any:
    return jupyterhub.user.make_ssl_context(
        app.internal_ssl_key, app.internal_ssl_cert, cafile=app.internal_ssl_ca
    )


def revoke_replaced_tokens(app: Any) -> None:
    """The hub keeps every token that a service has ever had in its configuration."""
    for service in app.db.query(orm.Service).all():
        current = [token for token, name in app.service_tokens.items() if name == service.name]
        for token in list(service.api_tokens):
            if token.note == "from config" and not any(map(token.match, current)):
                app.db.delete(token)
    app.db.commit()


async def check_routes(app: Any) -> None:
    with contextlib.suppress(TimeoutError):  # The proxy is down, which the hub has logged.
        await app.proxy.check_routes(app.users, app._service_map)


def queue_page_url(handler: Any, user: Any, server_name: str) -> str:
    return str(handler._get_pending_url(user, server_name))


def watch_for_end(spawner: Any) -> None:
    async def clean_up() -> None:
        await spawner.user.settings["proxy"].delete_user(spawner.user, spawner.name)
        await spawner.user.stop(spawner.name)

    spawner._callbacks = [clean_up]
    spawner.start_polling()


def spawn_again(spawner: Any, until_running: Callable[[], Awaitable[tuple[str, int]]]) -> None:
    """Make the server a pending spawn, with its queue page and its Cancel, until its job answers."""
    if spawner.pending:
        return
    user, proxy = spawner.user, spawner.user.settings["proxy"]

    async def finish() -> None:
        try:
            await _forget_route(spawner)
            spawner.server.ip, spawner.server.port = await until_running()
            spawner.server.proto = "https"
            user.db.commit()
            await proxy.add_user(user, spawner.name)
        except Exception:
            await user.stop(spawner.name)
            raise
        watch_for_end(spawner)

    def settle(future: asyncio.Future[None]) -> None:
        # A failed spawn stays, so that the page can say why.
        if future.cancelled() or future.exception() is None:
            spawner._spawn_future = None
        spawner._spawn_pending = False

    spawner.stop_polling()
    spawner._spawn_pending = True
    spawner._spawn_future = asyncio.ensure_future(finish())
    spawner._spawn_future.add_done_callback(settle)


async def _forget_route(spawner: Any) -> None:
    if spawner.server.ip:
        spawner.server.ip = ""
        spawner.user.db.commit()
        await spawner.user.settings["proxy"].delete_user(spawner.user, spawner.name)


def server_tokens(spawner: Any) -> list[Any]:
    """The hub forgets across a restart which token is a server's, and would leave it valid for ever."""
    base_url = spawner.user.base_url + (f"{spawner.name}/" if spawner.name else "")
    return [token for token in spawner.user.api_tokens if token.note == f"Server at {base_url}"]


def sign_out_everywhere(user: Any) -> None:
    """Their running servers keep their own tokens."""
    user.orm_user.cookie_id = new_token()
    for token in [token for token in user.api_tokens if not (token.note or "").startswith("Server at ")]:
        user.db.delete(token)
    user.db.commit()


def replace_token(spawner: Any) -> None:
    """The hub stores only a token's hash, so after a restart a job gets a new one."""
    user, client = spawner.user, spawner.orm_spawner.oauth_client
    old = server_tokens(spawner)
    scopes = old[0].scopes if old else []
    spawner.api_token = user.new_api_token(note=f"Server at {spawner.server.base_url}", scopes=scopes)
    provider = user.settings["oauth_provider"]
    provider.add_client(
        client.identifier, spawner.api_token, client.redirect_uri, client.allowed_scopes, client.description
    )
    for token in old:
        user.db.delete(token)
    user.db.commit()


def new_access_token(spawner: Any, note: str = "") -> str:
    """It opens this server alone. Without a note, it goes with the server's own."""
    scope = f"access:servers!server={spawner.user.name}/{spawner.name}"
    return str(
        spawner.user.new_api_token(note=note or f"Server at {spawner.server.base_url}", scopes=[scope])
    )


def forget_stopped_server(user: Any, name: str) -> None:
    if not (name in user.spawners and user.spawners[name].active):
        user.db.delete(user.orm_spawners[name])
        user.spawners.pop(name, None)
        user.db.commit()
