"""Follows one notebook's job, from its submission to its end. Only a definite answer from Slurm ends it."""

import asyncio
import contextlib
from dataclasses import replace

from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.adapters.slurm.job_request import JobRequest, Startup
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.launcher_client import Inspection
from gpudesk.core.errors import Refusal
from gpudesk_spawner.backends.slurm.backend import SlurmBackend
from gpudesk_spawner.backends.slurm.endings import CANCELLED_UNSEEN, ending_of_job
from gpudesk_spawner.launch import endings
from gpudesk_spawner.launch.notebook import SILENT_START_MINUTES, Launch, Notebook, OnChange, new_tag
from gpudesk_spawner.launch.states import Ended, HasJob, Queued, Running, Starting, State, Submitting

HIDDEN_JOB_SECONDS = 20
UNSURE_SECONDS = 3
SUBMIT_ATTEMPTS = 3
CANCEL_AGAIN_SECONDS = 10


class SlurmNotebook(Notebook):
    backend: SlurmBackend

    def __init__(self, backend: SlurmBackend, launch: Launch, state: State, on_change: OnChange) -> None:
        super().__init__(backend.manager, launch, state, on_change)
        self.backend = backend
        self.job: Job | None = None
        self._watcher, self._launcher = backend.manager.watcher, backend.manager.launcher
        self._checking = asyncio.Lock()
        self._asked_owner_at = 0.0
        self._was_seen_alive = isinstance(state, Submitting)

    @property
    def is_suspended(self) -> bool:
        return bool(self.job and self.job.state == "SUSPENDED")

    async def submit(self, startup: Startup, may_exist: bool) -> None:
        failures = 0
        try:
            while isinstance(self.state, Submitting):
                try:
                    if may_exist:
                        await self._adopt_or_retag()
                    if isinstance(self.state, Submitting):
                        may_exist = True
                        await self._call_sbatch(startup)
                except NoAnswer as problem:
                    self._note_unconfirmed(problem)
                    # Waiting helps while Slurm is down, but not when it answers everyone else.
                    failures = 0 if self._watcher.snapshot.problem else failures + 1
                    if failures == SUBMIT_ATTEMPTS and isinstance(self.state, Submitting):
                        cause = f"sbatch keeps failing ({problem.detail})."
                        raise Refusal(cause, endings.TELL_ADMINISTRATOR) from None
        except Refusal as refusal:
            self.backend.orphans.abandon(self.launch.tag)
            self.move_to(endings.refused(refusal))
        await self.check_now(0.5)

    async def _call_sbatch(self, startup: Startup) -> None:
        launch, site = self.launch, self.backend.manager.site
        assert launch.resources
        request = JobRequest(launch.tag, launch.resources, startup, launch.data, site.storage.shared)
        submitted = await self._launcher.submit(launch.user, self.backend.turns.adjusted(launch, request))
        self.launch = replace(self.launch, home_is_full=submitted.home_is_full)
        if isinstance(self.state, Submitting):
            self.move_to(Queued(submitted.job_id))
        elif isinstance(self.state, Ended):
            await self._release(submitted.job_id)

    async def _adopt_or_retag(self) -> None:
        """Find the job of an sbatch that gave no answer. If it turns up later all the same, it is cancelled."""
        snapshot = self._watcher.snapshot
        for _ in range(2):
            await self._clock.sleep(UNSURE_SECONDS)
            await snapshot.recent(UNSURE_SECONDS)
            if snapshot.problem:
                raise NoAnswer(snapshot.problem.detail)
            found = (await self._inspect()).jobs
            if not isinstance(self.state, Submitting):
                return
            if found:
                self.move_to(Queued(found[0].id))
                return
        self.backend.orphans.abandon(self.launch.tag)
        self.launch = replace(self.launch, tag=new_tag(self.launch.tag.hub))
        self.move_to(Submitting())

    async def check_now(self, max_age: float = 0) -> bool:
        snapshot = self._watcher.snapshot
        await snapshot.recent(min(max_age, self._clock.time() - self._state_since))
        return not snapshot.problem and await self.check(insist=True)

    async def check(self, insist: bool = False) -> bool:
        async with self._checking:
            snapshot = self._watcher.snapshot.value
            if snapshot is None or isinstance(self.state, Ended):
                return False
            if isinstance(self.state, Submitting):
                job = next(
                    (j for j in snapshot.jobs_of(self.launch.uid or 0) if j.tag == self.launch.tag), None
                )
            else:
                job = snapshot.jobs.get(self.job_id)
            try:
                if job is None or self.launch.uid not in (None, job.uid):
                    return await self._ask_owner(insist, snapshot.asked_at)
                await self._observe(job)
            except Refusal as problem:
                self._log.warning(
                    "Cannot check job %s of %s: %s", self.job_id, self.launch.user, problem.cause
                )
                return False
            return True

    async def _ask_owner(self, insist: bool, snapshot_time: float) -> bool:
        """A job that a snapshot lacks may be too new for it, or hidden from the hub by PrivateData."""
        due = (
            snapshot_time > self._state_since
            and self._clock.time() - self._asked_owner_at > HIDDEN_JOB_SECONDS
        )
        if not (insist or (due and self.job_id)):
            return False
        self._asked_owner_at = self._clock.time()
        known = self.job_id
        if jobs := [job for job in (await self._inspect()).jobs if known in ("", job.id)]:
            await self._observe(jobs[0])
        elif known:
            found = await self._inspect(history=True)
            self._end_with(found.history[-1] if found.history else None, found)
        return bool(jobs or known)

    async def _observe(self, job: Job) -> None:
        self.job = job
        self._was_seen_alive |= not job.has_ended
        if isinstance(self.state, Submitting):
            self.move_to(Queued(job.id))
        if job.has_ended:
            await self._explain_end(job)
        if isinstance(self.state, HasJob) and job.restarts > self.state.restarts:
            await self._follow_requeue(job)
        if isinstance(self.state, Queued) and job.state == "RUNNING":
            self.move_to(Starting(job.id, job.restarts, job.node))
        elif isinstance(self.state, Starting) and job.state != "RUNNING":
            self._state_since = self._clock.time()
        elif (
            isinstance(self.state, Starting)
            and self._watcher.answering_for(self._state_since) > SILENT_START_MINUTES * 60
        ):
            cause = f"Your job ran on {job.node} for {SILENT_START_MINUTES} minutes, but Jupyter never reached the hub."
            await self.end(endings.failed_to_start(cause, await self._read_log()))
        await self.backend.turns.follow(self.launch, job)

    async def _follow_requeue(self, job: Job) -> None:
        """A preempted notebook keeps its turn. One whose node failed would restart unattended, maybe days later."""
        if isinstance(self.state, Starting | Running):
            snapshot = self._watcher.snapshot.value
            node = snapshot and snapshot.nodes.get(self.state.node)
            states = [run.state for run in (await self._inspect(history=True)).history]
            if "NODE_FAIL" in states[job.restarts - 1 :] or (node and node.is_down):
                await self.end(endings.NODE_FAILURE)
        self.move_to(Queued(job.id, job.restarts))

    async def _explain_end(self, job: Job) -> None:
        found = Inspection([], [], "")
        if job.state in ("FAILED", "COMPLETED", "OUT_OF_MEMORY"):
            with contextlib.suppress(Refusal):
                found = await self._inspect(history=True)
        self._end_with(job, found)

    def _end_with(self, job: Job | None, found: Inspection) -> None:
        ending = ending_of_job(job, isinstance(self.state, Running), found.log, found.name)
        self.move_to(CANCELLED_UNSEEN if ending.kind == "cancelled" and not self._was_seen_alive else ending)

    async def _inspect(self, history: bool = False) -> Inspection:
        return await self._launcher.inspect(self.launch.user, self.launch.tag, self.job_id, history)

    async def _read_log(self) -> str:
        with contextlib.suppress(Refusal):
            return (await self._inspect()).log
        return ""

    async def _is_still_listed(self, job_id: str) -> bool:
        snapshot = self._watcher.snapshot
        seen = await snapshot.recent(0) if job_id else None
        return bool(seen and not snapshot.problem and job_id in seen.jobs and not seen.jobs[job_id].has_ended)

    async def _release(self, job_id: str) -> None:
        self.backend.orphans.abandon(self.launch.tag)
        if job_id and not await self._try_to_cancel(job_id):
            # The search for orphans would miss a job that PrivateData hides, or that has no tag.
            self._context.tasks.start(self._keep_cancelling(job_id))

    async def _keep_cancelling(self, job_id: str) -> None:
        while True:
            await self._clock.sleep(CANCEL_AGAIN_SECONDS)
            if not self._watcher.snapshot.problem and await self._try_to_cancel(job_id):
                return

    async def _try_to_cancel(self, job_id: str) -> bool:
        """False if it is worth another try."""
        try:
            await self._launcher.cancel(self.launch.user, job_id)
        except Refusal as problem:
            self._log.warning("Cannot cancel job %s of %s: %s", job_id, self.launch.user, problem.cause)
            return not isinstance(problem, NoAnswer)
        return True
