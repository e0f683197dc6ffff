"""The turns of GPU jobs on demand: whether one should give its GPU back, and when it has one again."""

import math
from collections.abc import Set

from gpudesk.adapters.slurm.job_request import Resources
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.policy.availability import minutes_that_fit
from gpudesk.policy.offers import SHORTEST_MINUTES

OWN_LIMITS = ("QOSMax", "AssocMax", "AssocGrp")


class Turns:
    """Among the jobs that compete with one for its GPUs.

    `on_demand` has the ids of those that give theirs back when idle. `shares` is how many a GPU has.
    """

    def __init__(self, snapshot: Snapshot, job: Job, on_demand: Set[str], shares: int) -> None:
        self._snapshot, self._job, self._on_demand, self._shares = snapshot, job, on_demand, shares
        self._nodes = {node.name: node for node in snapshot.nodes_in(job.partitions[0])}
        self._line = snapshot.line(job.partitions[0], job.gpu_model)
        self._holders = [
            other
            for other in snapshot.jobs.values()
            if other.node in self._nodes and not other.has_ended and other.gpu_model in ("", job.gpu_model)
        ]

    def _gpus_of(self, job: Job) -> float:
        return job.shards / self._shares if job.shards else job.gpus

    def is_back_soon(self, seconds: float) -> bool:
        """True if, once the other jobs that wait have got theirs, enough GPUs still change hands within that time."""
        snapshot, job, now = self._snapshot, self._job, self._snapshot.asked_at

        def reserved_within(minutes: int) -> set[str]:
            coming = (
                r for r in snapshot.reservations if r.start < now + seconds + 60 * minutes and r.end > now
            )
            return {node for r in coming for node in r.nodes}

        reserved = reserved_within(job.minutes or 0)
        # The next job is shortened only if all its nodes close.
        if all(
            name in reserved
            for name, node in self._nodes.items()
            if node.in_service and node.gpus(job.gpu_model)
        ):
            reserved = reserved_within(SHORTEST_MINUTES)
        nodes = {name: node for name, node in self._nodes.items() if node.in_service and name not in reserved}
        in_turn: float = sum(node.free_gpus(job.gpu_model) for node in nodes.values())
        for other in (other for other in self._holders if other.node in nodes):
            ends_soon = other.end is not None and other.end < now + seconds
            # One that has had its GPU for long is probably in a long cell.
            is_brief = other.id in self._on_demand and (other.start or now) > now - seconds
            in_turn += self._gpus_of(other) if other.id == job.id or is_brief or ends_soon else 0
        in_turn -= sum(self._gpus_of(other) for other in self._line if other.id not in self._on_demand)
        return in_turn >= self._gpus_of(job) and not (snapshot.hides_jobs or self._yields_to_own_job())

    def _yields_to_own_job(self) -> bool:
        """Its owner's batch job, which is not in line while this one uses their limit up."""
        return any(
            other.qos == self._job.qos
            and other.reason.startswith(OWN_LIMITS)
            and other.id not in self._on_demand
            for other in self._snapshot.jobs_of(self._job.uid)
        )

    def likely_wait(self, idle_seconds: float) -> float | None:
        """For a job in line, from how fast GPUs change hands. None if those ahead of it would keep them all.

        On average, a job that is met at random has had half of its time.
        """
        if not (position := self._snapshot.position(self._job)):
            return None
        ahead, now = self._line[:position], self._snapshot.asked_at
        holders = [other for other in self._holders if other.id in self._on_demand]
        held = sum(map(self._gpus_of, holders))
        staying = held - sum(self._gpus_of(other) for other in ahead if other.id not in self._on_demand)
        if staying < self._gpus_of(self._job):
            return None
        rate = sum(self._gpus_of(one) / (2 * max(idle_seconds, now - (one.start or now))) for one in holders)
        return sum(map(self._gpus_of, ahead)) / (rate * staying / held)


def jobs_overtaken(snapshot: Snapshot, wanted: Resources, priority: int, on_demand: Set[str]) -> list[Job]:
    """Kernels that keep coming back with a higher priority would never let these have a turn."""
    line = snapshot.line(wanted.partition, wanted.gpu_model)
    return [job for job in line if job.priority < priority and job.id not in on_demand]


def minutes_before_reservation(snapshot: Snapshot, wanted: Resources) -> int | None:
    """None unless a job has to be shorter, and can be, to start on the node that stays open longest."""
    now, nodes = snapshot.asked_at, snapshot.nodes_in(wanted.partition)
    closes_at = (
        min(
            (r.start for r in snapshot.reservations if node.name in r.nodes and r.end > now), default=math.inf
        )
        for node in nodes
        if node.in_service and (not wanted.gpus or node.gpus(wanted.gpu_model))
    )
    minutes = minutes_that_fit(max(closes_at, default=math.inf) - now)
    return minutes if minutes and minutes < wanted.minutes and not wanted.reservation else None
