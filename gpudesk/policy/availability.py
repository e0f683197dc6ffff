"""What an offer would get its user right now: free GPUs, the wait, and what would start sooner."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TypedDict

from gpudesk.adapters.slurm.job_request import Resources
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.node_details import NodeDetails
from gpudesk.adapters.slurm.nodes import Node
from gpudesk.adapters.slurm.reservations import Reservation
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.core.durations import in_words
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.wording import count
from gpudesk.policy.existing_accounts import held_under
from gpudesk.policy.offers import SHORTEST_MINUTES, Offer
from gpudesk.policy.sizes import Size, places_without_gpus, usual

# A run that is offered must still fit after its user has read the page and Slurm has looked at it.
MARGIN_SECONDS = 180
STEP_MINUTES = 5


@dataclass(frozen=True)
class Availability:
    free: int | None = None
    total: int | None = None
    waiting: int | None = None
    wait_seconds: float | None = None
    obstacle: str = ""
    """Why it would not start now, other than that everything is in use, and when it can."""
    minutes_that_start_now: int | None = None
    """Set when longer runs would have to wait."""


def availability(
    site: BaseSite,
    offer: Offer,
    snapshot: Snapshot | None,
    uid: int,
    gpus: int,
    minutes: int,
    nodes_lent: Collection[str] = (),
) -> Availability:
    profile, model = offer.profile, offer.gpu_model
    nodes = snapshot.nodes_in(profile.partition) if snapshot else []
    if snapshot is None or not nodes:
        return Availability()
    waiting = None if snapshot.hides_jobs else len(snapshot.line(profile.partition, profile.gpu and model))
    places = site.places_for(profile)
    nodes = [node for node in nodes if places.get(node.name, 1) and (not profile.gpu or node.gpus(model))]
    down = "" if any(node.in_service for node in nodes) else _out_of_service(nodes, nodes_lent)
    if not profile.gpu:
        foreseen = _without_gpu(site, offer, snapshot)
        return replace(foreseen, waiting=waiting, obstacle=down or foreseen.obstacle)
    forecast = snapshot.forecast(profile.partition, model)
    wait, shorter = forecast.wait_seconds(gpus, minutes), minutes_that_fit(forecast.open_seconds(gpus))
    obstacle = down or _reserved(forecast.next_reservation(), forecast.now, forecast.open_seconds(1), offer)
    free = sum(node.free_gpus(model) for node in nodes)
    total = sum(node.gpus(model) for node in nodes)
    if profile.share:
        free = sum(node.free_shares(model, offer.per_gpu) for node in nodes)
        total *= offer.per_gpu
        wait = 0 if free and not waiting and not obstacle else wait
    elif not free and forecast.open_seconds(1):
        wait = shorter = None  # The forecast counts nodes that this profile cannot use.
    if own := _own_jobs_in_the_way(site, offer, snapshot, uid):
        until = min(job.end or math.inf for job in own) - snapshot.asked_at
        latest = f", in {in_words(until)} at the latest" if until < math.inf else ""
        used = "run as many jobs as" if offer.job_limits and not own[0].gpus else "use all the GPUs that"
        obstacle = f"You already {used} you may. This starts when your job {own[0].id} ends{latest}."
        wait, shorter = None if wait is None or not latest else max(wait, until), None
    return Availability(
        free=free,
        total=total,
        waiting=waiting,
        wait_seconds=wait,
        obstacle=obstacle,
        minutes_that_start_now=shorter if shorter and shorter < offer.max_hours * 60 else None,
    )


def for_size(
    now: Availability, offer: Offer, gpus: int, size: Size, nodes: Iterable[NodeDetails]
) -> Availability:
    """Free GPUs are of no use while other jobs have the CPUs or the RAM beside them."""
    model, per_gpu = offer.gpu_model, offer.per_gpu
    free = [
        Size(one.cpus - one.cpus_taken, (one.memory_mb - one.memory_mb_taken) // 1024)
        for one in nodes
        if one.node.in_service
        if (one.node.free_shares(model, per_gpu) if offer.profile.share else one.node.free_gpus(model))
        >= gpus
    ]
    if not free or now.obstacle or any(room.holds(size) for room in free):
        return now
    cpus, memory_gb = max(free, key=min)
    obstacle = (
        f"Only {count(cpus, 'CPU')} and {memory_gb} GB of RAM are free, so it waits for another job's end."
    )
    return replace(now, wait_seconds=None, obstacle=obstacle, minutes_that_start_now=None)


def _out_of_service(nodes: Iterable[Node], nodes_lent: Collection[str]) -> str:
    if lent := ", ".join(node.name for node in nodes if node.name in nodes_lent):
        return f"The GPU pool keeps {lent} out of service for a loan. It starts once the lent GPUs are back."
    return "Its nodes are out of service. It starts once one of them is back."


def _own_jobs_in_the_way(site: BaseSite, offer: Offer, snapshot: Snapshot, uid: int) -> list[Job]:
    holding = [job for job in snapshot.jobs_of(uid) if not (job.is_waiting or job.has_ended)]
    if allowed := offer.job_limits:
        gpus, jobs_cap = allowed.gpus_at_once, allowed.jobs_at_once
        with_gpus = [job for job in held_under(gpus, holding) if job.gpus]
        counted = held_under(jobs_cap, holding)
        if gpus and not offer.profile.share and sum(job.gpus for job in with_gpus) >= gpus.most:
            return with_gpus
        return counted if jobs_cap and len(counted) >= jobs_cap.most else []
    alike = [job for job in holding if job.qos == offer.qos]
    in_partition = [job for job in holding if offer.profile.partition in job.partitions and job.gpus]
    limits = [
        (alike, offer.rules.max_gpus),
        (in_partition, site.partitions[offer.profile.partition].max_gpus),
    ]
    for jobs, limit in [(in_partition, offer.granted)] if offer.granted else limits:
        held = sum(site.in_gpus(job.gpus, job.shards, job.gpu_model) for job in jobs)
        if limit and held + 1 / offer.per_gpu > limit:
            return jobs
    return alike if len(alike) >= (offer.rules.max_gpu_jobs or math.inf) else []


def _without_gpu(site: BaseSite, offer: Offer, snapshot: Snapshot) -> Availability:
    places = places_without_gpus(site, offer.profile)
    if not offer.job_limits and snapshot.running_under[offer.qos] >= places:
        return Availability(obstacle=f"All {places} places for notebooks without a GPU are taken.")
    # The node that stays open longest counts.
    now = snapshot.asked_at
    coming = [
        next((r for r in snapshot.reservations if node.name in r.nodes and r.end > now), None)
        for node in snapshot.nodes_in(offer.profile.partition)
        if node.in_service
    ]
    latest = max(filter(None, coming), key=lambda r: r.start) if coming and all(coming) else None
    if latest and (obstacle := _reserved(latest, now, latest.start - now, offer)):
        return Availability(
            obstacle=obstacle, minutes_that_start_now=minutes_that_fit(latest.start - now) or None
        )
    return Availability()


def minutes_that_fit(seconds: float) -> int | None:
    """The longest run to offer for a gap: None if any fits, 0 if none that is worth starting."""
    if seconds == math.inf:
        return None
    minutes = int((seconds - MARGIN_SECONDS) // 60 // STEP_MINUTES * STEP_MINUTES)
    return minutes if minutes >= SHORTEST_MINUTES else 0


def _reserved(reservation: Reservation | None, now: float, open_seconds: float, offer: Offer) -> str:
    if not reservation or max(open_seconds, reservation.start - now) >= offer.max_hours * 3600:
        return ""
    ends = in_words(reservation.end - now)
    if reservation.start <= now:
        return f"It is reserved for another {ends}."
    begins = in_words(reservation.start - now)
    return f"A reservation begins in {begins}. A longer run waits until that ends, in {ends}."


class SoonerChoice(TypedDict):
    label: str
    options: dict[str, object]


def sooner_choices(
    offers: Iterable[Offer],
    snapshot: Snapshot,
    asked: Resources,
    gpu_minutes_left: Mapping[str, int | None],
    image: str = "",
    data: Iterable[str] = (),
    modules: Iterable[str] = (),
) -> list[SoonerChoice]:
    """For someone who waits: from each GPU profile, the closest thing to their request that starts now."""
    choices: list[SoonerChoice] = []
    waited_for = (asked.partition, asked.gpu_model, asked.gpus, asked.minutes)
    chosen = {"image": image, "data": list(data), "modules": list(modules)}
    kept = {name: value for name, value in chosen.items() if value}
    for offer in (offer for offer in offers if not image or image in offer.images):
        is_alike = offer.profile.gpu and not (offer.profile.share or offer.profile.on_demand)
        if not (is_alike and asked.gpus) or offer.account != asked.account:
            continue
        forecast = snapshot.forecast(offer.profile.partition, offer.gpu_model)
        for gpus in range(min(asked.gpus, offer.gpus[-1]), 0, -1):
            fitting = minutes_that_fit(forecast.open_seconds(gpus))
            minutes = min(asked.minutes, asked.minutes if fitting is None else fitting)
            if not minutes:
                continue
            minutes = min(minutes, int(60 * offer.most_hours(gpus, gpu_minutes_left.get(offer.account))))
            if minutes and (offer.profile.partition, offer.gpu_model, gpus, minutes) != waited_for:
                label = f"{gpus} \N{MULTIPLICATION SIGN} {offer.profile.title} for {in_words(minutes * 60)}"
                if not (size := usual(offer.profile, gpus)).holds(_asked_for(asked, gpus)):
                    label += f", with {count(size.cpus, 'CPU')} and {size.memory_gb} GB of RAM"
                options = {"profile": offer.name, "gpus": gpus, "hours": round(minutes / 60, 4)}
                choices.append({"label": label, "options": options | kept})
            break
    return choices


def _asked_for(asked: Resources, gpus: int) -> Size:
    return Size(asked.cpus * gpus // asked.gpus, asked.memory_gb * gpus // asked.gpus)
