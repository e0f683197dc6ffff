"""The GPU job of a notebook with a GPU on demand: an ordinary server, whose only client is the editor."""

import asyncio
import contextlib
import time
from pathlib import Path
from typing import Any

from jupyter_server.base.handlers import APIHandler
from tornado import web

from gpudesk.adapters.slurm import exit_codes
from gpudesk.core.periodic import Duty
from gpudesk_notebook.on_demand.temporary_files import TemporaryFiles
from gpudesk_notebook.status.processes import Processes
from gpudesk_notebook.tabs.messages import Kept

ALONE_SECONDS = 45
MOST_NAMED = 3


def duty(extension: Any) -> Duty:
    """The hub ends such a job too, but may be down."""
    seen_at = time.monotonic()

    async def end_if_alone() -> None:
        nonlocal seen_at
        if extension.sampler.tabs:
            seen_at = time.monotonic()
        elif time.monotonic() - seen_at > ALONE_SECONDS:
            extension.ending.end(exit_codes.IDLE)

    return Duty("end without an editor", end_if_alone, 1)


class AgentHandler(APIHandler):
    def initialize(self, variables: Any, files: TemporaryFiles, **_: Any) -> None:
        self._variables, self._files = variables, files


class SaveHandler(AgentHandler):
    @web.authenticated
    async def post(self) -> None:
        """Says why the job had better stay. With `force`, cells are interrupted and it saves what it can."""
        if self.get_json_body()["force"]:  # type: ignore[index]
            await self._variables.interrupt()
            obstacles, kept = [], await self._save()
        else:
            obstacles = [*await self._programs(), *await self._variables.background_work()]
            kept = [] if obstacles else await self._save()
            obstacles += [each.sentence for each in kept if each.how != "whole"]
        await self.finish({"obstacles": obstacles, "kept": kept, "folders": self._folders()})

    async def _save(self) -> list[Kept]:
        return [*await self._variables.save(), *await asyncio.to_thread(self._files.keep)]

    def _folders(self) -> dict[str, str]:
        folders = {}
        for name, pid in self._shells().items():
            with contextlib.suppress(OSError):
                folders[name] = str(Path(f"/proc/{pid}/cwd").readlink())
        return folders

    def _shells(self) -> dict[str, int]:
        terminals = getattr(self.settings.get("terminal_manager"), "terminals", {})
        return {name: terminal.ptyproc.pid for name, terminal in terminals.items()}

    async def _programs(self) -> list[str]:
        kernels = map(self.kernel_manager.get_kernel, self.kernel_manager.list_kernel_ids())
        pids = {getattr(kernel.provisioner, "pid", 0) for kernel in kernels}
        names = await asyncio.to_thread(Processes().apart_from, pids, set(self._shells().values()))
        return [f"The program {name} is still running." for name in names[:MOST_NAMED]]


class HandOverHandler(AgentHandler):
    @web.authenticated
    async def post(self, kernel_id: str) -> None:
        await self.finish({"problem": await self._variables.hand_over(kernel_id)})
