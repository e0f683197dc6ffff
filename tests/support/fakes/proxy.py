"""Takes the place of configurable-http-proxy: plain HTTP in front, and the inner TLS behind. No web sockets."""

import ssl
from types import SimpleNamespace

import aiohttp
from aiohttp import web
from yarl import URL

from gpudesk.core import deployment
from gpudesk_spawner.proxy.client import SeparateProxy

OF_ONE_HOP = {"connection", "content-length", "keep-alive", "transfer-encoding"}


class FakeProxy:
    def __init__(self, site):
        self.routes, self.is_down = {}, False
        folder = deployment.folder_of(site, "proxy")
        self._tls = ssl.create_default_context(cafile=folder / "client-ca.crt")
        self._tls.load_cert_chain(folder / "client.crt", folder / "client.key")

    def class_for_hub(proxy):
        class WithRoutesInMemory(SeparateProxy):
            async def api_request(self, path, method="GET", body=None):
                if proxy.is_down:
                    raise TimeoutError
                if method == "POST":
                    proxy.routes[path] = body
                elif method == "DELETE":
                    proxy.routes.pop(path, None)

                async def json():
                    return {path: dict(route) for path, route in proxy.routes.items()}

                return SimpleNamespace(json=json)

        return WithRoutesInMemory

    async def start(self):
        """Its address."""
        self._client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls, limit=0), cookie_jar=aiohttp.DummyCookieJar()
        )
        self._runner = web.ServerRunner(web.Server(self._forward, access_log=None), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def stop(self):
        await self._client.close()
        await self._runner.cleanup()

    async def _forward(self, request):
        prefixes = [
            path for path in list(self.routes) if f"{request.path}/".startswith(f"{path.rstrip('/')}/")
        ]
        headers = {name: value for name, value in request.headers.items() if name.lower() not in OF_ONE_HOP}
        headers["X-Forwarded-Proto"] = "http"
        response = web.StreamResponse(status=503)
        if not prefixes or self.is_down:
            return response
        url = URL(self.routes[max(prefixes, key=len)]["target"].rstrip("/") + request.raw_path, encoded=True)
        try:
            async with self._client.request(
                request.method, url, headers=headers, data=await request.content.read(), allow_redirects=False
            ) as reply:
                response.set_status(reply.status)
                response.headers.extend(
                    (k, v) for k, v in reply.headers.items() if k.lower() not in OF_ONE_HOP
                )
                await response.prepare(request)
                async for chunk in reply.content.iter_any():
                    await response.write(chunk)
        except (aiohttp.ClientError, ConnectionError):
            pass
        return response
