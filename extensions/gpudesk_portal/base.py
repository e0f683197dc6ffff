"""What every route of the portal starts from: who is asking, and the way to the worker."""

from collections.abc import Callable, Mapping
from typing import Any, Concatenate, ParamSpec, TypeVar

from jupyterhub.services.auth import HubOAuthenticated
from sqlalchemy import Connection
from tornado import web

from gpudesk.database import requests, transact
from gpudesk.errors import Refusal
from gpudesk.pages.submissions import FORM_ID, PostsOnce
from gpudesk.site import Site

P = ParamSpec("P")
T = TypeVar("T")
SNAPSHOT_SECONDS = 10
LIMITS_SECONDS = 60


class PortalHandler(PostsOnce, HubOAuthenticated, web.RequestHandler):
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
    def site(self) -> Site:
        site: Site = self.settings["site"]
        return site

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
        return await transact(self.settings["database"], work, *args, **kwargs)

    async def ask_worker(self, action: str, arguments: Mapping[str, Any]) -> requests.Answer:
        asking: set[str] = self.settings["asking"]
        if self.name in asking:
            return requests.Answer(429, "Your last request is still under way. Wait for its answer.")
        asking.add(self.name)
        try:
            return await requests.call(self.settings["database"], self.name, action, arguments)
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
