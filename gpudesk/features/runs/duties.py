"""Tells those who asked for it that their run has ended."""

from collections import defaultdict
from functools import partial

from pydantic import BaseModel, TypeAdapter
from sqlalchemy import Connection

from gpudesk.adapters.slurm.job_request import WARNING_SECONDS
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.run_states import in_words
from gpudesk.adapters.slurm.tag import SWEEP_MAIL
from gpudesk.core.database import events, marks
from gpudesk.core.periodic import Duty
from gpudesk.runtime.worker import Worker

SECONDS = 30
MARK = "runs to mail"


class Watched(BaseModel):
    """Remembered for as long as Slurm lists it, so that a restart loses no message and repeats none."""

    uid: int
    job_id: str
    is_sweep: bool
    is_told: bool = False


WATCHED = TypeAdapter(dict[str, Watched])


async def tell_of_ends(worker: Worker) -> None:
    listed = defaultdict[str, list[Job]](list)
    for job in await worker.reader.jobs():
        if job.mail and job.tag and job.tag[:2] == (worker.site.id, "run") and job.id.isdigit():
            listed[f"{job.uid}:{job.tag.launch}"].append(job)
    before = await worker.db(marks.read, MARK) or {}
    watched, messages = WATCHED.validate_python(before), []
    for key, jobs in listed.items():
        first = min(jobs, key=lambda job: int(job.id))
        watched.setdefault(key, Watched(uid=first.uid, job_id=first.id, is_sweep=first.mail == SWEEP_MAIL))
    for key, run in watched.items():
        if not run.is_told and all(job.has_ended for job in listed.get(key, ())):
            run.is_told = True
            for user in (await worker.unix_accounts.names_of([run.uid])).values():
                messages.append((user, _text(user, run, listed.get(key, []))))
    after = WATCHED.dump_python({key: run for key, run in watched.items() if key in listed})
    if after != before or messages:
        await worker.db(_save, after, messages)


def _text(user: str, run: Watched, jobs: list[Job]) -> str:
    """Without the command: admins read this in the audit trail."""
    if run.is_sweep:
        return f"Sweep {run.job_id} of {user} has ended. The hub's page Runs has each task's result."
    how = f": {_ending(jobs[0])}" if jobs else ""
    return f"Run {run.job_id} of {user} has ended{how}. The hub's page Runs has its output and its report."


def _ending(job: Job) -> str:
    left = job.start + job.minutes * 60 - job.end if job.start and job.end and job.minutes else None
    is_warned = job.state == "FAILED" and left is not None and left < WARNING_SECONDS + 60
    return in_words(job) + ", near its time limit" * is_warned


def _save(connection: Connection, watched: object, messages: list[tuple[str, str]]) -> None:
    marks.write(connection, MARK, watched)
    for user, text in messages:
        events.record(connection, events.GPUDESK, "A run has ended", text, [user])


def duties(worker: Worker) -> list[Duty]:
    return [Duty("tell of runs that have ended", partial(tell_of_ends, worker), SECONDS)]
