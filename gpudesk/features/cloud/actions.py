"""The operator's choice between cost and waiting, and extensions that cost money."""

import contextlib
from collections.abc import AsyncIterator

from sqlalchemy import Connection

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.core.database import events
from gpudesk.core.durations import in_words
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.forms import Form, Title
from gpudesk.features.cloud import store
from gpudesk.features.cloud.budget import tail_seconds
from gpudesk.features.cloud.duties import Bursting
from gpudesk.features.cloud.settings import CloudSite
from gpudesk.features.cloud.wait_policy import FIXED_WAIT, PAUSE
from gpudesk.policy.time_extension import SHORTEST_MINUTES, START_ANEW
from gpudesk.runtime.worker import Action, Actor, Worker


class Point(Form):
    point: Title


async def choose(worker: Worker, actor: Actor, form: Point) -> str:
    if not (actor.is_admin and (burst := CloudSite.of(worker.site).burst)):
        raise NotAllowed("Only an admin may choose when jobs go to the cloud.", "Ask the administrator.")
    bursting = worker.state(Bursting)
    if form.point == PAUSE:
        text = "No more jobs go to the cloud. Those that run there go on."
    elif form.point == FIXED_WAIT:
        text = f"Jobs go to the cloud once they have waited for {in_words(burst.after_minutes * 60)}."
    elif point := bursting.policy.summary.points.get(form.point):
        text = f"The policy now aims at a mean wait of {in_words(point[1])}."
    else:
        raise Refusal("The policy has no such point. Its file may have changed.", "Pick one again.")

    def write(connection: Connection) -> None:
        store.choose(connection, form.point)
        events.record(connection, actor.name, "cloud", text)

    async with bursting.instances.budget_lock:
        await worker.db(write)
    return text


@contextlib.asynccontextmanager
async def paid_extension(worker: Worker, job: Job, minutes: int) -> AsyncIterator[int]:
    """As many of these minutes as the budget covers. All of them for a job on the premises."""
    if not ((burst := CloudSite.of(worker.site).burst) and job.node in burst.nodes):
        yield minutes
        return
    bursting = worker.state(Bursting)
    end = (job.end or 0) + tail_seconds(burst)

    def pay(connection: Connection) -> int:
        rental = store.open_rentals(connection).get(job.node)
        covered = int(bursting.instances.affordable_until(connection, rental) - end) // 60 if rental else 0
        if not rental or covered < min(minutes, SHORTEST_MINUTES):
            raise NotAllowed("This month's cloud budget has no room for more time.", START_ANEW)
        extra = min(minutes, covered)
        store.change_rental(connection, rental, paid_until=max(rental.paid_until, end + extra * 60))
        store.log_decision(connection, job.id, "extended", f"The budget covers {in_words(extra * 60)} more.")
        return extra

    async with bursting.instances.budget_lock:
        yield await worker.db(pay)


ACTIONS = {"choose-cloud-point": Action(choose)}
