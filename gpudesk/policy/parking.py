"""Whether an idle GPU job of an on-demand notebook would soon get a GPU again, if it gave its own back."""

from collections.abc import Set

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.snapshot import Snapshot


def is_back_soon(snapshot: Snapshot, job: Job, on_demand: Set[str], seconds: float, shares: int) -> bool:
    """True if, once the other jobs that wait have got theirs, enough GPUs still change hands within that time.

    `on_demand` has the ids of the jobs that give theirs back when idle. `shares` is how many a GPU has.
    """
    if snapshot.hides_jobs:
        return False

    def gpus_of(one: Job) -> float:
        return one.shards / shares if one.shards else one.gpus

    nodes = {node.name: node for node in snapshot.nodes_in(job.partitions[0])}
    in_turn: float = sum(node.free_gpus(job.gpu_model) for node in nodes.values())
    for other in snapshot.jobs.values():
        if other.has_ended or other.gpu_model not in ("", job.gpu_model):
            continue
        if other.is_waiting:
            is_ahead = (
                other.id not in on_demand
                and job.partitions[0] in other.partitions
                and snapshot.position(other)
            )
            in_turn -= gpus_of(other) if is_ahead else 0
        elif other.node in nodes:
            ends_soon = other.end is not None and other.end < snapshot.asked_at + seconds
            in_turn += gpus_of(other) if other.id in on_demand or ends_soon else 0
    return in_turn >= gpus_of(job)
