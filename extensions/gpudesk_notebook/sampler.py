"""The one sampler of a job. It feeds every panel and status bar, and notices when the GPU is idle."""

import asyncio
import contextlib
import os
import time
from collections import deque
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from gpudesk.adapters.slurm import control, exit_codes
from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk_notebook import container, default_python, kernels, memory, pod, status_file, storage, view
from gpudesk_notebook.activity import Activity, Processes
from gpudesk_notebook.contents import ContentsManager
from gpudesk_notebook.facts import Facts
from gpudesk_notebook.gpus import Gpus
from gpudesk_notebook.idle import IdleClock, uses_gpu
from gpudesk_notebook.kernel_manager import KernelManager
from gpudesk_notebook.notices import notices
from gpudesk_notebook.remote import Remote
from gpudesk_notebook.view import HISTORY_POINTS, SAMPLE_SECONDS

# While a panel or a browser is open, and while none is.
PORTAL_SECONDS = {True: 5, False: 30}
STORAGE_SECONDS = {True: 10, False: 600}
WATCHED_FOR_SECONDS = 10
REPORT_SECONDS = 12


class Sampler:
    def __init__(
        self, server: Any, remote: Remote, grant: dict[str, Any], end: Callable[[int], None]
    ) -> None:
        self.facts = Facts(
            pod.name() or os.environ["SLURM_JOB_ID"],
            is_pod=bool(pod.name()),
            is_waiting_room=grant["waits_for"] is not None,
            share_gb=grant["share"] and grant["share"]["share_gb"],
            course_folder=grant["course_folder"],
        )
        if ends_at := grant.get("ends_at"):
            self.facts.learn_end(ends_at, 0)
        self._awaited_server = grant["waits_for"]
        self.browsers: set[Any] = set()
        self.remote = remote
        self._server, self._end = server, end
        self._gpus = Gpus()
        self._idle = IdleClock(time.time(), **grant["idle"]) if grant["idle"] and self._gpus.visible else None
        self._processes = Processes()
        self._work_so_far = (0.0, 0)
        self._samples = self._busy_samples = 0
        self._reported_at = -float("inf")
        # A class page follows its students' memory as closely as the portal is asked.
        self._report_seconds = 0 if grant["course_folder"] else REPORT_SECONDS

    async def run(self, more: dict[Callable[[], Awaitable[None]], int]) -> None:
        """`more` are further steps, each with the seconds between two runs."""
        # Apart from each other, so that a slow portal or file server never stops the GPU readings.
        await asyncio.gather(
            self._repeat(self.ask_portal, PORTAL_SECONDS),
            self._repeat(self._measure_storage, STORAGE_SECONDS),
            self._repeat(self._sample, dict.fromkeys((True, False), SAMPLE_SECONDS)),
            *(self._repeat(step, dict.fromkeys((True, False), seconds)) for step, seconds in more.items()),
        )

    async def _repeat(self, step: Callable[[], Awaitable[None]], seconds: dict[bool, int]) -> None:
        ran_at = -float("inf")
        while True:
            is_watched = bool(self.browsers) or time.time() - status_file.last_read() < WATCHED_FOR_SECONDS
            if time.monotonic() - ran_at >= seconds[is_watched]:
                ran_at = time.monotonic()
                try:
                    await step()
                except Exception:
                    self._server.log.exception("gpudesk: %s failed, and will be tried again", step.__name__)
            await asyncio.sleep(SAMPLE_SECONDS)

    async def ask_portal(self) -> None:
        facts = self.facts
        facts.learn(await self.remote.me())
        # The pages that show readings are about Slurm's nodes and jobs.
        has_reading = facts.me and facts.gpus and not facts.is_pod
        if has_reading and time.monotonic() - self._reported_at >= self._report_seconds:
            await self._report()
        if facts.is_waiting_room and facts.gpu_notebook_has_started:
            user = os.environ["JUPYTERHUB_USER"]
            facts.gpu_server_url = await self.remote.url_once_ready(user, self._awaited_server)
        else:
            facts.gpu_server_url = None

    async def _report(self) -> None:
        facts, held = self.facts, self.facts.own_memory
        reading = {
            "memory": held and {"used_gb": held[0], "allowed_gb": held[1]},
            "gpus": [
                {"uuid": gpu.uuid, "used_gb": gpu.memory_used and gpu.memory_used / 2**30, "load": gpu.load}
                for gpu in facts.gpus
            ],
            "samples": self._samples,
            "busy_samples": self._busy_samples,
        }
        self._samples = self._busy_samples = 0
        self._reported_at = time.monotonic()
        await self.remote.report(facts.job_id, reading)

    async def ask_why_warned(self) -> None:
        """Slurm sends the same signal for a coming time limit and for a preemption."""
        with contextlib.suppress(NoAnswer):
            ends_at, self.facts.preempted = await control.end_of(Slurm(), self.facts.job_id)
            if ends_at:
                self.facts.learn_end(ends_at, time.time() // 1)
        self.publish()

    async def _measure_storage(self) -> None:
        self.facts.storage = await asyncio.to_thread(storage.measure, Path.home())
        self.facts.missing_data = await asyncio.to_thread(container.missing)
        await asyncio.to_thread(default_python.add_shims)

    async def _sample(self) -> None:
        facts = self.facts
        facts.gpus, facts.no_gpus = await asyncio.to_thread(self._gpus.read)
        for reading in facts.gpus:
            facts.history.setdefault(reading.uuid, deque(maxlen=HISTORY_POINTS)).append(reading)
            if reading.load is not None and not reading.is_shared:
                self._samples += 1
                self._busy_samples += reading.load > 0
        facts.holders = await kernels.holders(self._server, facts.gpus)
        facts.left_out = KernelManager.left_out
        activity = await asyncio.to_thread(self._sample_processes)
        self._check_idle(activity)
        self.publish()

    def _sample_processes(self) -> Activity:
        facts, activity = self.facts, self._processes.sample(time.monotonic())
        kills = facts.memory.kills if facts.memory else 0
        facts.cpus_used, facts.memory = activity.cpus, memory.measure(activity.memory)
        if facts.memory.kills > kills:
            facts.killed_at = time.time()
        return activity

    def _check_idle(self, activity: Activity) -> None:
        if not self._idle:
            return
        facts, now = self.facts, time.time()
        before, self._work_so_far = (
            self._work_so_far,
            (kernels.last_worked(self._server), ContentsManager.uploads),
        )
        on_gpu, is_working = (
            uses_gpu(facts.gpus, activity.pids),
            activity.is_work or self._work_so_far != before,
        )
        if on_gpu or is_working:
            self._idle.note_use(now)
        facts.is_cpu_only = self._idle.is_cpu_only(now, activity.is_work, on_gpu)
        facts.idle_deadline = self._idle.deadline(now, facts.others_wait)
        if facts.idle_deadline and now >= facts.idle_deadline:
            self._end(exit_codes.IDLE_WHILE_OTHERS_WAIT if facts.others_wait else exit_codes.IDLE)

    def note_use(self) -> None:
        if self._idle:
            self._idle.note_use(time.time())
            self.facts.idle_deadline = None

    def publish(self) -> None:
        now = time.time()
        sections = view.sections(self.facts, now)
        status_file.publish(sections)
        if self.browsers:
            summary, shown = view.summary(self.facts, now), notices(self.facts, now)
            self.tell(sections=sections, summary=summary, notices=shown, moveTo=self.facts.gpu_server_url)

    def tell(self, **message: object) -> None:
        for turn, browser in enumerate(list(self.browsers)):
            browser.send({**message, "turn": turn})
