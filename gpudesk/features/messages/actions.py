"""Notes which of their messages someone has seen."""

from gpudesk.core.database import events
from gpudesk.core.forms import Form, Id
from gpudesk.runtime.worker import Action, Actor, Worker


class Seen(Form):
    up_to: Id


async def mark_read(worker: Worker, actor: Actor, form: Seen) -> str:
    await worker.db(events.mark_read, actor.name, form.up_to)
    return ""


ACTIONS = {"mark-read": Action(mark_read, needs_groups=False)}
