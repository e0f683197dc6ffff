"""A kernel's WebSocket, which hands a notebook's cells to the runner. Other messages and clients pass as ever."""

import asyncio
import contextlib
import json
from collections import deque
from typing import Any

from jupyter_server.services.kernels.connection.base import deserialize_msg_from_ws_v1
from jupyter_server.services.kernels.connection.channels import ZMQChannelsWebsocketConnection
from tornado.websocket import WebSocketClosedError

from gpudesk_notebook.outputs.executions import Execution
from gpudesk_notebook.outputs.runner import Message, Runner

SETTING = "gpudesk_executions"
PARTS = ("header", "parent_header", "metadata", "content")
WIDGET_STATES = "jupyter.widget.control"
KINDS = ("execute_request", "input_reply", "kernel_info_request", "comm_open", "comm_msg")
REPLAY_BYTES = 16 * 2**20
LEAST_BYTES = 2048

Buffered = tuple[str, list[bytes]]


class KernelConnection(ZMQChannelsWebsocketConnection):
    _is_closed = False
    _widget_comm: str | None = None

    def handle_incoming_message(self, incoming_msg: Any) -> None:
        message = self._read(incoming_msg) if self.channels else None
        allowed = self.multi_kernel_manager.allowed_message_types
        if (
            not message
            or (allowed and message["header"]["msg_type"] not in allowed)
            or not self._divert(message)
        ):
            super().handle_incoming_message(incoming_msg)

    def _read(self, incoming: Any) -> Message | None:
        if self.subprotocol:
            channel, parts = deserialize_msg_from_ws_v1(incoming)  # type: ignore[no-untyped-call]
            if len(parts) > len(PARTS) or json.loads(parts[0])["msg_type"] not in KINDS:
                return None
            return dict(zip(PARTS, map(json.loads, parts), strict=True), channel=channel)
        # Only a message with buffers is binary here.
        return json.loads(incoming) if isinstance(incoming, str) else None

    def _divert(self, message: Message) -> bool:
        kernel, kind, metadata = (
            self.kernel_manager,
            message["header"]["msg_type"],
            message.get("metadata", {}),
        )
        if kind == "input_reply":
            return bool(kernel.runner and kernel.runner.answer(message, self))
        if kind == "kernel_info_request":
            return self._answer_for_busy_kernel(message)
        if kind in ("comm_open", "comm_msg"):
            return self._ask_busy_kernel_for_widgets(message)
        if kind != "execute_request" or "gpudesk" not in metadata:
            return False
        execution = Execution.of(
            message["header"]["msg_id"],
            metadata["cellId"],
            message["content"]["code"],
            metadata.pop("gpudesk"),
        )
        kernel.runner = kernel.runner or Runner(kernel, self.websocket_handler.settings[SETTING])
        kernel.runner.run(execution, message, self)
        return True

    def _answer_for_busy_kernel(self, request: Message) -> bool:
        """JupyterLab has neither colours nor widgets until it has this answer, which would wait for the last cell."""
        runner = self.kernel_manager.runner
        if not (runner and runner.running and request.get("channel") == "shell" and self._known):
            return False
        for channel, kind, content, parent in (
            ("shell", "kernel_info_reply", self._known, request["header"]),
            ("iopub", "status", {"execution_state": "idle"}, request["header"]),
            ("iopub", "status", {"execution_state": "busy"}, None),
        ):
            self.pass_on(channel, self.session.serialize(self.session.msg(kind, content, parent)))
        return True

    def _ask_busy_kernel_for_widgets(self, message: Message) -> bool:
        """A new tab asks for their states behind the last cell, by when a progress bar is of no use."""
        runner, content = self.kernel_manager.runner, message["content"]
        if content.get("target_name") == WIDGET_STATES and "kernel subshells" in self._known.get(
            "supported_features", ()
        ):
            self._widget_comm = content["comm_id"] if runner and runner.running else None
        if not runner or not self._widget_comm or content.get("comm_id") != self._widget_comm:
            return False

        def send(subshell: asyncio.Future[str | None]) -> None:
            message["header"]["subshell_id"] = subshell.result()
            if not self._is_closed:
                self.session.send(self.channels["shell"], message)

        runner.subshell().add_done_callback(send)
        return True

    @property
    def _known(self) -> Message:
        """The kernel's answer to the first client that asked what it is."""
        return self._kernel_info_future.result() if self._kernel_info_future.done() else {}

    def pass_on(self, channel: str, frames: list[bytes]) -> None:
        if not self._is_closed:
            with contextlib.suppress(WebSocketClosedError):
                self.handle_outgoing_message(channel, frames)

    def disconnect(self) -> None:  # type: ignore[override]
        self._is_closed = True
        if self.kernel_manager.runner:
            self.kernel_manager.runner.lose(self)
        super().disconnect()  # type: ignore[no-untyped-call]
        waiting = self.multi_kernel_manager._kernel_buffers.get(self.kernel_id)
        if waiting and waiting.get("buffer") == []:
            waiting["buffer"] = Replay()


class Replay(deque[Buffered]):
    """What a client that comes back is sent. Jupyter's own list of that has no limit."""

    _size = 0

    def append(self, message: Buffered) -> None:
        super().append(message)
        self._size += _size_of(message)
        while self._size > REPLAY_BYTES and len(self) > 1:
            self._size -= _size_of(self.popleft())


def _size_of(message: Buffered) -> int:
    return max(LEAST_BYTES, sum(map(len, message[1])))
