"""The hub's and the worker's side of the launcher."""

import asyncio
import base64
import json
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, ValidationError

from gpudesk.adapters import sudo
from gpudesk.adapters.slurm import command, launcher
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.course_jobs import Order, Progress
from gpudesk.adapters.slurm.job_request import JobRequest, Resources
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.run_request import Run
from gpudesk.adapters.slurm.run_states import Summary, Task
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.core.errors import Refusal
from gpudesk.core.job_reports import Report

LAUNCHER = str(Path(sys.executable).with_name("gpudesk-launcher"))
# The launcher ends itself before this.
TIMEOUT = launcher.SECONDS + 10
# These spread a whole class's starts over time. A launcher that takes longer is waiting, and no longer counts.
STARTING_AT_ONCE = 6
STARTING_SECONDS = 2
MAX_REPLY_BYTES = 4_000_000
UNREADABLE = "the launcher's reply cannot be read"

Words = Annotated[str, Field(max_length=10_000)]


class Submitted(NamedTuple):
    job_id: str
    home_is_full: bool


class Inspection(NamedTuple):
    jobs: list[Job]
    """Slurm's definite answer: if this is empty, the job is not in its queue."""
    history: list[Job]
    """Each run of the job that accounting knows, oldest first, with state and exit code only."""
    log: str
    name: str = ""
    """The job's, where the history was asked for."""


class Shown(NamedTuple):
    runs: list[Summary]
    reports: list[Report]
    run: Run | None = None
    tasks: Sequence[Task] = ()


def sudo_rule(accounts: str) -> str:
    return sudo.rule(accounts, "ALL, !root", LAUNCHER)


class _Reply(BaseModel):
    """Whatever any action answers. The launcher is its user's process, so nothing in it is taken on trust."""

    model_config = ConfigDict(allow_inf_nan=False)

    refused: tuple[Words, Words] | None = None
    unanswered: str | None = None
    job_id: Annotated[str, Field(pattern=r"^[0-9]{1,12}$")] = ""
    home_is_full: bool = False
    jobs: list[Job] | None = None
    history: list[Job] = []
    log: Words = ""
    name: Words = ""
    runs: list[Summary] = []
    run: Run | None = None
    tasks: list[Task] = []
    reports: list[Report] = []
    start: int = 0
    content: Base64Bytes = b""
    progress: list[Progress] = []


class LauncherClient:
    """Each call raises Refusal for a definite no, and its subclass NoAnswer when the outcome is unknown."""

    def __init__(self, slurm: Slurm, max_reply_bytes: int = MAX_REPLY_BYTES) -> None:
        self._slurm, self._max_reply_bytes = slurm, max_reply_bytes
        self._slots: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._starting = asyncio.Semaphore(STARTING_AT_ONCE)
        self._listings: dict[str, asyncio.Task[_Reply]] = {}

    async def submit(self, user: str, job: JobRequest) -> Submitted:
        reply = await self._call(user, action="submit", **job._asdict() | {"tag": str(job.tag)})
        if not reply.job_id:
            raise command.NoAnswer(UNREADABLE)
        return Submitted(reply.job_id, reply.home_is_full)

    async def check_folders(self, user: str, data: dict[str, str], shared: str) -> bool:
        """Whether the home folder is full."""
        return (await self._call(user, action="check_folders", data=data, shared=shared)).home_is_full

    async def start_run(self, user: str, tag: Tag, resources: Resources, run: Run, like: str = "") -> str:
        """Its folder counts from the user's home. It gets the environment of the run `like`."""
        request = {"tag": str(tag), "resources": resources, "run": run, "like": like}
        return (await self._call(user, action="start_run", **request)).job_id

    async def runs(self, user: str) -> Shown:
        """With the notebooks' reports."""
        reply = await self._shared(user, action="list_runs")
        return Shown(reply.runs, reply.reports)

    async def show_job(self, user: str, job_id: str, task: int | None, is_notebook: bool) -> Shown:
        reply = await self._shared(user, action="show_job", job_id=job_id, task=task, is_notebook=is_notebook)
        return Shown(reply.runs, reply.reports, reply.run, reply.tasks)

    async def read_log(
        self, user: str, job_id: str, task: int | None, start: int | None
    ) -> tuple[int, bytes]:
        """Where the piece starts, and the piece. Without a start, the last."""
        reply = await self._shared(user, action="read_log", job_id=job_id, task=task, start=start)
        return reply.start, reply.content

    async def _shared(self, user: str, **request: object) -> _Reply:
        """Pages that load at the same time share one launcher."""
        if (key := json.dumps([user, request])) not in self._listings:
            self._listings[key] = asyncio.create_task(self._call(user, **request))
            self._listings[key].add_done_callback(lambda _: self._listings.pop(key))
        return await asyncio.shield(self._listings[key])

    async def start_course_job(
        self, user: str, tag: Tag, resources: Resources, python: str, order: Order, files: Mapping[str, bytes]
    ) -> str:
        encoded = {name: base64.b64encode(content).decode() for name, content in files.items()}
        request = {
            "tag": str(tag),
            "resources": resources,
            "python": python,
            "order": order,
            "files": encoded,
        }
        return (await self._call(user, action="start_course_job", **request)).job_id

    async def follow_course_jobs(self, user: str, hub: str, launches: Sequence[str]) -> list[Progress]:
        """Their other ones are cancelled and tidied away."""
        return (await self._call(user, action="follow_course_jobs", hub=hub, launches=launches)).progress

    async def read_graded(self, user: str, tag: Tag) -> bytes:
        return (await self._call(user, action="read_graded", tag=str(tag))).content

    async def cancel_run(self, user: str, job_id: str) -> None:
        await self._call(user, action="cancel_run", job_id=job_id)

    async def cancel(self, user: str, job_id: str) -> None:
        await self._call(user, action="cancel", job_id=job_id)

    async def adjust(self, user: str, job_id: str, nice: int, minutes: int) -> None:
        await self._call(user, action="adjust", job_id=job_id, nice=nice, minutes=minutes)

    async def inspect(self, user: str, tag: Tag, job_id: str, history: bool = False) -> Inspection:
        reply = await self._call(user, action="inspect", tag=str(tag), job_id=job_id, history=history)
        if reply.jobs is None:
            raise command.NoAnswer(UNREADABLE)
        return Inspection(reply.jobs, reply.history, reply.log, reply.name)

    async def _call(self, user: str, **request: object) -> _Reply:
        try:
            reply = _Reply.model_validate_json(await self._launch(user, json.dumps(request)))
        except command.NoAnswer as failure:
            if not sudo.has_refused(failure.detail):
                raise
            raise Refusal(
                f"gpudesk may not act as {user} ({failure.detail}).",
                "Ask the administrator to check its sudo rule, and that this machine knows the account.",
            ) from None
        except ValidationError:
            raise command.NoAnswer(UNREADABLE) from None
        if reply.refused:
            raise Refusal(*reply.refused)
        if reply.unanswered is not None:
            raise command.NoAnswer(reply.unanswered)
        return reply

    async def _launch(self, user: str, request: str) -> str:
        """One at a time for each user, so that whatever holds theirs up holds up nobody else."""
        as_user = ["sudo", "--non-interactive", f"--user={user}", LAUNCHER]
        async with self._slots[user]:
            async with self._starting:
                running = asyncio.create_task(
                    self._slurm.run(*as_user, stdin=request, seconds=TIMEOUT, max_bytes=self._max_reply_bytes)
                )
                await asyncio.wait([running], timeout=STARTING_SECONDS)
            return await running
