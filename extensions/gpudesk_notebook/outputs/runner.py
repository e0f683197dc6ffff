"""Sends a notebook's cells to its kernel on sockets of the server's own, which outlast any tab's."""

import asyncio
import os
from typing import Any, Protocol

from gpudesk_notebook.outputs.executions import Execution, Executions

Message = dict[str, Any]
NUDGE_SECONDS = 0.25
HIDDEN = "········"


class Client(Protocol):
    def pass_on(self, channel: str, frames: list[bytes]) -> None: ...


class Runner:
    """It lasts as long as the kernel's process."""

    def __init__(self, kernel: Any, executions: Executions) -> None:
        self._kernel, self._executions = kernel, executions
        self._session = kernel.session.clone()
        self._session.session = os.urandom(16).hex()
        self._unfinished: dict[str, tuple[Execution, Client]] = {}
        self._ids: set[str] = set()
        self._captured_by: dict[str, list[str]] = {}
        """The Output widgets that take an execution's output just now, innermost last."""
        self._held: list[Message] | None = []
        self._subshell: asyncio.Future[str | None] | None = None
        self.running: set[str] = set()
        """The requests whose code runs now, whoever has sent them."""
        # The kernel asks for input on the socket that has the requester's name.
        self._streams = {
            "iopub": kernel.connect_iopub(),
            "shell": kernel.connect_shell(identity=self._session.bsession),
            "stdin": kernel.connect_stdin(identity=self._session.bsession),
        }
        self._streams["iopub"].on_recv(self._on_output)
        self._streams["shell"].on_recv(self._on_reply)
        self._streams["stdin"].on_recv(self._on_prompt)
        self._subscribing = asyncio.create_task(self._subscribe())

    async def _subscribe(self) -> None:
        """What a kernel prints before it knows of a new subscriber is lost."""
        while self._held is not None:
            if self._kernel.execution_state != "busy":
                self._session.send(self._streams["shell"], "kernel_info_request")
            await asyncio.sleep(NUDGE_SECONDS)

    def run(self, execution: Execution, request: Message, client: Client) -> None:
        self._unfinished[execution.id] = execution, client
        self._executions.add(execution)
        self._ids = {each.id for each in self._executions if each.id in self._ids} | {execution.id}
        if self._held is None:
            self._session.send(self._streams["shell"], request)
        else:
            self._held.append(request)

    def answer(self, reply: Message, client: Client) -> bool:
        """False if none of these cells has asked."""
        for execution, asker in self._unfinished.values():
            if prompt := execution.prompt:
                self._session.send(self._streams["stdin"], reply)
                execution.prompt = None
                execution.is_taken_over |= client is not asker
                value = HIDDEN if prompt["password"] else reply["content"].get("value", "")
                self._print(execution, "stdin", f"{prompt['prompt']} {value}\n")
                return True
        return False

    def subshell(self) -> asyncio.Future[str | None]:
        """The id of a second thread in the kernel, which answers while a cell runs."""
        if not self._subshell:
            made = self._subshell = asyncio.Future()
            control = self._streams["control"] = self._kernel.connect_control()
            control.on_recv(
                lambda frames: made.set_result(self._session.unpack(self._read(frames)[2]).get("subshell_id"))
            )
            self._session.send(control, "create_subshell_request")
        return self._subshell

    def lose(self, client: Client) -> None:
        for execution, asker in self._unfinished.values():
            if asker is client:
                self._executions.take_over(execution)

    def close(self, why: str) -> None:
        self._subscribing.cancel()
        self._streams["iopub"].flush(limit=1000)
        self.running.clear()
        for stream in self._streams.values():
            stream.close(linger=0)
        for execution, _ in self._unfinished.values():
            if execution.count is not None:
                self._print(execution, "stderr", f"\nUnfinished: {why}.\n")
            self._finish(execution)
        self._unfinished.clear()
        for execution in filter(None, map(self._executions.get, self._ids)):
            execution.has_kernel = False

    def _read(self, frames: list[bytes]) -> tuple[Message, Message, bytes]:
        """The header, that of the request which it answers, and the content, still packed."""
        _, (_, header, parent, _, content, *_) = self._session.feed_identities(frames)
        return self._session.unpack(header), self._session.unpack(parent), content

    def _on_output(self, frames: list[bytes]) -> None:
        held, self._held = self._held, None
        for request in held or ():
            self._session.send(self._streams["shell"], request)
        header, parent, packed = self._read(frames)
        kind, execution = header["msg_type"], self._executions.get(parent.get("msg_id", ""))
        if kind == "status" and parent.get("msg_type") == "execute_request":
            self._note_running(parent["msg_id"], self._session.unpack(packed)["execution_state"] == "busy")
        if kind == "update_display_data":
            content = self._session.unpack(packed)
            for each in filter(None, map(self._executions.get, self._ids)):
                if each.outputs.update_display(content, len(packed)):
                    self._executions.changed(each)
        elif execution and self._take(execution, kind, self._session.unpack(packed), len(packed)):
            self._executions.changed(execution)

    def _note_running(self, request_id: str, is_running: bool) -> None:
        self.running.add(request_id) if is_running else self.running.discard(request_id)
        self._kernel.execution_state = "busy" if is_running else "idle"

    def _take(self, execution: Execution, kind: str, content: Message, size: int) -> bool:
        if kind == "execute_input":
            execution.count = content["execution_count"]
        elif kind == "comm_msg":
            self._note_capture(execution, content)
        elif kind == "status":
            self._captured_by.pop(execution.id, None)
        elif not (widgets := self._captured_by.get(execution.id)):
            return execution.outputs.take(kind, content, size)
        # It is the browser that fills an Output widget. Without one, the cell keeps what the widget would.
        elif execution.is_taken_over:
            return execution.outputs.take(kind, content, size, widgets[-1])
        return False

    def _note_capture(self, execution: Execution, content: Message) -> None:
        state = content["data"].get("state") if isinstance(content.get("data"), dict) else None
        if isinstance(state, dict) and "msg_id" in state:
            others = [each for each in self._captured_by.get(execution.id, []) if each != content["comm_id"]]
            self._captured_by[execution.id] = others + [content["comm_id"]] * (
                state["msg_id"] == execution.id
            )

    def _on_reply(self, frames: list[bytes]) -> None:
        _, parent, packed = self._read(frames)
        if parent.get("msg_id") in self._unfinished:
            execution, client = self._unfinished.pop(parent["msg_id"])
            client.pass_on("shell", frames)
            if execution.id in self.running:
                # In a flood of output, ZeroMQ may have dropped the message that says so.
                self._note_running(execution.id, False)
            reply = self._session.unpack(packed)
            for payload in reply.get("payload", []):
                if payload.get("source") == "page":
                    execution.outputs.take("display_data", payload, len(packed))
            if reply["status"] != "aborted":
                execution.count = reply.get("execution_count", execution.count)
            self._finish(execution)

    def _on_prompt(self, frames: list[bytes]) -> None:
        header, parent, packed = self._read(frames)
        if parent.get("msg_id") in self._unfinished:
            execution, client = self._unfinished[parent["msg_id"]]
            asked = self._session.unpack(packed)
            execution.prompt = {"prompt": asked["prompt"], "password": asked["password"], "header": header}
            self._executions.changed(execution)
            if not execution.is_taken_over:
                client.pass_on("stdin", frames)

    def _print(self, execution: Execution, name: str, text: str) -> None:
        execution.outputs.take("stream", {"name": name, "text": text}, len(text))
        self._executions.changed(execution)

    def _finish(self, execution: Execution) -> None:
        execution.is_done, execution.prompt = True, None
        self._executions.changed(execution)
