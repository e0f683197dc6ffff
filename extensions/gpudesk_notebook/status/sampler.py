"""The one sampler of a job. It feeds every panel and status bar, and notices when the GPU is idle."""

import asyncio
import contextlib
import os
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from gpudesk.adapters.slurm import control, exit_codes
from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk.core.job_config import JobConfig
from gpudesk.core.periodic import Duty
from gpudesk.core.threads import in_own_thread
from gpudesk_notebook.home import largest, storage
from gpudesk_notebook.job import data_sets, pod, ports
from gpudesk_notebook.kernels import default_python
from gpudesk_notebook.kernels.manager import KernelManager
from gpudesk_notebook.status import kernel_usage, memory, panel_html, status_file
from gpudesk_notebook.status.api_client import ApiClient
from gpudesk_notebook.status.gpus import Gpus
from gpudesk_notebook.status.idle import IdleClock, uses_gpu
from gpudesk_notebook.status.notebook_status import NotebookStatus
from gpudesk_notebook.status.notices import notices
from gpudesk_notebook.status.panel_html import HISTORY_POINTS, SAMPLE_SECONDS
from gpudesk_notebook.status.processes import Activity, Processes
from gpudesk_notebook.status.recorder import SAVE_SECONDS, Recorder
from gpudesk_notebook.tabs.messages import StatusMessage, Tab
from gpudesk_notebook.variables import store

WATCHED_FOR_SECONDS = 10
REPORT_SECONDS = 12


class Sampler:
    def __init__(self, server: Any, api: ApiClient, config: JobConfig, end: Callable[[int], None]) -> None:
        self.status = NotebookStatus(
            pod.name() or os.environ["SLURM_JOB_ID"],
            is_pod=bool(pod.name()),
            is_waiting_room=config["waits_for"] is not None,
            share_gb=config["share"]["share_gb"] if config["share"] else None,
            course_folder=config["course_folder"],
        )
        if ends_at := config.get("ends_at"):
            self.status.learn_end(ends_at, 0)
        self._awaited_server = config["waits_for"]
        self.tabs: set[Tab] = set()
        self.api, self.has_editor = api, config.get("has_editor", False)
        self.used_at = 0.0
        """When the user last did something in a tab."""
        self._server, self._end = server, end
        self._gpus = Gpus()
        self._idle = (
            IdleClock(time.time(), **config["idle"]) if config["idle"] and self._gpus.visible else None
        )
        self._processes = Processes()
        kind = "on demand" if self.has_editor else "notebook"
        self.recorder = Recorder(self.status.job_id, kind, "", self.status.share_gb, config["smaller"])
        self._listed_at_bytes = 0
        self._work_so_far = (0.0, 0)
        self._samples = self._busy_samples = 0
        self._reported_at = -float("inf")
        # A class page follows its students' memory as closely as the portal is asked.
        self._report_seconds = 0 if config["course_folder"] else REPORT_SECONDS

    def duties(self) -> list[Duty]:
        """Apart from each other, so that a slow portal or file server never stops the GPU readings."""
        assignments = self.status.assignments
        return [
            self._paced("ask the portal", self.ask_portal, watched_seconds=5, unwatched_seconds=30),
            self._paced("measure the home", self._measure_storage, watched_seconds=10, unwatched_seconds=600),
            self._paced("list the saved variables", self.list_saved_variables, 10, unwatched_seconds=600),
            self._paced("list the open ports", self._list_ports, watched_seconds=6, unwatched_seconds=600),
            self._paced("find what fills the home", self._list_largest, 2, unwatched_seconds=3600),
            *(
                []
                if self.has_editor
                else [self._paced("list the assignments", assignments.refresh, 30, 3600)]
            ),
            Duty("sample the job", self._sample, SAMPLE_SECONDS),
            Duty("save the report", self.save_report, SAVE_SECONDS),
        ]

    def _paced(
        self, what: str, step: Callable[[], Awaitable[None]], watched_seconds: int, unwatched_seconds: int
    ) -> Duty:
        """More often as soon as a panel or a browser is open."""
        ran_at = -float("inf")

        async def when_due() -> None:
            nonlocal ran_at
            is_watched = self.tabs or time.time() - status_file.last_read() < WATCHED_FOR_SECONDS
            if time.monotonic() - ran_at >= (watched_seconds if is_watched else unwatched_seconds):
                ran_at = time.monotonic()
                await step()

        return Duty(what, when_due, SAMPLE_SECONDS)

    async def ask_portal(self) -> None:
        status = self.status
        status.learn(await self.api.me())
        if time.monotonic() - self._reported_at >= self._report_seconds:
            await self.report()
        # With a notice the portal's jobs are hidden or old, and only the hub knows.
        may_be_ready = status.gpu_notebook_has_started or (status.me and status.me["notice"])
        if self._awaited_server is not None and may_be_ready:
            user = os.environ["JUPYTERHUB_USER"]
            status.gpu_server_url = await self.api.url_once_ready(user, self._awaited_server)
        else:
            status.gpu_server_url = None

    async def report(self) -> None:
        status, held = self.status, self.status.own_memory
        # The pages that show readings are about Slurm's nodes and jobs.
        if not (status.me and status.gpus) or status.is_pod:
            return
        reading = {
            "memory": held and {"used_gb": held[0], "allowed_gb": held[1]},
            "gpus": [
                {"uuid": gpu.uuid, "used_gb": gpu.memory_used and gpu.memory_used / 2**30, "load": gpu.load}
                for gpu in status.gpus
            ],
            "samples": self._samples,
            "busy_samples": self._busy_samples,
        }
        self._samples = self._busy_samples = 0
        self._reported_at = time.monotonic()
        await self.api.report(status.job_id, reading)

    async def ask_why_warned(self) -> None:
        """Slurm sends the same signal for a coming time limit and for a preemption."""
        with contextlib.suppress(NoAnswer):
            ends_at, self.status.preempted = await control.end_of(Slurm(), self.status.job_id)
            if ends_at:
                self.status.learn_end(ends_at, time.time() // 1)
        self.publish()

    async def _measure_storage(self) -> None:
        self.status.missing_data = await asyncio.to_thread(data_sets.missing)
        await asyncio.to_thread(default_python.add_shims)
        await self.measure_home()

    async def measure_home(self) -> None:
        here = await asyncio.to_thread(storage.measure, Path.home())
        self.status.storage = await storage.with_quota(here, self.api.home_quota, self.status.storage)

    async def _list_largest(self) -> None:
        """It reads the whole home, so only near the quota, and again only after a real change."""
        stored = self.status.storage
        if not (stored and stored.is_nearly_full) or self.has_editor:
            self.status.largest, self._listed_at_bytes = [], 0
            return
        # Without a quota, other people's files change the figure too.
        has_changed = stored.is_quota and abs(stored.used - self._listed_at_bytes) > stored.limit / 100
        if has_changed or not self._listed_at_bytes:
            self._listed_at_bytes = stored.used
            self.status.largest = await asyncio.wrap_future(
                in_own_thread(lambda: largest.largest_in(Path.home()))
            )

    async def save_report(self) -> None:
        await asyncio.wrap_future(in_own_thread(self.recorder.save))

    async def _list_ports(self) -> None:
        self.status.ports = await asyncio.to_thread(ports.of_processes, Processes().names)

    async def list_saved_variables(self) -> None:
        self.status.saved_variables = await asyncio.to_thread(store.everything)

    async def _sample(self) -> None:
        status = self.status
        status.gpus, status.no_gpus = await asyncio.to_thread(self._gpus.read)
        for reading in status.gpus:
            status.history.setdefault(reading.uuid, deque(maxlen=HISTORY_POINTS)).append(reading)
            if reading.load is not None and not reading.is_shared:
                self._samples += 1
                self._busy_samples += reading.load > 0
        status.kernels = await kernel_usage.gpu_memory(self._server, status.gpus)
        status.left_out = KernelManager.left_out
        activity = await asyncio.to_thread(self._sample_processes)
        self._check_idle(activity)
        self.publish()

    def _sample_processes(self) -> Activity:
        status, activity = self.status, self._processes.sample(time.monotonic())
        kills = status.memory.kills if status.memory else 0
        status.cpus_used, status.memory = activity.cpus, memory.measure(activity.memory)
        if status.memory.kills > kills:
            status.killed_at = time.time()
        self.recorder.add(time.monotonic(), status.gpus, activity, status.memory)
        return activity

    def _check_idle(self, activity: Activity) -> None:
        if not self._idle:
            return
        status, now = self.status, time.time()
        # The site may have a contents manager of its own.
        work = kernel_usage.last_worked(self._server), getattr(self._server.contents_manager, "uploads", 0)
        is_working, self._work_so_far = activity.is_work or work != self._work_so_far, work
        on_gpu = uses_gpu(status.gpus, activity.pids)
        if on_gpu or is_working:
            self._idle.note_use(now)
        status.is_cpu_only = self._idle.is_cpu_only(now, activity.is_work, on_gpu)
        status.idle_deadline = self._idle.deadline(now, status.others_wait)
        if status.idle_deadline and now >= status.idle_deadline:
            self._end(exit_codes.IDLE_WHILE_OTHERS_WAIT if status.others_wait else exit_codes.IDLE)

    def note_use(self) -> None:
        self.used_at = time.time()
        if self._idle:
            self._idle.note_use(time.time())
            self.status.idle_deadline = None

    def tell_tabs(self, message: Mapping[str, object]) -> None:
        for tab in list(self.tabs):
            tab.send(message)

    def publish(self) -> None:
        now = time.time()
        sections = panel_html.sections(self.status, now)
        status_file.publish(sections)
        for turn, tab in enumerate(list(self.tabs)):
            tab.send(
                StatusMessage(
                    sections=sections,
                    summary=panel_html.summary(self.status, now),
                    notices=notices(self.status, now),
                    moveTo=self.status.gpu_server_url,
                    turn=turn,
                    job=self.status.job_id,
                    unsavedOutputs=self.status.unsaved_outputs,
                    help=self.status.help_address,
                )
            )
