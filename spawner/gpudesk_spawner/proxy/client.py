"""The hub's side of a proxy that is a service of its own, and so may restart or be down."""

from collections.abc import Awaitable
from typing import Any

from jupyterhub.proxy import ConfigurableHTTPProxy

from gpudesk_spawner.launch.certificates import launch_name


class SeparateProxy(ConfigurableHTTPProxy):
    """JupyterHub stops a server whose route it cannot add. Here the next check of the routes makes up for it."""

    async def add_route(self, routespec: str, target: str, data: dict[str, Any]) -> None:
        if "user" in data and (
            notebook := self.app.users[data["user"]].spawners[data["server_name"]].notebook
        ):
            # While the hub is down the route outlives its notebook, whose port anyone on the node may take.
            data = {**data, "launch": launch_name(notebook.launch.tag)}
        await self._or_later(super().add_route(routespec, target, data), routespec)

    async def delete_route(self, routespec: str) -> None:
        await self._or_later(super().delete_route(routespec), routespec)

    async def _or_later(self, change: Awaitable[None], routespec: str) -> None:
        try:
            await change
        except TimeoutError:
            self.log.warning("The proxy is down. The route %s is mended when it is back.", routespec)
