"""Brings Slurm to the jobs that courses want, and takes their results. Any step can be cut short and run again."""

import asyncio
import contextlib
import json
import secrets
import sys
from collections import defaultdict
from typing import Any

from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.adapters.slurm.course_jobs import Progress
from gpudesk.adapters.slurm.jobs import FINAL_STATES, WAITING_STATES
from gpudesk.adapters.slurm.launcher_client import LauncherClient
from gpudesk.adapters.slurm.pending_reasons import explain
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.core.errors import Refusal
from gpudesk.core.periodic import Backoff
from gpudesk.features.courses import environment, kept_files
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.assignments import grading
from gpudesk.features.courses.jobs import store
from gpudesk.features.courses.jobs.plans import Plan
from gpudesk.features.courses.jobs.store import CourseJob
from gpudesk.policy.runs import jobs_at_once
from gpudesk.runtime.worker import Worker

SECONDS = 2
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 4, 60
MAX_REPLY_BYTES = 25_000_000
ENDINGS = {
    "TIMEOUT": "It ran out of time.",
    "OUT_OF_MEMORY": "It ran out of memory.",
    "CANCELLED": "It was cancelled.",
}


class Runner:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._launcher = worker, LauncherClient(worker.slurm, MAX_REPLY_BYTES)
        self._to_tidy: set[str] = set()
        """Those whose home may have the folder of a job that is over."""
        self._retries: dict[object, Backoff] = defaultdict(
            lambda: Backoff(worker.clock, FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)
        )

    async def step(self) -> None:
        started = [job for job in await self._worker.db(store.unfinished) if job.state == "started"]
        users = self._to_tidy | {job.user for job in started}
        await asyncio.gather(*(self._follow(user, [j for j in started if j.user == user]) for user in users))
        jobs = await self._worker.db(store.unfinished)
        building = {job.course for job in jobs if job.assignment is None}
        for key in dict.fromkeys((job.course, job.assignment) for job in jobs if job.state == "wanted"):
            # Grading is to have the packages that are being installed.
            if not (self._retries[key].is_waiting or (key[1] and key[0] in building)):
                await self._start_some([job for job in jobs if (job.course, job.assignment) == key])

    async def _follow(self, user: str, jobs: list[CourseJob]) -> None:
        if self._retries[user].is_waiting:
            return
        try:
            found = await self._launcher.follow_course_jobs(
                user, self._worker.site.id, [job.launch for job in jobs]
            )
            (self._to_tidy.add if jobs else self._to_tidy.discard)(user)
            for job, progress in zip(jobs, found, strict=True):
                await self._take(job, progress)
        except Refusal as refusal:
            self._retries[user].note(has_failed=True)
            await self._note(jobs, str(refusal))
        else:
            self._retries[user].note(has_failed=False)

    async def _take(self, job: CourseJob, progress: Progress) -> None:
        worker, result = self._worker, _result_in(progress)
        if result is None and progress.state and progress.state not in FINAL_STATES:
            note = explain(progress.reason).words if progress.state in WAITING_STATES else ""
            if (progress.job_id, note, progress.log) != (job.job_id, job.note, job.log):
                await worker.db(store.change, job, job_id=progress.job_id, note=note, log=progress.log)
        elif result is None and not (job.job_id or progress.job_id or progress.log):
            await worker.db(store.change, job, state="wanted", launch="")  # Slurm has never heard of it.
        elif result is None or "problem" in result:
            why = (
                str(result["problem"])
                if result
                else ENDINGS.get(progress.state, "It ended without a result.")
            )
            await worker.db(store.change, job, state="failed", note=why[:1000], log=progress.log)
        elif job.assignment:
            notebooks = await self._launcher.read_graded(job.user, self._tag(job.launch))
            await grading.finish(worker, job, result, notebooks, progress.log)
        else:
            await worker.db(environment.finish, job, progress.log)

    async def _start_some(self, jobs: list[CourseJob]) -> None:
        """Of one assignment, or of one course's environment."""
        worker, key = self._worker, (jobs[0].course, jobs[0].assignment)
        wanted = [job for job in jobs if job.state == "wanted"]
        course = await worker.db(courses.get, key[0])
        if not course or course.applied != course.version:
            return
        try:
            for under_way, job in enumerate(wanted, len(jobs) - len(wanted)):
                plan = await (grading.plan if job.assignment else environment.plan)(worker, job)
                if under_way >= jobs_at_once(worker.site, plan.choice):
                    await self._note(wanted, "")
                    break
                await self._start(job, course.owner, plan)
        except Refusal as refusal:
            self._retries[key].note(has_failed=True)
            await self._note(wanted, str(refusal))
        else:
            self._retries[key].note(has_failed=False)

    async def _start(self, job: CourseJob, user: str, plan: Plan) -> None:
        worker, launch = self._worker, secrets.token_hex(8)
        try:
            files = {
                name: await asyncio.to_thread(kept_files.read, worker.site, checksum)
                for name, checksum in plan.files.items()
            }
        except Refusal as lost:
            await worker.db(store.change, job, state="failed", note=str(lost))
            return
        # On record first, so that a job whose sbatch gives no answer is found again by its tag.
        values = {"state": "started", "user": user, "launch": launch, "note": ""}
        if not await worker.db(store.change, job, **values):
            return
        job, python = (
            job._replace(state="started", launch=launch),
            worker.site.notebook.python or sys.executable,
        )
        self._to_tidy.add(user)
        try:
            resources, tag = plan.choice.resources, self._tag(launch)
            job_id = await self._launcher.start_course_job(user, tag, resources, python, plan.order, files)
        except Refusal as refusal:
            if not isinstance(refusal, NoAnswer):
                await worker.db(store.change, job, state="wanted", launch="")
            raise
        await worker.db(store.change, job, job_id=job_id)

    async def _note(self, jobs: list[CourseJob], note: str) -> None:
        if others := [job for job in jobs if job.note != note]:
            await self._worker.db(lambda db: [store.change(db, job, note=note) for job in others])

    def _tag(self, launch: str) -> Tag:
        return Tag(self._worker.site.id, "course", launch)


def _result_in(progress: Progress) -> dict[str, Any] | None:
    with contextlib.suppress(TypeError, ValueError, RecursionError):
        return dict(json.loads(progress.result))
    return None
