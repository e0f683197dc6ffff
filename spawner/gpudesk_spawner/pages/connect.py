"""Gives an editor on the user's own computer the address of a notebook's kernels."""

from typing import Any
from urllib.parse import urljoin

from tornado import web

from gpudesk_spawner.launch import editor_tokens
from gpudesk_spawner.launch.on_demand import is_gpu_server
from gpudesk_spawner.pages.base import FormPage


class ConnectPage(FormPage):
    def _running(self) -> Any:
        name = self.get_query_argument("server", "")
        spawner = self.current_user.spawners.get(name)
        if not (spawner and spawner.ready) or is_gpu_server(name):
            raise web.HTTPError(400, "An editor connects to a notebook that runs. Start one first.")
        return spawner

    @web.authenticated
    async def get(self) -> None:
        await self._draw(self._running())

    @web.authenticated
    async def post(self) -> None:
        spawner = self._running()
        editor_tokens.revoke(spawner)
        is_wanted = self.get_body_argument("connect", "")
        await self._draw(spawner, editor_tokens.new(spawner) if is_wanted else "")

    async def _draw(self, spawner: Any, token: str = "") -> None:
        hub = self.manager.site.hub.public_url or f"{self.request.protocol}://{self.request.host}"
        address = urljoin(hub, self.current_user.server_url(spawner.name))
        has_token = bool(editor_tokens.of(spawner))
        self.finish(
            await self.render_template("connect.html", address=address, token=token, has_token=has_token)
        )
