"""Opens the cloud to the waiting jobs that may go, and closes it to the others."""

from collections.abc import Collection, Mapping

from gpudesk.adapters.slurm import cloud as slurm
from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import Node
from gpudesk.adapters.slurm.snapshot import Snapshot, start_order
from gpudesk.features.cloud import store
from gpudesk.features.cloud.admission import Admission, cloud_partitions, free_gpus, local_partitions
from gpudesk.features.cloud.settings import Burst, CloudSite
from gpudesk.features.cloud.store import Candidate
from gpudesk.features.cloud.wait_policy import WaitPolicy
from gpudesk.runtime.worker import Worker


async def admit(
    worker: Worker, burst: Burst, policy: WaitPolicy, snapshot: Snapshot, nodes: Mapping[str, Node]
) -> None:
    before = await worker.db(store.candidates)
    if not (waiting := _to_decide(burst, snapshot, before)):
        return
    consenting = {name for job in waiting if job.consent for name in job.partitions}
    demands = await slurm.demands(worker.slurm, consenting) if consenting else {}
    # One that Slurm has started since the snapshot is left to the next round.
    waiting = [job for job in waiting if job.id in demands or not job.consent or job.state != "PENDING"]
    budget = await worker.db(store.budget_status, CloudSite.of(worker.site))
    to_decide_anew = sum(before[job.id].promise for job in waiting if job.id in before)
    admission = Admission(
        burst,
        policy,
        await worker.db(store.choice),
        snapshot,
        await _data_sets_on_premises(worker),
        free_gpus(burst, nodes),
        budget._replace(promised=budget.promised - to_decide_anew),
        worker.clock.time(),
    )
    after, to_open = dict(before), []
    for job in waiting:
        candidate = before.get(job.id) or Candidate(job.id, await worker.unix_accounts.name_of(job.uid))
        after[job.id], partition = admission.decide(job, demands.get(job.id), candidate)
        if partition and cloud_partitions(burst, job) != [partition]:
            to_open.append((job, partition))
        elif not partition and cloud_partitions(burst, job):
            try:
                await slurm.set_partitions(worker.slurm, job.id, *local_partitions(burst, job))
            except NoAnswer:
                after[job.id] = candidate
    # The records never promise less than Slurm may use: the cloud is closed before they change, and opened after.
    await worker.db(store.save_candidates, before, after)
    for job, partition in to_open:
        try:
            await slurm.set_partitions(worker.slurm, job.id, *local_partitions(burst, job), partition)
        except NoAnswer as failure:
            reason = f"Slurm would not send it to the cloud ({failure.detail})."
            refused = after[job.id]._replace(state="returned", reason=reason)
            await worker.db(store.save_candidates, {job.id: after[job.id]}, {job.id: refused})


def _to_decide(burst: Burst, snapshot: Snapshot, known: Collection[str]) -> list[Job]:
    """Those that have been sent come first, and then the others in the queue's order."""
    relieved = {cloud.relieves for cloud in burst.partitions.values()}

    def counts(job: Job) -> bool:
        # A job has no reason until Slurm has tried to start it.
        is_stuck = (
            job.gpus and job.reason and snapshot.position(job) and relieved.intersection(job.partitions)
        )
        return bool(job.id in known or cloud_partitions(burst, job) or is_stuck)

    waiting = (job for job in snapshot.jobs.values() if job.is_waiting and counts(job))
    return sorted(waiting, key=lambda job: (not cloud_partitions(burst, job), start_order(job)))


async def _data_sets_on_premises(worker: Worker) -> set[str]:
    data_sets = [*(await worker.records()).data_sets, *worker.site.data_sets()]
    return {one.name for one in data_sets if one.on_premises}
