"""A page of the hub whose forms are carried out once."""

from typing import Any

from jupyterhub.handlers import BaseHandler

from gpudesk.app.pages.submissions import PostsOnce
from gpudesk_spawner.refusals import as_error_page


class FormPage(PostsOnce, BaseHandler):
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
