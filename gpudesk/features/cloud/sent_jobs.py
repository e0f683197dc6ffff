"""Follows the jobs that were sent to the cloud, and returns those whose node did not start."""

import contextlib

from gpudesk.adapters.slurm import cloud as slurm
from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.snapshot import Snapshot, start_order
from gpudesk.features.cloud import store
from gpudesk.features.cloud.admission import homes_of
from gpudesk.features.cloud.settings import Burst
from gpudesk.features.cloud.store import Case
from gpudesk.runtime.worker import Worker

# Slurm's backfill may need a pass or two, and a node that is powering down a little longer.
NODE_WAIT_SECONDS = 300
BOOT_FAILED = "Its cloud node did not start. It is back in its place, and waits for a GPU on the premises."
REQUEUED = "It was stopped in the cloud, and waits for a GPU on the premises."
NOT_PLACED = "Slurm gave it no cloud node, so it waits for a GPU on the premises."


async def follow(worker: Worker, burst: Burst, snapshot: Snapshot) -> dict[str, Case]:
    before, after = await worker.db(store.cases), {}
    for job_id, case in before.items():
        job = snapshot.jobs.get(job_id)
        if not job or job.has_ended:
            continue
        if case.is_admitted:
            after[job_id] = await _follow(worker, burst, snapshot, job, case)
        elif job.is_waiting:
            after[job_id] = case
    await worker.db(store.save_cases, before, after)
    return after


async def _follow(worker: Worker, burst: Burst, snapshot: Snapshot, job: Job, case: Case) -> Case:
    if job.state == "COMPLETING":
        return case
    if job.is_waiting and job.restarts > case.restarts:
        if case.state == "runs":
            return case._replace(state="returned", reason=REQUEUED)
        # The job may start or end at this very moment, and then needs no place.
        with contextlib.suppress(NoAnswer):
            await _return_to_place(worker, snapshot, job, homes_of(burst, job)[0])
        return case._replace(state="returned", reason=BOOT_FAILED)
    if job.is_waiting:
        is_stuck = worker.clock.time() > (case.sent_at or 0) + NODE_WAIT_SECONDS
        return case._replace(state="returned", reason=NOT_PLACED) if is_stuck else case
    if not (cloud := burst.nodes.get(job.node)):
        return case._replace(state="stays", reason="A GPU on the premises came free first.", promise=0)
    if job.state == "CONFIGURING":
        return case._replace(state="boots", reason=f"The cloud node {job.node} is starting for it.")
    return case._replace(state="runs", reason=f"It runs in the cloud, on {cloud.title}.")


async def _return_to_place(worker: Worker, snapshot: Snapshot, job: Job, home: str) -> None:
    """Of equal priorities Slurm starts the one submitted first, and a requeue counts as a new submission."""
    await slurm.set_partitions(worker.slurm, job.id, home)
    await slurm.end_requeue_delay(worker.slurm, job.id)
    demands = await slurm.demands(worker.slurm, [home])
    line = [one for one in snapshot.jobs.values() if one.id in demands and one.priority]
    up_to_it = [one for one in line if start_order(one) <= start_order(job)]
    if up_to_it != line:
        await slurm.move_up(worker.slurm, {one.id: demands[one.id].nice for one in up_to_it})
