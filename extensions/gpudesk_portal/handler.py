"""What every route of the portal starts from: who is asking, and the way to the worker."""

from collections.abc import Callable, Mapping
from typing import Any, Concatenate, ParamSpec, TypeVar

from jupyterhub.services.auth import HubOAuthenticated
from sqlalchemy import Connection
from tornado import web

from gpudesk.app.pages.submissions import FORM_ID, PostsOnce
from gpudesk.app.site import Site
from gpudesk.core.database import transact
from gpudesk.core.errors import Refusal
from gpudesk.runtime.worker_client import Answer, ask_worker
from gpudesk_portal.context import Portal

P = ParamSpec("P")
T = TypeVar("T")
SNAPSHOT_SECONDS = 10
LIMITS_SECONDS = 60


class OpenHandler(web.RequestHandler):
    """For a route that needs no sign-in."""

    @property
    def portal(self) -> Portal:
        portal: Portal = self.settings["portal"]
        return portal

    @property
    def site(self) -> Site:
        return self.portal.site


class PortalHandler(PostsOnce, HubOAuthenticated, OpenHandler):
    async def prepare(self) -> None:
        # Asked here without blocking. JupyterHub's own check then finds the answer cached.
        await self.hub_auth.get_user(self, sync=False)
        self.set_header("Cache-Control", "no-store")
        if self.current_user is None:
            if FORM_ID in self.request.body_arguments:
                raise web.HTTPError(
                    403,
                    "Your sign-in has ended since you opened the form, so nothing was done. Open its page again.",
                )
            if (
                self.request.method != "GET"
                or self.request.headers.get("Sec-Fetch-Mode", self.fetch_mode) != "navigate"
            ):
                raise web.HTTPError(403, "Log in, or send a token of yours in the Authorization header.")
            self.redirect(self.get_login_url())
        elif self.current_user["kind"] != "user":
            raise web.HTTPError(403, "This token belongs to a service. Send a user's.")
        elif self.request.method != "GET":
            self.check_xsrf_cookie()

    fetch_mode = ""
    """What a client that does not say is taken to be doing."""

    @property
    def name(self) -> str:
        return str(self.current_user["name"])

    @property
    def sender(self) -> str:
        return self.name

    @property
    def groups(self) -> set[str]:
        return set(self.current_user.get("groups", ()))

    async def db(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await transact(self.portal.engine, work, *args, **kwargs)

    async def ask_worker(self, action: str, arguments: Mapping[str, Any]) -> Answer:
        asking = self.portal.asking
        if self.name in asking:
            return Answer(429, "Your last request is still under way. Wait for its answer.")
        asking.add(self.name)
        try:
            return await ask_worker(self.site, action, arguments, self.name)
        finally:
            asking.remove(self.name)

    def problem(self, details: Mapping[str, Any]) -> str:
        """For `write_error`."""
        error = details.get("exc_info", (None, None))[1]
        if isinstance(error, Refusal):
            self.set_status(error.status)
            return str(error)
        return (error.get_message() if isinstance(error, web.HTTPError) else None) or self._reason

    def log_exception(self, *details: Any) -> None:
        if not isinstance(details[1], Refusal):
            super().log_exception(*details)
