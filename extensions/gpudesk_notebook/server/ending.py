"""The one way for a notebook to end: tell the user, save what is open and the variables, and only then let go."""

import asyncio
import contextlib
import hashlib
import json
import time
from collections import Counter
from typing import Any

from tornado import web

from gpudesk.adapters.slurm import exit_codes
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.core.errors import Refusal
from gpudesk_notebook.home.databases import Databases
from gpudesk_notebook.job import pod
from gpudesk_notebook.on_demand.temporary_files import TemporaryFiles
from gpudesk_notebook.server.editor import Editor
from gpudesk_notebook.server.outputs import Outputs
from gpudesk_notebook.server.variables import Variables
from gpudesk_notebook.status.sampler import Sampler
from gpudesk_notebook.tabs.messages import KeptMessage

ANSWER_SECONDS = 4
# Slurm kills a job 30 s after its SIGTERM, unless the site has changed KillWait.
SAVE_SECONDS = 15
DATABASE_SECONDS = 5
REPORT_SECONDS = 0.5
# If the hub dies between its notice and its scancel, the notebook goes on.
HUB_STOPS_WITHIN_SECONDS = 60
AWAY_SECONDS = 300
IDLE = (exit_codes.IDLE, exit_codes.IDLE_WHILE_OTHERS_WAIT)
FROM_OUTSIDE = {
    "preempted": "It had to make way for a more important job.",
    "time-limit": "It reached its time limit.",
}
BY_SLURM = "Slurm is ending its job. The hub's home page says why."
FAREWELLS = {
    exit_codes.IDLE: "It was idle for a long time, so its GPU was given back.",
    exit_codes.IDLE_WHILE_OTHERS_WAIT: "It was idle while others were waiting, so its GPU went to the next of them.",
    exit_codes.MOVED_TO_GPU: "You moved over to your GPU notebook.",
}


class Ending:
    def __init__(
        self, server: Any, sampler: Sampler, databases: Databases, variables: Variables, outputs: Outputs
    ) -> None:
        self.exit_code = 0
        self.editor: Editor | None = None
        self.temporary_files: TemporaryFiles | None = None
        """In an editor's GPU job."""
        self._server, self._sampler, self._databases = server, sampler, databases
        self._variables, self._outputs, self._has_kernels = variables, outputs, True
        self._saved_at = -float("inf")
        self._ending: asyncio.Task[None] | None = None

    def on_sigterm(self) -> None:
        is_saved = bool(self._sampler.status.kept) or self._has_just_saved()
        self._variables.answer_sigterm(is_saved)
        self._has_kernels = not is_saved
        self.end()

    async def on_notice(self, farewell: str) -> None:
        """From the hub."""
        await self.tell_and_save(farewell)
        if self._sampler.has_editor:
            self._sampler.recorder.ending = "The GPU was given back."

    def end(self, reason: int | None = None) -> None:
        """`reason` is the exit code of a notebook that ends itself."""
        self._ending = self._ending or asyncio.create_task(self._end(reason))

    async def _end(self, reason: int | None) -> None:
        try:
            why = "idle" if reason in IDLE else "" if reason else self._why_slurm_ends_it()
            # First if there is anything to tell, as the hub will soon take the token away.
            is_told = not self._has_kernels and await self._tell_if_away(why)
            if not self._has_just_saved():
                await self.tell_and_save(FAREWELLS[reason] if reason else self._why_from_outside())
            if not is_told:
                await self._tell_if_away(why)
            if reason:
                await self._leave_word(reason)
        finally:
            self._server.stop()

    def _has_just_saved(self) -> bool:
        return time.monotonic() - self._saved_at < HUB_STOPS_WITHIN_SECONDS

    def _why_slurm_ends_it(self) -> str:
        status = self._sampler.status
        is_out_of_time = status.ends_at and status.ends_at - time.time() < ANSWER_SECONDS
        return "preempted" if status.preempted else "time-limit" if is_out_of_time else ""

    def _why_from_outside(self) -> str:
        unknown = pod.FAREWELL if pod.name() else BY_SLURM
        return FROM_OUTSIDE.get(self._why_slurm_ends_it(), unknown)

    async def _tell_if_away(self, why: str) -> bool:
        sampler = self._sampler
        is_away = not sampler.tabs or time.time() - sampler.used_at > AWAY_SECONDS
        kept = [*sampler.status.kept, *self._outputs.remarks]
        if not (why and is_away and kept) or pod.name() or sampler.has_editor:
            return False
        counts = {str(how): str(count) for how, count in Counter(each.how for each in kept).items()}
        await sampler.api.report_end(sampler.status.job_id, {"why": why, **counts})
        return True

    async def _leave_word(self, reason: int) -> None:
        self.exit_code = reason
        if not pod.name():
            with contextlib.suppress(Refusal):
                await exit_codes.name_job(Slurm(), self._sampler.status.job_id, reason)
                self.exit_code = 0

    async def tell_and_save(self, farewell: str) -> None:
        self._server.log.warning("gpudesk: ending this notebook. %s", farewell)
        # Slurm knows better why it ends a job.
        self._sampler.recorder.ending = "" if farewell == BY_SLURM else farewell
        if self._has_kernels:
            await self._variables.interrupt()
        # Beside the tabs, which must not wait for a large state.
        on_gpu = asyncio.create_task(self.editor.end()) if self.editor else None
        await asyncio.gather(
            *(tab.save_all(farewell, ANSWER_SECONDS, SAVE_SECONDS) for tab in list(self._sampler.tabs))
        )
        status = self._sampler.status
        # Before the variables, which take longer and need more room.
        await self._outputs.save()
        status.kept = await self._variables.save() if self._has_kernels else status.kept
        if on_gpu:
            status.kept = [*await on_gpu, *status.kept]
            await self._outputs.save()
        kept = [*self._outputs.remarks, *status.kept]
        kept += await asyncio.to_thread(self.temporary_files.keep) if self.temporary_files else []
        self._sampler.tell_tabs(KeptMessage(kept=[each.sentence for each in kept]))
        if self._sampler.has_editor:
            self._sampler.tell_tabs({"losses": [each.sentence for each in kept if each.how != "whole"]})
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.to_thread(self._databases.save), DATABASE_SECONDS)
        # Otherwise the idle end of each short job would be missing from its busy share.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._sampler.report(), REPORT_SECONDS)
        self._saved_at = time.monotonic()


class EndingHandler(web.RequestHandler):
    """The hub calls this before it takes the route and the job away. It is known by its certificate."""

    def initialize(self, ending: Ending, hub_fingerprint: str, job_id: str) -> None:
        self._ending, self._fingerprint, self._job_id = ending, hub_fingerprint, job_id

    async def post(self) -> None:
        certificate = self.request.get_ssl_certificate(binary_form=True)
        if not isinstance(certificate, bytes) or hashlib.sha256(certificate).hexdigest() != self._fingerprint:
            raise web.HTTPError(403)
        notice = json.loads(self.request.body)
        if notice["job_id"] != self._job_id:
            raise web.HTTPError(404, "That notebook has ended, and this one has its port.")
        await self._ending.on_notice(notice["farewell"])
