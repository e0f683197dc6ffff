"""Follows the jobs that were sent to the cloud, and returns those whose node did not start."""

import contextlib

from gpudesk.adapters.slurm import cloud as slurm
from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.snapshot import Snapshot, start_order
from gpudesk.features.cloud import store
from gpudesk.features.cloud.admission import local_partitions
from gpudesk.features.cloud.settings import Burst
from gpudesk.features.cloud.store import Candidate
from gpudesk.runtime.worker import Worker

# Slurm's backfill may need a pass or two, and a node that is powering down a little longer.
NODE_WAIT_SECONDS = 300
BOOT_FAILED = "Its cloud node did not start. It is back in its place, and waits for a GPU on the premises."
REQUEUED = "It was stopped in the cloud, and waits for a GPU on the premises."
NOT_PLACED = "Slurm gave it no cloud node, so it waits for a GPU on the premises."


async def follow(worker: Worker, burst: Burst, snapshot: Snapshot) -> list[str]:
    """Returns the ids of those that are still admitted."""
    before, after = await worker.db(store.candidates), {}
    for job_id, candidate in before.items():
        job = snapshot.jobs.get(job_id)
        if not job or job.has_ended:
            continue
        if candidate.is_admitted:
            after[job_id] = await _follow(worker, burst, snapshot, job, candidate)
        elif job.is_waiting:
            after[job_id] = candidate
    await worker.db(store.save_candidates, before, after)
    return [job_id for job_id, candidate in after.items() if candidate.is_admitted]


async def _follow(
    worker: Worker, burst: Burst, snapshot: Snapshot, job: Job, candidate: Candidate
) -> Candidate:
    if job.state == "COMPLETING":
        return candidate
    if job.is_waiting and job.restarts > candidate.restarts:
        if candidate.state == "runs":
            return candidate._replace(state="returned", reason=REQUEUED)
        # The job may start or end at this very moment, and then needs no place.
        with contextlib.suppress(NoAnswer):
            await _return_to_place(worker, snapshot, job, local_partitions(burst, job)[0])
        return candidate._replace(state="returned", reason=BOOT_FAILED)
    if job.is_waiting:
        is_stuck = worker.clock.time() > (candidate.sent_at or 0) + NODE_WAIT_SECONDS
        return candidate._replace(state="returned", reason=NOT_PLACED) if is_stuck else candidate
    if not (cloud := burst.nodes.get(job.node)):
        return candidate._replace(state="stays", reason="A GPU on the premises came free first.", promise=0)
    if job.state == "CONFIGURING":
        return candidate._replace(state="boots", reason=f"The cloud node {job.node} is starting for it.")
    return candidate._replace(state="runs", reason=f"It runs in the cloud, on {cloud.title}.")


async def _return_to_place(worker: Worker, snapshot: Snapshot, job: Job, partition: str) -> None:
    """Of equal priorities Slurm starts the one submitted first, and a requeue counts as a new submission."""
    await slurm.set_partitions(worker.slurm, job.id, partition)
    await slurm.end_requeue_delay(worker.slurm, job.id)
    demands = await slurm.demands(worker.slurm, [partition])
    queue = [one for one in snapshot.jobs.values() if one.id in demands and one.priority]
    up_to_it = [one for one in queue if start_order(one) <= start_order(job)]
    if up_to_it != queue:
        await slurm.move_up(worker.slurm, {one.id: demands[one.id].nice for one in up_to_it})
