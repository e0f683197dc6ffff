"""JupyterLab's line to the sampler. A WebSocket, because browsers slow timers down in hidden tabs."""

import asyncio
import contextlib
import json
import re
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from jupyter_server.auth.decorator import ws_authenticated
from jupyter_server.base.handlers import JupyterHandler
from jupyter_server.base.websocket import WebSocketMixin
from tornado.web import HTTPError
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from gpudesk.adapters.slurm import control, exit_codes
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.core.errors import Refusal
from gpudesk.features.environments import user_packages
from gpudesk_notebook.kernels import default_python
from gpudesk_notebook.server import last_save
from gpudesk_notebook.tabs.messages import FarewellMessage, LastSave, Outcome


class LabSocket(WebSocketMixin, WebSocketHandler, JupyterHandler):
    # One tab at a time, so that each finds what the other has written.
    _saving = asyncio.Lock()

    def initialize(self, extension: Any, **_: Any) -> None:
        self._extension, self._sampler = extension, extension.sampler
        self._progress = {"saving": asyncio.Event(), "saved": asyncio.Event()}
        self._tasks: set[asyncio.Task[None]] = set()

    @ws_authenticated
    async def get(self) -> None:
        await super().get()

    def open(self, *args: Any, **kwargs: Any) -> None:
        super().open(*args, **kwargs)
        self._sampler.tabs.add(self)
        self._sampler.publish()

    def on_close(self) -> None:
        self._sampler.tabs.discard(self)
        self._extension.outputs.followers.remove_all_of(self)
        for step in self._progress.values():
            step.set()

    def send(self, message: Mapping[str, object]) -> None:
        with contextlib.suppress(WebSocketClosedError):
            self.write_message(json.dumps(message))

    async def deliver(self, text: str) -> None:
        """Waits until the network has taken it, so that nothing piles up for a laptop that sleeps."""
        with contextlib.suppress(WebSocketClosedError):
            await self.write_message(text)

    async def save_all(self, farewell: str, answer_seconds: float, save_seconds: float) -> None:
        """A tab that does not even answer, as on a sleeping laptop, is not waited for."""
        for step in self._progress.values():
            step.clear()
        self.send(FarewellMessage(farewell=farewell, otherTabs=len(self._sampler.tabs) - 1))
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._progress["saving"].wait(), answer_seconds)
            await asyncio.wait_for(self._progress["saved"].wait(), save_seconds)

    def on_message(self, message: str | bytes) -> None:
        request = json.loads(message)
        if step := self._progress.get(request["action"]):
            step.set()
            return
        outputs = self._extension.outputs
        reports = {
            "follow": partial(outputs.followers.add, self),
            "unfollow": outputs.followers.remove,
            "cleared": outputs.executions.clear,
            "saved-cells": outputs.note_saved,
            "plotted": self._extension.plots_to_editor.on_answer,
        }
        if report := reports.get(request["action"]):
            report(**request["target"])
            return
        # In a task, as Tornado reads no further message meanwhile, and a slow portal must not hold a save up.
        task = asyncio.create_task(self._act(request["action"], request.get("target")))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _act(self, action: str, target: Any) -> None:
        sampler = self._sampler
        if action == "last-save":
            self.send({"lastSave": await self._save_last(**target)})
            return
        # Every other message comes from something that the user did.
        sampler.note_use()
        if (editor := self._extension.ending.editor) and await editor.pass_on(action, target):
            return
        outcomes: dict[str, Callable[[], Awaitable[Outcome]]] = {
            "extend": lambda: sampler.api.extend(sampler.status.job_id),
            "cancel": lambda: _cancel(target),
            "fetch-assignment": lambda: sampler.status.assignments.fetch(
                target, self.contents_manager.root_dir
            ),
            "hand-in": lambda: self._hand_in(target),
            "reset-packages": _reset_packages,
            "start-fresh": lambda: self._extension.variables.start_fresh(target),
            "load-variables": lambda: self._extension.variables.load(target),
            "delete-variables": lambda: self._extension.variables.delete(target),
        }
        if editor:
            outcomes |= {"park": partial(editor.park, False), "park-anyway": partial(editor.park, True)}
        if action == "move" and sampler.status.gpu_server_url:
            self._extension.ending.end(exit_codes.MOVED_TO_GPU)
        elif action in outcomes:
            self.send({"outcome": await outcomes[action]()})
            await sampler.ask_portal()
        if action != "use":
            sampler.publish()

    async def _hand_in(self, target: str) -> Outcome:
        await self._extension.outputs.save()
        outcome: Outcome = await self._sampler.status.assignments.hand_in(target)
        return outcome

    async def _save_last(self, path: str, model: dict[str, Any], hash: str) -> LastSave:
        try:
            async with self._saving:
                return LastSave(path=path, at=await last_save.save(self.contents_manager, path, model, hash))
        except HTTPError as error:
            return LastSave(path=path, problem=error.get_message() or "It cannot be written.")


async def _cancel(job_id: str) -> Outcome:
    if not re.fullmatch(r"[0-9][0-9_+]*", job_id):
        return Outcome(worked=False, text="That is not a job's number.")
    try:
        await control.cancel_waiting(Slurm(), job_id)
    except Refusal as refusal:
        return Outcome(worked=False, text=str(refusal))
    return Outcome(worked=True, text=f"Job {job_id} is cancelled, unless it had just started.")


async def _reset_packages() -> Outcome:
    try:
        await asyncio.to_thread(user_packages.reset, default_python.packages_name())
    except OSError as error:
        text = f"Cannot remove {error.filename}: {error.strerror}. Shut your kernels down, and try again."
        return Outcome(worked=False, text=text)
    return Outcome(worked=True, text="Your own packages are removed. Restart your kernels.")
