"""The editor's line to one GPU job: mutual TLS, to the certificate of that very launch, with the hub's token for it."""

import asyncio
import contextlib
import json
import ssl
from collections.abc import Callable
from typing import Any

import aiohttp

from gpudesk.core.job_config import NOTEBOOKS_AUTHORITY, GpuJobAccess
from gpudesk_notebook.job import job_folder
from gpudesk_notebook.on_demand import plots
from gpudesk_notebook.tabs.messages import Outcome, StatusMessage

KERNEL_PROTOCOL = "v1.kernel.websocket.jupyter.org"
PING_SECONDS = 30
CONNECT_SECONDS = 10
BROKEN = (aiohttp.ClientError, OSError)


class Link:
    def __init__(self, access: GpuJobAccess, on_outcome: Callable[[Outcome], None]) -> None:
        self._on_outcome = on_outcome
        tls = ssl.create_default_context(cafile=job_folder.path(NOTEBOOKS_AUTHORITY))
        tls.load_cert_chain(job_folder.path("tls.crt"), job_folder.path("tls.key"))
        self._url = access["url"]
        self._tls: dict[str, Any] = {"ssl": tls, "server_hostname": access["certified_name"]}
        self._session = aiohttp.ClientSession(
            headers={"Authorization": f"token {access['token']}"},
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
            raise_for_status=True,
        )
        self.status: StatusMessage | None = None
        self.remark = ""
        """The hub's, for the first cell."""
        self.farewell = ""
        """Set once the job has begun to end in good order."""
        self.losses: list[str] | None = None
        """What it could not save at its end. None until it has said."""
        self.folders: dict[str, str] = {}
        """Where each terminal's shell was when the job was given back."""
        self.closed = asyncio.Event()
        self._plots: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        """The editor is one of that server's tabs, and so gets its status and its farewell."""
        try:
            self._socket = await self._connect("gpudesk/socket")
        except BaseException:
            await self.close()
            raise
        self._listening = asyncio.create_task(self._listen())

    async def close(self) -> None:
        self.closed.set()
        await self._session.close()

    async def call(self, method: str, path: str, body: object = None) -> Any:
        async with self._session.request(method, self._url + path, json=body, **self._tls) as reply:
            return json.loads(await reply.read() or "null")

    async def channels_of(self, kernel_id: str) -> aiohttp.ClientWebSocketResponse:
        return await self._connect(f"api/kernels/{kernel_id}/channels?session_id=editor", KERNEL_PROTOCOL)

    async def terminal(self, name: str) -> aiohttp.ClientWebSocketResponse:
        return await self._connect(f"terminals/websocket/{name}")

    async def _plot(self, request: dict[str, str]) -> None:
        await self.send("plotted", await plots.post_here(**request))

    async def send(self, action: str, target: object = None) -> None:
        with contextlib.suppress(*BROKEN):
            await self._socket.send_json({"action": action, "target": target})

    async def _connect(self, path: str, *protocols: str) -> aiohttp.ClientWebSocketResponse:
        socket: aiohttp.ClientWebSocketResponse = await self._session.ws_connect(
            self._url + path, protocols=protocols, max_msg_size=0, heartbeat=PING_SECONDS, **self._tls
        )
        return socket

    async def _listen(self) -> None:
        try:
            async for frame in self._socket:
                message = json.loads(frame.data) if frame.type == aiohttp.WSMsgType.TEXT else {}
                if "sections" in message:
                    self.status = message  # type: ignore[assignment]
                elif "outcome" in message:
                    self._on_outcome(message["outcome"])
                elif "losses" in message:
                    self.losses = message["losses"]
                elif "plot" in message:
                    self._plots.add(task := asyncio.create_task(self._plot(message["plot"])))
                    task.add_done_callback(self._plots.discard)
                elif "farewell" in message:
                    self.farewell = message["farewell"]
                    await self.send("saving")
                    await self.send("saved")
        finally:
            await self.close()
