"""From when a job that stays longer could delay one that is in line.

Slurm alone decides the order and the node, so this assumes neither: all the waiting jobs that could start on the
node without the job must fit there together beside it.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpudesk.adapters.slurm.demands import Demand
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.node_details import NodeDetails
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.core.settings.site import BaseSite


class Use(NamedTuple):
    """What a job takes of the node."""

    job: Job
    cpus: float
    memory_mb: float
    gpus: float

    def gpus_of(self, model: str) -> float:
        return self.gpus if not model or self.job.gpu_model in ("", model) else 0


def first_delay(
    site: BaseSite, snapshot: Snapshot, demands: Mapping[str, Demand], details: NodeDetails, job: Job
) -> int | None:
    """The earliest moment, from the job's end on, at which a job in line may need its place."""
    assert job.end
    partitions = snapshot.nodes[job.node].partitions
    queued = [other for other in snapshot.jobs.values() if snapshot.position(other)]
    if any(_shares_a_cap(other, job) for other in queued):
        return job.end

    def use_of(one: Job) -> Use:
        demand = demands.get(one.id, Demand(0, 0))
        return Use(
            one,
            details.cpus if demand.is_exclusive and one.is_waiting else demand.cpus,
            # Where Slurm does not hand memory out, it counts none as taken.
            demand.memory_mb if details.memory_mb_taken else 0,
            site.in_gpus(one.gpus, one.shards, one.gpu_model) / demand.node_count,
        )

    def nodes_of(one: Job) -> frozenset[str]:
        return demands[one.id].nodes if one.id in demands else frozenset(filter(None, [one.node]))

    waiting = [
        use_of(other)
        for other in queued
        if not (partitions.isdisjoint(other.partitions) or _is_capped(other))
        and job.node in (nodes_of(other) or [job.node])
    ]
    holding = [
        use_of(other)
        for other in snapshot.jobs.values()
        if job.node in nodes_of(other) and not (other.id == job.id or other.is_waiting or other.has_ended)
    ]
    staying = [use for use in holding if not use.job.is_best_effort]
    # Best-effort jobs make way for normal ones.
    cases = [(holding, waiting), (staying, [use for use in waiting if not use.job.is_best_effort])]
    moments = (_first_conflict(snapshot, details, use_of(job), *case) for case in cases)
    return min(filter(None, moments), default=None)


def _is_capped(waiting: Job) -> bool:
    """It waits for the end of any job of its kind, wherever that runs."""
    return waiting.reason.startswith("QOSGrp")


def _shares_a_cap(waiting: Job, job: Job) -> bool:
    """Under their own QOS, or under their partition's on GPUs."""
    want_gpus = all(one.gpus or one.shards for one in (waiting, job))
    return _is_capped(waiting) and (
        waiting.qos == job.qos or (want_gpus and job.partitions[0] in waiting.partitions)
    )


def _first_conflict(
    snapshot: Snapshot, details: NodeDetails, own: Use, holding: Sequence[Use], waiting: Sequence[Use]
) -> int | None:
    end = own.job.end or 0
    reservations = [one for one in snapshot.reservations if own.job.node in one.nodes]

    def held_at(moment: int) -> list[Use]:
        return [use for use in holding if (use.job.end or math.inf) > moment]

    def could_start(use: Use, moment: int, held: Sequence[Use]) -> bool:
        until = moment + (use.job.minutes or math.inf) * 60
        is_reserved = any(one.start < until and moment < one.end for one in reservations)
        return not is_reserved and _fits(details, use, held)

    def starts_elsewhere(use: Use) -> bool:
        is_planned_sooner = snapshot.asked_at < (use.job.start or 0) < end
        return is_planned_sooner and not _fits(details, use, [own, *held_at(end)])

    waiting = [use for use in waiting if not starts_elsewhere(use)]
    changes = {end, *(use.job.end or 0 for use in holding), *(one.end for one in reservations)}
    for moment in sorted(change for change in changes if change >= end):
        held = held_at(moment)
        ready = [use for use in waiting if could_start(use, moment, held)]
        if ready and not _all_fit_beside(details, own, held, ready):
            return moment
    return None


def _gpus(details: NodeDetails, model: str) -> int:
    return sum(gres.amount for gres in details.node.gres if gres.kind == "gpu" and model in ("", gres.model))


def _fits(details: NodeDetails, use: Use, held: Sequence[Use]) -> bool:
    model = use.job.gpu_model
    return (
        use.cpus + sum(other.cpus for other in held) <= details.cpus
        and use.memory_mb + sum(other.memory_mb for other in held) <= details.memory_mb
        and (not use.gpus or use.gpus + sum(other.gpus_of(model) for other in held) <= _gpus(details, model))
    )


def _all_fit_beside(details: NodeDetails, own: Use, held: Sequence[Use], ready: Sequence[Use]) -> bool:
    """Only what the job holds itself can be in their way."""
    model = own.job.gpu_model
    if own.gpus and any(use.gpus_of(model) for use in ready):
        sizes = [use.gpus_of(model) for use in (own, *held, *ready)]
        # A single share keeps a GPU from a job that wants a whole one.
        wants_whole = any(use.gpus_of(model) and not use.job.shards for use in ready)
        if sum(map(math.ceil, sizes) if wants_whole else sizes) > _gpus(details, model):
            return False
    free_gpus = max(0, _gpus(details, "") - sum(use.gpus for use in held))
    for resource, capacity in (("cpus", details.cpus), ("memory_mb", details.memory_mb)):
        with_gpus = [(getattr(use, resource), use.gpus) for use in ready if use.gpus]
        # However many wait for GPUs, no more of them start than there are GPUs for.
        most_per_gpu = max((amount / gpus for amount, gpus in with_gpus), default=0)
        wanted = min(sum(amount for amount, _ in with_gpus), free_gpus * most_per_gpu)
        taken = sum(getattr(use, resource) for use in (own, *held, *(u for u in ready if not u.gpus)))
        if getattr(own, resource) and taken + wanted > capacity:
            return False
    return True
