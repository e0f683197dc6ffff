"""The editor of a notebook with a GPU on demand: when the GPU is given back, and what the user is told of it."""

import asyncio
import time
from pathlib import Path
from typing import Any

from jupyter_server.base.handlers import APIHandler
from tornado import web

from gpudesk.core.job_config import EditorConfig
from gpudesk_notebook.job import job_folder
from gpudesk_notebook.on_demand.gpu_job import GpuJob
from gpudesk_notebook.on_demand.relay import Relay
from gpudesk_notebook.on_demand.terminal import GpuTerminal
from gpudesk_notebook.status.notebook_status import GpuOnDemand
from gpudesk_notebook.status.sampler import Sampler
from gpudesk_notebook.tabs.messages import Kept, Outcome
from gpudesk_notebook.tools import gpu_terminal

ASK_SECONDS = 5
RETRY_SECONDS = 60
FOR_THE_GPU_JOB = ("extend", "keep", "use", "load-variables")


class Editor:
    def __init__(self, server: Any, sampler: Sampler, config: EditorConfig) -> None:
        self.job = GpuJob(sampler.api.gpu_job, lambda outcome: sampler.tell_tabs({"outcome": outcome}))
        self._server, self._sampler, self._config = server, sampler, config
        self._began, self._next_try, self._tried_after = time.monotonic(), 0.0, 0.0
        self._would_wait = False
        self._terminals: set[GpuTerminal] = set()
        sampler.status.on_demand = self._describe

    async def listen_for_terminals(self) -> None:
        async def serve(keys: asyncio.StreamReader, screen: asyncio.StreamWriter) -> None:
            self._terminals.add(terminal := GpuTerminal(self.job, screen))
            try:
                await terminal.serve(keys)
            finally:
                self._terminals.discard(terminal)

        self._listener = await asyncio.start_unix_server(serve, job_folder.path(gpu_terminal.SOCKET))

    def _users(self) -> list[Relay | GpuTerminal]:
        """Of the GPU job."""
        kernels = map(self._server.kernel_manager.get_kernel, self._server.kernel_manager.list_kernel_ids())
        return [*(kernel.relay for kernel in kernels if kernel.relay), *self._terminals]

    def _describe(self) -> GpuOnDemand:
        job, link = self.job, self.job.link
        return GpuOnDemand(
            is_held=bool(link),
            status=link.status if link else None,
            waiting=job.news if job.wanted_by and not link else "",
            place=job.place,
            obstacles=job.obstacles,
            would_wait=self._would_wait,
            saved_seconds=time.monotonic() - self._began - job.held_seconds,
        )

    async def park_if_idle(self) -> None:
        await self.job.clean_up()
        used_at, now = self._used_at(), time.monotonic()
        if used_at > self._tried_after:
            self._next_try, self.job.obstacles, self._would_wait = 0, [], False
        idle_minutes = (now - used_at) / 60
        if (
            not self.job.link
            or idle_minutes < self._config["minutes_while_others_wait"]
            or now < self._next_try
        ):
            return
        self._next_try, self._tried_after = now + ASK_SECONDS, now
        if not (status := await self._sampler.api.gpu_job("GET")) or self._used_at() > now:
            return
        self._would_wait = status.get("may_park") is False
        if status.get("may_park") and (status["others_wait"] or idle_minutes >= self._config["minutes"]):
            await self.job.park(force=False)
            self._next_try = time.monotonic() + RETRY_SECONDS

    def _used_at(self) -> float:
        times = (time.monotonic() if user.is_busy else user.used_at for user in self._users())
        return max(times, default=self._began)

    async def park(self, force: bool) -> Outcome:
        """At the user's word."""
        if not force and any(user.is_busy for user in self._users()):
            return Outcome(
                worked=False, text="A cell or a terminal runs or waits. Interrupt it, or let it end."
            )
        said = [each.sentence for each in await self._give_back(force) if each.how != "whole"]
        self._tried_after = time.monotonic()
        if obstacles := self.job.obstacles:
            return Outcome(worked=False, text=" ".join(["The GPU is kept.", *obstacles]))
        return Outcome(
            worked=True, text=" ".join(["The GPU is given back. The next cell asks for one.", *said])
        )

    async def end(self) -> list[Kept]:
        return await self._give_back(force=True)

    async def _give_back(self, force: bool) -> list[Kept]:
        for user in self._users() if force else ():
            user.stop_waiting()
        return await self.job.park(force)

    async def pass_on(self, action: str, target: object) -> bool:
        """Returns whether the action is the GPU job's alone."""
        if action not in FOR_THE_GPU_JOB or not (link := self.job.link):
            return False
        manager, kernel_id = self._server.kernel_manager, str(target).partition(" ")[0]
        is_its_kernel = kernel_id in manager and bool(manager.get_kernel(kernel_id).relay)
        if action != "load-variables" or is_its_kernel:
            await link.send(action, target)
        return is_its_kernel or action == "extend"


class ParkHandler(APIHandler):
    def initialize(self, editor: Editor, **_: Any) -> None:
        self._editor = editor

    @web.authenticated
    async def post(self) -> None:
        outcome = await self._editor.park(force=self.get_argument("force", "") == "1")
        self.set_status(200 if outcome["worked"] else 409)
        await self.finish({"message": outcome["text"]})


class TerminalHandler(APIHandler):
    def initialize(self, **_: Any) -> None:
        pass

    @web.authenticated
    async def post(self) -> None:
        """Answers as `api/terminals` does."""
        if not (terminals := self.settings.get("terminal_manager")):
            raise web.HTTPError(403, "Terminals are switched off here.")
        folder = Path(self.contents_manager.root_dir, self.get_argument("cwd", ""))
        where = {"cwd": str(folder)} if await asyncio.to_thread(folder.is_dir) else {}
        command = job_folder.module_command("tools.gpu_terminal")
        await self.finish(terminals.create(shell_command=command, **where))
