"""Tells someone who was away that their notebook has ended, and what became of its variables and outputs."""

from collections import deque
from typing import Literal

from pydantic import Field

from gpudesk.adapters.slurm import notebook_jobs
from gpudesk.core.database import events
from gpudesk.core.forms import Form
from gpudesk.policy.time_extension import not_yours
from gpudesk.runtime.worker import Actor, Worker

WHY = {
    "idle": "was idle, and has given its GPU back",
    "time-limit": "has reached its time limit",
    "preempted": "had to make way for a more important job",
}


class EndReport(Form):
    """Numbers of notebook files, and none of their names: admins read this in the audit trail."""

    job_id: str
    why: Literal["idle", "time-limit", "preempted"]
    whole: int = Field(default=0, ge=0, le=1000)
    partly: int = Field(default=0, ge=0, le=1000)
    lost: int = Field(default=0, ge=0, le=1000)
    moved: int = Field(default=0, ge=0, le=1000)
    unsaved: int = Field(default=0, ge=0, le=1000)


def _told(_: Worker) -> deque[tuple[str, str]]:
    return deque(maxlen=10_000)


async def report_end(worker: Worker, actor: Actor, form: EndReport) -> str:
    if form.job_id not in (await worker.db(notebook_jobs.read)).values():
        raise not_yours(form.job_id)
    if (actor.name, form.job_id) not in (told := worker.state(_told)):
        told.append((actor.name, form.job_id))
        log = f"~/.gpudesk/logs/{form.job_id}.log"
        outcomes = (
            ("The variables", form.whole, "are kept, and come back at the next cell."),
            ("The variables", form.partly, "are kept in part. The next cell names what is missing."),
            ("The variables", form.lost, f"could not be kept. {log} says why."),
            ("Some outputs", form.moved, f"had to go into another file. {log} names it."),
            ("The latest outputs", form.unsaved, "could not be saved. See whether your home folder is full."),
        )
        text = f"The notebook of {actor.name} in job {form.job_id} {WHY[form.why]}." + "".join(
            f" {what} of {count} file{'s' * (count > 1)} {words}" for what, count, words in outcomes if count
        )
        await worker.db(events.record, events.GPUDESK, "A notebook has ended", text, [actor.name])
    return "The message is on its way."
