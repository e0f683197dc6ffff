"""Follows one notebook's job, from its submission to its end. Only a definite answer from Slurm ends it."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.adapters.slurm.job_request import JobRequest, Resources, Startup
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.launcher_client import Inspection, LauncherClient
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.adapters.slurm.watcher import Watcher
from gpudesk.adapters.storage.images import Image
from gpudesk.core.errors import Refusal
from gpudesk_spawner import endings, farewell, life
from gpudesk_spawner.life import Ended, InSlurm, Life, Queued, Running, Starting, Submitting

SILENT_START_MINUTES = 5
HIDDEN_JOB_SECONDS = 20
UNSURE_SECONDS = 3
SUBMIT_ATTEMPTS = 3
CANCEL_AGAIN_SECONDS = 10


@dataclass(frozen=True)
class Launch:
    """What was asked for. A notebook taken over from batchspawner has no profile, uid or resources."""

    tag: Tag
    user: str
    uid: int | None = None
    profile: str | None = None
    resources: Resources | None = None
    home_is_full: bool = False
    image: Image | None = None
    data: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Cluster:
    watcher: Watcher
    as_user: LauncherClient
    log: logging.Logger
    shared: str = ""
    """The site's shared folder."""
    given_up: set[Tag] = field(default_factory=set)
    """Launches whose jobs are cancelled on sight."""
    cancelling: set[asyncio.Task[None]] = field(default_factory=set)


def new_tag(hub: str) -> Tag:
    return Tag(hub, "notebook", secrets.token_hex(8))


class Notebook:
    def __init__(
        self, cluster: Cluster, launch: Launch, state: Life, on_change: Callable[["Notebook", Life], None]
    ) -> None:
        self.launch = launch
        self.life = state
        self.job: Job | None = None
        self.submit_problem: NoAnswer | None = None
        self._cluster = cluster
        self._on_change = on_change
        self._changed = asyncio.Event()
        self._checking = asyncio.Lock()
        self._since = time.time()
        self._asked_owner_at = 0.0
        self._submission: asyncio.Task[None] | None = None
        self._announcing: asyncio.Task[None] | None = None

    @property
    def job_id(self) -> str:
        return self.life.job_id if isinstance(self.life, InSlurm) else ""

    @property
    def has_ended(self) -> bool:
        return isinstance(self.life, Ended)

    def save(self) -> dict[str, Any]:
        launch = self.launch
        return {
            "tag": launch.tag._asdict(),
            "uid": launch.uid,
            "profile": launch.profile,
            "resources": launch.resources and launch.resources._asdict(),
            "home_is_full": launch.home_is_full,
            "image": launch.image and launch.image._asdict(),
            **({"data": launch.data} if launch.data else {}),
            "life": life.save(self.life),
        }

    @staticmethod
    def read_saved(user: str, saved: dict[str, Any]) -> tuple[Launch, Life]:
        resources = saved["resources"] and Resources(**saved["resources"])
        launch = Launch(
            Tag(**saved["tag"]),
            user,
            saved["uid"],
            saved["profile"],
            resources,
            saved["home_is_full"],
            saved["image"] and Image(**saved["image"]),
            saved.get("data", {}),
        )
        return launch, life.load(saved["life"])

    async def changed(self) -> None:
        await self._changed.wait()

    def move_to(self, state: Life) -> None:
        if isinstance(self.life, Ended):
            return
        before, self.life, self._since = self.life, state, time.time()
        self._cluster.log.info(
            "Notebook %s of %s: %s", self.launch.tag.launch, self.launch.user, _summary(state)
        )
        self._on_change(self, before)
        self._changed.set()
        self._changed = asyncio.Event()

    def submit(self, startup: Startup, may_exist: bool) -> None:
        """In a task of its own, which neither a cancelled spawn nor a closed page interrupts."""
        self._submission = asyncio.create_task(self._submit(startup, may_exist))

    async def _submit(self, startup: Startup, may_exist: bool) -> None:
        assert self.launch.resources
        failures = 0
        try:
            while isinstance(self.life, Submitting):
                try:
                    if may_exist:
                        await self._adopt_or_retag()
                    if isinstance(self.life, Submitting):
                        may_exist = True
                        tag, data, shared = self.launch.tag, self.launch.data, self._cluster.shared
                        await self._call_sbatch(JobRequest(tag, self.launch.resources, startup, data, shared))
                except NoAnswer as problem:
                    if not self.submit_problem:
                        self._cluster.log.warning("Submitting for %s: %s", self.launch.user, problem.cause)
                    self.submit_problem = problem
                    # Waiting helps while Slurm is down, but not when it answers everyone else.
                    failures = 0 if self._cluster.watcher.snapshot.problem else failures + 1
                    if failures == SUBMIT_ATTEMPTS and isinstance(self.life, Submitting):
                        cause = f"sbatch keeps failing ({problem.detail})."
                        raise Refusal(cause, "Show this to the administrator.") from None
        except Refusal as refusal:
            self._cluster.given_up.add(self.launch.tag)
            self.move_to(endings.refused(refusal))
        await self.check_now(0.5)

    async def _call_sbatch(self, request: JobRequest) -> None:
        submitted = await self._cluster.as_user.submit(self.launch.user, request)
        self.launch = replace(self.launch, home_is_full=submitted.home_is_full)
        if isinstance(self.life, Submitting):
            self.move_to(Queued(submitted.job_id))
        elif isinstance(self.life, Ended):
            await self._cancel(submitted.job_id)

    async def _adopt_or_retag(self) -> None:
        """Find the job of an sbatch that gave no answer. If it turns up later all the same, it is cancelled."""
        snapshot = self._cluster.watcher.snapshot
        for _ in range(2):
            await asyncio.sleep(UNSURE_SECONDS)
            await snapshot.recent(UNSURE_SECONDS)
            if snapshot.problem:
                raise NoAnswer(snapshot.problem.detail)
            found = (await self._inspect()).jobs
            if not isinstance(self.life, Submitting):
                return
            if found:
                self.move_to(Queued(found[0].id))
                return
        self._cluster.given_up.add(self.launch.tag)
        self.launch = replace(self.launch, tag=new_tag(self.launch.tag.hub))
        self.move_to(Submitting())

    async def check_now(self, max_age: float = 0) -> bool:
        """Ask Slurm afresh. False if it gave no answer."""
        snapshot = self._cluster.watcher.snapshot
        await snapshot.recent(min(max_age, time.time() - self._since))
        return not snapshot.problem and await self.check(insist=True)

    async def check(self, insist: bool = False) -> bool:
        """Catch up with the latest snapshot. False if nothing could be learned."""
        async with self._checking:
            snapshot = self._cluster.watcher.snapshot.value
            if snapshot is None or isinstance(self.life, Ended):
                return False
            if isinstance(self.life, Submitting):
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
                self._cluster.log.warning(
                    "Cannot check job %s of %s: %s", self.job_id, self.launch.user, problem.cause
                )
                return False
            return True

    async def _ask_owner(self, insist: bool, snapshot_time: float) -> bool:
        """A job that a snapshot lacks may be too new for it, or hidden from the hub by PrivateData."""
        due = snapshot_time > self._since and time.time() - self._asked_owner_at > HIDDEN_JOB_SECONDS
        if not (insist or (due and self.job_id)):
            return False
        self._asked_owner_at = time.time()
        known = self.job_id
        if jobs := [job for job in (await self._inspect()).jobs if known in ("", job.id)]:
            await self._observe(jobs[0])
        elif known:
            found = await self._inspect(history=True)
            self._end_with(found.history[-1] if found.history else None, found)
        return bool(jobs or known)

    async def _observe(self, job: Job) -> None:
        self.job = job
        if isinstance(self.life, Submitting):
            self.move_to(Queued(job.id))
        if job.has_ended:
            await self._explain_end(job)
        if isinstance(self.life, InSlurm) and job.restarts > self.life.restarts:
            await self._follow_requeue(job)
        if isinstance(self.life, Queued) and job.state == "RUNNING":
            self.move_to(Starting(job.id, job.restarts, job.node))
        elif isinstance(self.life, Starting) and job.state != "RUNNING":
            self._since = time.time()
        elif (
            isinstance(self.life, Starting)
            and self._cluster.watcher.answering_for(self._since) > SILENT_START_MINUTES * 60
        ):
            await self.end(endings.silent_start(SILENT_START_MINUTES, job.node, await self._log()))

    async def _follow_requeue(self, job: Job) -> None:
        """A preempted notebook keeps its turn. One whose node failed would restart unattended, maybe days later."""
        if isinstance(self.life, Starting | Running):
            snapshot = self._cluster.watcher.snapshot.value
            node = snapshot and snapshot.nodes.get(self.life.node)
            states = [run.state for run in (await self._inspect(history=True)).history]
            if "NODE_FAIL" in states[job.restarts - 1 :] or (node and node.is_down):
                await self.end(endings.ending(job._replace(state="NODE_FAIL"), True, ""))
        self.move_to(Queued(job.id, job.restarts))

    async def _explain_end(self, job: Job) -> None:
        found = Inspection([], [], "")
        if job.state in ("FAILED", "COMPLETED", "OUT_OF_MEMORY"):
            with contextlib.suppress(Refusal):
                found = await self._inspect(history=True)
        self._end_with(job, found)

    def _end_with(self, job: Job | None, found: Inspection) -> None:
        self.move_to(endings.ending(job, isinstance(self.life, Running), found.log, found.name))

    async def _inspect(self, history: bool = False) -> Inspection:
        return await self._cluster.as_user.inspect(self.launch.user, self.launch.tag, self.job_id, history)

    async def _log(self) -> str:
        with contextlib.suppress(Refusal):
            return (await self._inspect()).log
        return ""

    async def announce_end(self, ending: Ended) -> None:
        """Returns once a running notebook has told its user and saved. A second call only waits for the first."""
        if isinstance(self.life, Running) and ending.kind in farewell.ANNOUNCED:
            self._announcing = self._announcing or asyncio.create_task(
                farewell.tell(self.life, ending, self._cluster.log)
            )
            await asyncio.shield(self._announcing)

    async def end(self, ending: Ended) -> None:
        """End the notebook and cancel its job."""
        await self.announce_end(ending)
        job_id = self.job_id
        self._cluster.given_up.add(self.launch.tag)
        self.move_to(ending)
        if job_id:
            await self._cancel(job_id)

    async def _cancel(self, job_id: str) -> None:
        if not await self._try_to_cancel(job_id):
            # The search for orphans would miss a job that PrivateData hides, or that has no tag.
            task = asyncio.create_task(self._keep_cancelling(job_id))
            self._cluster.cancelling.add(task)
            task.add_done_callback(self._cluster.cancelling.discard)

    async def _keep_cancelling(self, job_id: str) -> None:
        while True:
            await asyncio.sleep(CANCEL_AGAIN_SECONDS)
            if not self._cluster.watcher.snapshot.problem and await self._try_to_cancel(job_id):
                return

    async def _try_to_cancel(self, job_id: str) -> bool:
        """False if it is worth another try."""
        try:
            await self._cluster.as_user.cancel(self.launch.user, job_id)
        except Refusal as problem:
            self._cluster.log.warning(
                "Cannot cancel job %s of %s: %s", job_id, self.launch.user, problem.cause
            )
            return not isinstance(problem, NoAnswer)
        return True


def _summary(state: Life) -> str:
    if isinstance(state, Ended):
        return f"ended ({state.kind}). {state.cause}"
    return f"{life.name_of(state)}, job {state.job_id}" if isinstance(state, InSlurm) else "submitting"
