"""What a policy knows when it decides: what a Slurm snapshot shows, and an estimate of the job's length."""

import math
from typing import NamedTuple

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.features.cloud.training.estimates import UNKNOWN_SECONDS, Lengths


class Observation(NamedTuple):
    """A job that could not start when it was submitted, and the GPUs that it waits for."""

    gpus: int
    limit_seconds: float
    """Infinite for a job without a time limit."""
    cluster_gpus: int
    free_gpus: int
    running_jobs: int
    jobs_ahead: int
    gpus_ahead: int
    rivals_ahead: int
    """The jobs ahead that are no larger, and so take any gap that this one would fit."""
    estimate_seconds: float = UNKNOWN_SECONDS


def observe(snapshot: Snapshot, job: Job, lengths: Lengths | None = None) -> Observation | None:
    """In the job's first partition. None unless the job is in line there for whole GPUs."""
    place = snapshot.position(job)
    if not (place and job.gpus):
        return None
    partition = job.partitions[0]
    nodes = [node for node in snapshot.nodes_in(partition) if node.in_service]
    pools = {(node, gres.model) for node in nodes for gres in node.gres if gres.kind == "gpu"}
    rest = [other for other in snapshot.jobs.values() if other.gpus and partition in other.partitions]
    ahead = [other.gpus for other in rest if (snapshot.position(other) or place) < place]
    limit = job.minutes * 60 if job.minutes else math.inf
    return Observation(
        gpus=job.gpus,
        limit_seconds=limit,
        cluster_gpus=sum(node.gpus(model) for node, model in pools),
        free_gpus=sum(node.free_gpus(model) for node, model in pools),
        running_jobs=sum(other.state == "RUNNING" for other in rest),
        jobs_ahead=len(ahead),
        gpus_ahead=sum(ahead),
        rivals_ahead=sum(gpus <= job.gpus for gpus in ahead),
        estimate_seconds=(lengths or Lengths()).estimate(str(job.uid), limit),
    )
