"""Stands in the editor for a kernel of the GPU job. It holds cells until that is there, and then passes all on."""

import asyncio
import contextlib
import json
import time
from collections import deque
from collections.abc import Coroutine
from typing import Any

from aiohttp import ClientWebSocketResponse, WSMsgType
from jupyter_server.services.kernels.connection.base import deserialize_msg_from_ws_v1, serialize_msg_to_ws_v1

from gpudesk.core.errors import Refusal
from gpudesk_notebook.on_demand import parked
from gpudesk_notebook.on_demand.gpu_job import AGAIN, GpuJob
from gpudesk_notebook.on_demand.link import BROKEN, Link
from gpudesk_notebook.on_demand.sockets import KernelSockets, Request

CELLS_FOR_COMPLETION = 200
NO_CONSOLES = "A console's variables are not kept."
LOST = "The GPU job was lost, and with it all that was computed since the variables were last saved."


class Relay:
    def __init__(self, kernel: Any, job: GpuJob) -> None:
        self._kernel, self._job = kernel, job
        self._language = kernel.kernel_spec.language.lower()
        self._sockets = KernelSockets(kernel, self._on_request)
        self._held: list[Request] = []
        self._sent: dict[str, Request] = {}
        self._last_ended = ""
        """A client may hear that a cell has ended, and act on it, before its reply is here."""
        self._cells: deque[str] = deque(maxlen=CELLS_FOR_COMPLETION)
        self._outgoing: asyncio.Queue[bytes] | None = None
        """While there is a kernel behind it."""
        self._waiting: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._session_id = ""
        self._earlier: Link | None = None
        """The job in which the kernel last was, unless a cell has already shown how that ended."""
        self.is_alive, self.used_at = True, time.monotonic()

    @property
    def is_busy(self) -> bool:
        running = (request for request in self._sent.values() if request.id != self._last_ended)
        return bool(self._held) or any(request.kind == "execute_request" for request in running)

    @property
    def link(self) -> Link | None:
        return self._job.link if self._outgoing else None

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def _on_request(self, request: Request) -> None:
        content, kind = request.content, request.kind
        is_cell = kind == "execute_request" and content["code"].strip() and not content.get("silent")
        if is_cell:
            self._cells.append(content["code"])
        if is_cell or kind == "comm_msg":
            self.used_at = time.monotonic()
        if kind == "kernel_info_request":
            self._sockets.reply(request, parked.kernel_info(self._language))
        elif kind == "shutdown_request":
            self._start(self._shut_down(request))
        elif kind == "interrupt_request":
            self.interrupt()
            self._sockets.reply(request, parked.answer(kind))
        elif self._outgoing and (request.channel == "stdin" or (self._job.takes_cells and not self._held)):
            self._send(request)
        elif is_cell:
            self._held.append(request)
            self._waiting = self._waiting or self._start(self._wait_for_gpu())
        elif self._outgoing:
            self._start(self._send_if_it_stays(request))
        else:
            self._answer(request)

    def _answer(self, request: Request) -> None:
        if request.kind == "complete_request":
            self._start(self._complete(request))
        else:
            self._sockets.reply(request, parked.answer(request.kind))

    async def _send_if_it_stays(self, request: Request) -> None:
        await self._job.settled()
        self._send(request) if self.link else self._answer(request)

    def _send(self, request: Request) -> None:
        assert self._outgoing
        if request.kind.endswith("_request"):
            self._sent[request.id] = request
        self._outgoing.put_nowait(serialize_msg_to_ws_v1(request.parts, request.channel))  # type: ignore[no-untyped-call]

    async def _complete(self, request: Request) -> None:
        asked = self._language, list(self._cells), request.content["code"], request.content["cursor_pos"]
        self._sockets.reply(request, await asyncio.to_thread(parked.completions, *asked))

    async def _wait_for_gpu(self) -> None:
        first = self._held[0]
        showing = self._start(self._show_news(first))
        try:
            async with self._job.held() as link:
                if not self._outgoing:
                    await self._attach(link)
                showing.cancel()
                self._sockets.publish(first, "clear_output", wait=False)
                for remark in filter(None, [self._what_was_lost(), link.remark]):
                    self._sockets.publish(first, "stream", name="stderr", text=f"{remark}\n")
                for request in self._held:
                    self._send(request)
                self._held, self._waiting, self._earlier, link.remark = [], None, None, ""
        except Refusal as refusal:
            self._fail_held("NoGpu", str(refusal).strip())
        except BROKEN as error:
            self._fail_held("NoGpu", f"The GPU job could not start this kernel: {error}. {AGAIN}")
        finally:
            showing.cancel()

    def _what_was_lost(self) -> str:
        if not (link := self._earlier):
            return ""
        if link.losses is None:
            return LOST
        losses = link.losses if (self._kernel.serves or {}).get("type") == "notebook" else [NO_CONSOLES]
        return " ".join(["The last GPU job has ended.", link.farewell, *losses]) if losses else ""

    async def _show_news(self, cell: Request) -> None:
        self._sockets.publish(cell, "status", execution_state="busy")
        kind = "display_data"
        async for news in self._job.each_news():
            content = {"data": {"text/plain": news}, "metadata": {}, "transient": {"display_id": cell.id}}
            self._sockets.publish(cell, kind, **content)
            kind = "update_display_data"

    async def _attach(self, link: Link) -> None:
        session = await link.call("POST", "api/sessions", self._session())
        if session["kernel"]["id"] != self._kernel.kernel_id:
            # An earlier kernel of this notebook, whose end the GPU job has missed.
            await link.call("DELETE", f"api/sessions/{session['id']}")
            session = await link.call("POST", "api/sessions", self._session())
        socket = await link.channels_of(session["kernel"]["id"])
        self._session_id, self._outgoing = session["id"], asyncio.Queue()
        self._start(self._carry(link, socket, self._outgoing))

    def _session(self) -> dict[str, Any]:
        kernel = self._kernel
        unnamed = {"path": kernel.kernel_id, "name": "", "type": "console"}
        return {**(kernel.serves or unnamed), "kernel": {"id": kernel.kernel_id, "name": kernel.kernel_name}}

    async def _carry(
        self, link: Link, socket: ClientWebSocketResponse, outgoing: asyncio.Queue[bytes]
    ) -> None:
        async def write() -> None:
            with contextlib.suppress(*BROKEN):
                while True:
                    await socket.send_bytes(await outgoing.get())

        writing = self._start(write())
        try:
            async for frame in socket:
                if frame.type == WSMsgType.BINARY:
                    self._receive(*deserialize_msg_from_ws_v1(frame.data))  # type: ignore[no-untyped-call]
        finally:
            writing.cancel()
            self._outgoing = None
            await socket.close()
        sent, self._sent = list(self._sent.values()), {}
        is_told = not link.farewell and any(request.kind == "execute_request" for request in sent)
        self._earlier = None if is_told else link
        self._fail(sent, "GpuJobEnded", f"The GPU job has ended. {link.farewell}" if link.farewell else LOST)

    def _receive(self, channel: str, parts: list[bytes]) -> None:
        parent = json.loads(parts[1]).get("msg_id")
        if channel == "iopub":
            if not parent and json.loads(parts[3]).get("execution_state") in ("restarting", "dead"):
                # The editor's own restarter then tells the tabs.
                self.is_alive = False
            else:
                self._sockets.pass_on(channel, parts, [])
            is_status = parent in self._sent and json.loads(parts[0])["msg_type"] == "status"
            if is_status and json.loads(parts[3])["execution_state"] == "idle":
                self._last_ended = parent
                if self._sent[parent].kind == "execute_request":
                    self.used_at = time.monotonic()
        elif request := self._sent.get(parent) if channel == "stdin" else self._sent.pop(parent, None):
            self._sockets.pass_on(channel, parts, request.sender)
            if request.kind == "execute_request":
                self.used_at = time.monotonic()

    def _fail_held(self, name: str, text: str) -> None:
        held, self._held, self._waiting = self._held, [], None
        self._sockets.publish(held[0], "clear_output", wait=False)
        self._fail(held, name, text)

    def _fail(self, requests: list[Request], name: str, text: str) -> None:
        """As a kernel does: the first cell has the error, and those behind it are dropped."""
        error = {"ename": name, "evalue": text, "traceback": [text]}
        first = next((request for request in requests if request.kind == "execute_request"), None)
        for request in requests:
            if request is first:
                self._sockets.publish(request, "error", **error)
            failed = {"status": "error", "execution_count": None, **error}
            self._sockets.reply(request, failed if request is first else {"status": "aborted"})

    def stop_waiting(self) -> None:
        if self._waiting:
            self._waiting.cancel()
            self._fail_held("KeyboardInterrupt", "Interrupted while it waited for the GPU.")

    def interrupt(self) -> None:
        self.stop_waiting()
        self._start(self._tell("POST", f"api/kernels/{self._kernel.kernel_id}/interrupt"))

    def rename(self) -> None:
        self._start(self._tell("PATCH", f"api/sessions/{self._session_id}", self._kernel.serves))

    async def hand_over(self) -> dict[str, Any]:
        """Has the kernel save its variables. The answer may name a problem."""
        async with self._job.saving:
            try:
                link = self.link
                return (
                    dict(await link.call("POST", f"gpudesk/hand-over/{self._kernel.kernel_id}"))
                    if link
                    else {}
                )
            except BROKEN:
                return {"problem": "the GPU job is not answering"}

    async def _tell(self, method: str, path: str, body: object = None) -> None:
        if link := self.link:
            with contextlib.suppress(*BROKEN):
                await link.call(method, path, body)

    async def _shut_down(self, request: Request) -> None:
        self.stop_waiting()
        # Shutting a kernel down gives up its variables, which the editor's own end must not.
        if self.is_alive and not self._kernel.is_job_ending and (link := self._job.link):
            with contextlib.suppress(*BROKEN):
                await link.call("DELETE", f"api/kernels/{self._kernel.kernel_id}")
        self._sockets.reply(request, {"status": "ok", "restart": request.content.get("restart", False)})
        self.is_alive = False

    def close(self) -> None:
        self.is_alive = False
        for task in self._tasks:
            task.cancel()
        self._sockets.close()
