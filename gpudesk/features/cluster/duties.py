"""Tells the admins when a node fails, and keeps a GPU free on each node where the rules ask for it."""

from functools import partial

from sqlalchemy import Connection

from gpudesk.adapters.slurm import control
from gpudesk.adapters.slurm.node_details import node_details
from gpudesk.core.database import events, marks
from gpudesk.core.periodic import Duty
from gpudesk.features.cluster.overview import FAILED
from gpudesk.policy import node_limits
from gpudesk.policy.jobs_over_limit import full_nodes
from gpudesk.runtime.worker import Worker

FAILURES_SECONDS = 30
LAST_GPU_SECONDS = 5


async def tell_of_failures(worker: Worker) -> None:
    """Once for each node and reason, also over a restart."""
    if (await worker.snapshot(FAILURES_SECONDS)).hides_nodes:
        return
    down = {
        name: each.reason
        for name, each in (await node_details(worker.slurm)).items()
        if each.node.states & FAILED
    }
    known = await worker.db(marks.read, "nodes down") or {}
    if down == known:
        return
    admins = await worker.people.groups_of_members(worker.site.admin_groups)

    def write(connection: Connection) -> None:
        for name, reason in sorted(down.items() - known.items()):
            text = f"The node {name} is down. Slurm's reason: {reason or 'none given'}"
            events.record(connection, events.GPUDESK, "node down", text, tell=admins)
        for name in sorted(known.keys() - down.keys()):
            events.record(connection, events.GPUDESK, "node back", f"The node {name} is no longer down.")
        marks.write(connection, "nodes down", down)

    await worker.db(write)


async def free_last_gpus(worker: Worker) -> None:
    if not any(node_limits.watched_nodes(worker.site, partition) for partition in worker.site.partitions):
        return
    for job, behind in full_nodes(worker.site, (await worker.snapshot()).jobs.values()):
        was_requeued = await control.requeue_behind(worker.slurm, job.id, behind.id)
        owner = await worker.unix_accounts.name_of(job.uid)
        fate = f"It is back in the queue until job {behind.id} ends." if was_requeued else "It was ended."
        text = f"With job {job.id} of {owner}, one person or project held all GPUs of {job.node}. {fate}"
        await worker.db(events.record, events.GPUDESK, "reclaim", text, warn=owner)


def duties(worker: Worker) -> list[Duty]:
    return [
        Duty("look for failed nodes", partial(tell_of_failures, worker), FAILURES_SECONDS),
        Duty("watch the nodes", partial(free_last_gpus, worker), LAST_GPU_SECONDS),
    ]
