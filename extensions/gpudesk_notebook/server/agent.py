"""The GPU job of a notebook with a GPU on demand: an ordinary server, whose only client is the editor."""

import asyncio
import time
from typing import Any

from jupyter_server.base.handlers import APIHandler
from tornado import web

from gpudesk.adapters.slurm import exit_codes
from gpudesk.core.periodic import Duty
from gpudesk_notebook.kernels.manager import KernelManager

ALONE_SECONDS = 45
SETTLE_SECONDS = 0.3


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
    def initialize(self, variables: Any, **_: Any) -> None:
        self._variables = variables


class SaveHandler(AgentHandler):
    @web.authenticated
    async def post(self) -> None:
        """Says why the job had better stay. With `force`, cells are interrupted and it saves what it can."""
        if self.get_json_body()["force"]:  # type: ignore[index]
            await self._variables.interrupt()
            await self.finish({"obstacles": [], "kept": await self._variables.save()})
            return
        KernelManager.is_probed = True
        try:
            obstacles = await self._variables.background_work()
            kept = [] if obstacles else await self._variables.save()
            obstacles += [each.sentence for each in kept if each.how != "whole"]
            # A kernel says that it is idle only after its reply.
            await asyncio.sleep(SETTLE_SECONDS if obstacles else 0)
        finally:
            KernelManager.is_probed = False
        await self.finish({"obstacles": obstacles, "kept": kept})


class HandOverHandler(AgentHandler):
    @web.authenticated
    async def post(self, kernel_id: str) -> None:
        await self._variables.hand_over(kernel_id)
        await self.finish({})
