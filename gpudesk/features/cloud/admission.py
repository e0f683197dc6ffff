"""Whether a waiting job may go to the cloud, and to which partition."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from gpudesk.adapters.slurm.cloud_consent import data_sets_in
from gpudesk.adapters.slurm.demands import Demand
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import Node
from gpudesk.core.durations import in_words
from gpudesk.features.cloud.budget import BudgetStatus, longest_rental
from gpudesk.features.cloud.settings import Burst, CloudPartition

NO_CONSENT = "Its owner has not allowed the cloud."
NOT_IN_LINE = "It is held, and would not start on a free GPU either."
PAUSED = "The administrator has paused the cloud."
NO_MONEY = "This month's cloud budget has no room for it."
NO_NODE = "No cloud node is free."


class Verdict(NamedTuple):
    reason: str
    partition: str = ""
    """Empty if the job stays."""
    promise: float = 0


def homes_of(burst: Burst, job: Job) -> list[str]:
    """The job's partitions on the premises."""
    homes = [name for name in job.partitions if name not in burst.partitions]
    return homes or [burst.partitions[name].relieves for name in job.partitions[:1]]


def clouds_of(burst: Burst, job: Job) -> list[str]:
    return [name for name in job.partitions if name in burst.partitions]


def free_gpus(burst: Burst, nodes: Mapping[str, Node]) -> dict[str, int]:
    """By cloud partition. A node that is switched off counts."""
    return {
        name: sum(nodes[node].free_gpus(cloud.gpu) for node in cloud.nodes if node in nodes)
        for name, cloud in burst.partitions.items()
    }


def obstacle(burst: Burst, job: Job, demand: Demand, on_premises: Collection[str]) -> str:
    """Why a job with consent cannot go, whatever the policy says. Empty if it can."""
    homes = homes_of(burst, job)
    if kept := [name for name in data_sets_in(job.consent) if name in on_premises]:
        return f"The data set {kept[0]} may not leave the premises."
    if not job.minutes:
        return "It has no time limit, so its cost has none."
    if not demand.can_be_requeued:
        return "Slurm could not put it back if a node failed to boot."
    if demand.has_reservation:
        return "It waits for a reservation."
    if len(homes) > 1 or "+" in job.id or demand.node_count > 1:
        return "It asks for several nodes or partitions."
    if not any(fits(job, demand, cloud) for cloud in burst.relieving(homes[0]).values()):
        return "No cloud node has the GPUs, CPUs and memory that it asks for."
    return ""


def fits(job: Job, demand: Demand, cloud: CloudPartition) -> bool:
    return (
        job.gpu_model in ("", cloud.gpu)
        and 0 < job.gpus <= cloud.gpus
        and demand.cpus <= cloud.cpus
        and demand.memory_mb <= cloud.memory_gb * 1024
    )


def judge(
    burst: Burst,
    job: Job,
    demand: Demand,
    patience: float,
    now: float,
    free_gpus: Mapping[str, int],
    standing: BudgetStatus,
) -> Verdict:
    """For a job with no obstacle. `patience` is the policy's answer, and `free_gpus` is by cloud partition."""
    assert job.minutes
    if patience == math.inf:
        return Verdict("The policy keeps it on the premises.")
    if now < demand.submitted_at + patience:
        return Verdict(f"It may go to the cloud once it has waited for {in_words(patience)}.")
    for name, cloud in burst.relieving(homes_of(burst, job)[0]).items():
        if fits(job, demand, cloud) and job.gpus <= free_gpus[name]:
            if not standing.covers(promise := cloud.per_hour * longest_rental(burst, job.minutes) / 3600):
                return Verdict(NO_MONEY)
            when = f"after {in_words(patience)}" if patience else "at once"
            return Verdict(
                f"The policy sends it {when}, to {cloud.title}, for {burst.money(promise)} at most.",
                name,
                promise,
            )
    return Verdict(NO_NODE)
