"""Whether a waiting job may go to the cloud, and to which partition."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gpudesk.adapters.slurm.cloud_consent import data_sets_in
from gpudesk.adapters.slurm.demands import Demand
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import Node
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.core.durations import in_words
from gpudesk.features.cloud.budget import BudgetStatus, longest_rental
from gpudesk.features.cloud.settings import Burst, CloudPartition
from gpudesk.features.cloud.store import Candidate
from gpudesk.features.cloud.wait_policy import PAUSE, WaitPolicy

NO_CONSENT = "Its owner has not allowed the cloud."
NOT_IN_LINE = "It is held, and would not start on a free GPU either."
PAUSED = "The administrator has paused the cloud."
NO_MONEY = "This month's cloud budget has no room for it."
NO_NODE = "No cloud node is free."
NEVER = -1.0
"""An infinite patience, as the database holds it."""


class Placement(NamedTuple):
    reason: str
    partition: str = ""
    """Empty if the job stays."""
    promise: float = 0


def local_partitions(burst: Burst, job: Job) -> list[str]:
    """The job's partitions on the premises."""
    local = [name for name in job.partitions if name not in burst.partitions]
    return local or [burst.partitions[name].relieves for name in job.partitions[:1]]


def cloud_partitions(burst: Burst, job: Job) -> list[str]:
    return [name for name in job.partitions if name in burst.partitions]


def free_gpus(burst: Burst, nodes: Mapping[str, Node]) -> dict[str, int]:
    """By cloud partition. A node that is switched off counts."""
    return {
        name: sum(nodes[node].free_gpus(cloud.gpu) for node in cloud.nodes if node in nodes)
        for name, cloud in burst.partitions.items()
    }


def obstacle(burst: Burst, job: Job, demand: Demand, on_premises: Collection[str]) -> str:
    """Why a job with consent cannot go, whatever the policy says. Empty if it can."""
    local = local_partitions(burst, job)
    if kept := [name for name in data_sets_in(job.consent) if name in on_premises]:
        return f"The data set {kept[0]} may not leave the premises."
    if not job.minutes:
        return "It has no time limit, so its cost has none."
    if not demand.can_be_requeued:
        return "Slurm could not put it back if a node failed to boot."
    if demand.has_reservation:
        return "It waits for a reservation."
    if len(local) > 1 or "+" in job.id or demand.node_count > 1:
        return "It asks for several nodes or partitions."
    if not any(fits(job, demand, cloud) for cloud in burst.relieving(local[0]).values()):
        return "No cloud node has the GPUs, CPUs and memory that it asks for."
    return ""


def fits(job: Job, demand: Demand, cloud: CloudPartition) -> bool:
    return (
        job.gpu_model in ("", cloud.gpu)
        and 0 < job.gpus <= cloud.gpus
        and demand.cpus <= cloud.cpus
        and demand.memory_mb <= cloud.memory_gb * 1024
    )


@dataclass
class Admission:
    """One pass over the queue, in which each job that goes leaves less for the next."""

    burst: Burst
    policy: WaitPolicy
    choice: str
    snapshot: Snapshot
    on_premises: Collection[str]
    """The data sets that may not leave."""
    free_gpus: dict[str, int]
    budget: BudgetStatus
    now: float

    def decide(self, job: Job, demand: Demand | None, candidate: Candidate) -> tuple[Candidate, str]:
        """With the cloud partition that is to be open to the job, if any."""
        if candidate.state == "returned":
            return candidate._replace(promise=0), ""
        if reason := self._obstacle(job, demand):
            placement = Placement(reason)
        else:
            assert demand
            if candidate.patience is None:
                patience = self.policy.patience(self.choice, self.snapshot, job)
                candidate = candidate._replace(patience=NEVER if patience == math.inf else patience)
            placement = self._place(job, demand, candidate.patience or 0)
        candidate = candidate._replace(reason=placement.reason, restarts=job.restarts, promise=0)
        if not placement.partition:
            # A job that Slurm holds whenever it is sent must run out of time, and not go back and forth.
            sent_at = candidate.sent_at if placement.reason == NOT_IN_LINE else None
            return candidate._replace(state="stays", sent_at=sent_at), ""
        self.free_gpus[placement.partition] -= job.gpus
        self.budget = self.budget._replace(promised=self.budget.promised + placement.promise)
        if self.burst.dry_run:
            return candidate._replace(state="would go"), ""
        sent_at = candidate.sent_at or self.now
        return candidate._replace(
            state="goes", promise=placement.promise, sent_at=sent_at
        ), placement.partition

    def _obstacle(self, job: Job, demand: Demand | None) -> str:
        if not job.consent:
            return NO_CONSENT
        if self.choice == PAUSE:
            return PAUSED
        if not (demand and self.snapshot.position(job)):
            return NOT_IN_LINE
        return obstacle(self.burst, job, demand, self.on_premises)

    def _place(self, job: Job, demand: Demand, patience: float) -> Placement:
        """For a job with no obstacle. `patience` is the policy's answer."""
        assert job.minutes
        if patience == NEVER:
            return Placement("The policy keeps it on the premises.")
        if self.now < demand.submitted_at + patience:
            return Placement(f"It may go to the cloud once it has waited for {in_words(patience)}.")
        for name, cloud in self.burst.relieving(local_partitions(self.burst, job)[0]).items():
            if fits(job, demand, cloud) and job.gpus <= self.free_gpus[name]:
                promise = cloud.per_hour * longest_rental(self.burst, job.minutes) / 3600
                if not self.budget.covers(promise):
                    return Placement(NO_MONEY)
                when = f"after {in_words(patience)}" if patience else "at once"
                reason = (
                    f"The policy sends it {when}, to {cloud.title}, for {self.burst.money(promise)} at most."
                )
                return Placement(reason, name, promise)
        return Placement(NO_NODE)
