"""The operator's choice between cost and waiting."""

from sqlalchemy import Connection

from gpudesk.core.database import events
from gpudesk.core.durations import in_words
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.forms import Form, Title
from gpudesk.features.cloud import store
from gpudesk.features.cloud.bursting import Bursting
from gpudesk.features.cloud.settings import CloudSite
from gpudesk.features.cloud.waiting_rule import FIXED_WAIT, PAUSE
from gpudesk.runtime.worker import Action, Actor, Worker


class Point(Form):
    point: Title


async def choose(worker: Worker, actor: Actor, form: Point) -> str:
    if not (actor.is_admin and CloudSite.of(worker.site).burst):
        raise NotAllowed("Only an admin may choose when jobs go to the cloud.", "Ask the administrator.")
    bursting = worker.state(Bursting)
    if form.point == PAUSE:
        text = "No more jobs go to the cloud. Those that run there go on."
    elif form.point == FIXED_WAIT:
        text = (
            f"Jobs go to the cloud once they have waited for {in_words(bursting.burst.after_minutes * 60)}."
        )
    elif point := bursting.rule.front.points.get(form.point):
        text = f"The policy now aims at a mean wait of {in_words(point[1])}."
    else:
        raise Refusal("The policy has no such point. Its file may have changed.", "Pick one again.")

    def write(connection: Connection) -> None:
        store.choose(connection, form.point)
        events.record(connection, actor.name, "cloud", text)

    async with bursting.lock:
        await worker.db(write)
    return text


ACTIONS = {"choose-cloud-point": Action(choose)}
