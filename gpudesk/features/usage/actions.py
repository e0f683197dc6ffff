"""What pages, commands and the portal ask of the usage records."""

from datetime import date

from pydantic import FiniteFloat, NonNegativeInt

from gpudesk.core.database import events, outside_use
from gpudesk.core.errors import NotAllowed
from gpudesk.core.forms import Form, Line
from gpudesk.features.usage import store
from gpudesk.features.usage.duties import UsageReader
from gpudesk.runtime.worker import Action, Actor, Worker
from gpudesk.runtime.worker_client import Answer


class FirstDay(Form):
    day: date


class Span(Form):
    start: FiniteFloat
    end: FiniteFloat
    user: Line | None


class Samples(Form):
    day: date
    counts: list[tuple[Line, Line, NonNegativeInt, NonNegativeInt]]
    """User, job, samples, and the busy ones among them."""


async def update(worker: Worker, actor: Actor, form: Form) -> str:
    worker.state(UsageReader).is_wanted.set()
    return "The worker is reading Slurm's accounting."


async def read_again(worker: Worker, actor: Actor, form: FirstDay) -> str:
    if not actor.is_admin:
        raise NotAllowed("Only an admin may have the usage read again.", "Ask the administrator.")
    text = f"The usage since {form.day} is read again from Slurm's accounting."
    await worker.db(events.record, actor.name, "usage read again", text)
    reader = worker.state(UsageReader)
    reader.to_read_again.append(form.day)
    reader.is_wanted.set()
    return text


async def use_outside_slurm(worker: Worker, actor: Actor, form: Span) -> Answer:
    """For `gpudesk usage` in the hands of someone who cannot open the database."""
    if not actor.is_admin and form.user != actor.name:
        raise NotAllowed("You may see only your own use here.", "Your courses are on the Usage page.")
    return Answer(200, "", await worker.db(outside_use.between, form.start, form.end, form.user))


async def add_samples(worker: Worker, actor: Actor, form: Samples) -> str:
    counts = {(user, job_id): (samples, busy) for user, job_id, samples, busy in form.counts}
    await worker.db(store.add_samples, form.day, counts)
    return ""


ACTIONS = {
    "outside-use": Action(use_outside_slurm, asked_by="commands", writes=False),
    "update-usage": Action(update),
    "reread-usage": Action(read_again),
    "add-samples": Action(add_samples, asked_by="services"),
}
