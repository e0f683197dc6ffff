"""What the hub's own pages have in common."""

from typing import Any

from jupyterhub.handlers import BaseHandler
from tornado.httputil import url_concat

from gpudesk.app.pages.submissions import PostsOnce
from gpudesk_spawner.error_page import as_error_page
from gpudesk_spawner.launch.manager import NotebookManager


class HubPage(BaseHandler):
    @property
    def manager(self) -> NotebookManager:
        manager: NotebookManager = self.settings["manager"]
        return manager

    async def redirect_to_rules(self) -> bool:
        """Only if the user has yet to accept them. Returns whether it did."""
        with as_error_page():
            to_accept = await self.manager.rules_to_accept(self.current_user.name)
        if to_accept:
            self.redirect(url_concat(f"{self.hub.base_url}rules", {"next": self.request.uri}))
        return bool(to_accept)


class FormPage(PostsOnce, HubPage):
    """Its forms are carried out once."""

    def initialize(self) -> None:
        super().initialize()
        self.submissions = self.settings["submissions"]

    @property
    def sender(self) -> str:
        return str(self.current_user.name) if self.current_user else ""

    def set_default_headers(self) -> None:
        super().set_default_headers()
        # From the browser's cache, a form would come with an id that is spent.
        self.set_header("Cache-Control", "no-store")

    async def post_once(self, *args: Any, **kwargs: Any) -> None:
        with as_error_page():
            await super().post_once(*args, **kwargs)
