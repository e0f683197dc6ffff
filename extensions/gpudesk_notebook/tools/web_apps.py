"""/proxy/PORT, for the user's own web apps alone. A neighbour's page would run as this user's JupyterLab."""

import asyncio
from typing import Any

from jupyter_server.base.handlers import JupyterHandler
from jupyter_server_proxy.handlers import AddSlashHandler, LocalProxyHandler, ProxyHandler
from tornado import web

from gpudesk_notebook.job import ports


class OwnPort(LocalProxyHandler):
    def initialize(self, **_: Any) -> None:
        self.update_last_activity = False

    async def prepare(self, *arguments: Any, **options: Any) -> None:
        await super().prepare(*arguments, **options)
        # In the place of the XSRF token, which an app's own forms lack.
        if not self.check_origin():
            raise web.HTTPError(403, "Another site's page may not use your app.")
        port = int(self.path_args[0])
        listeners = await asyncio.to_thread(list, ports.own_listeners())
        if not (listener := next((one for one in listeners if one.port == port), None)):
            raise web.HTTPError(
                403, f"No program of yours listens on port {port} here. Start it, and reload."
            )
        self.host_allowlist = [listener.host]

    def proxy_request_headers(self) -> Any:
        """Gradio takes its path from a header of its own, unless there is a forwarded host. Host says the same."""
        headers, path = super().proxy_request_headers(), self._get_context_path("", self.path_args[0])
        headers.pop("X-Forwarded-Host", None)
        headers["X-Gradio-Server"] = f"http://{self.request.host}{path}"
        return headers

    def proxy(self, port: str, proxied_path: str) -> Any:
        return ProxyHandler.proxy(self, self.host_allowlist[0], port, proxied_path)

    async def open(self, port: str, proxied_path: str) -> None:
        await self.proxy_open(self.host_allowlist[0], port, proxied_path)

    def _get_context_path(self, host: str, port: str) -> Any:
        return super()._get_context_path("localhost", port)


class NoOtherHosts(JupyterHandler):
    """Hides the rest of jupyter-server-proxy's routes."""

    async def prepare(self, **_: Any) -> None:
        await super().prepare()
        raise web.HTTPError(403, "This server forwards only to your own programs, at /proxy/PORT/.")


ROUTES: list[Any] = [
    (r"/proxy/(?:absolute/)?([0-9]{1,5})", AddSlashHandler),
    (r"/proxy/([0-9]{1,5})(/.*)", OwnPort),
    (r"/proxy/absolute/([0-9]{1,5})(/.*)", OwnPort, {"absolute_url": True}),
    ("/proxy/.*", NoOtherHosts),
]
