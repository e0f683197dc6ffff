"""The launch page: one card for each profile that the user may use."""

import asyncio
import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from gpudesk.adapters.freeipa.connection import Unreachable
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.adapters.slurm.staleness import staleness
from gpudesk.adapters.storage.images import Image
from gpudesk.app.site import Site
from gpudesk.core.data_sets import DataSet, usable
from gpudesk.core.database import transact
from gpudesk.core.durations import local
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.settings.site import GpuModel
from gpudesk.features.pool import store as pool
from gpudesk.features.pool.settings import PoolSite
from gpudesk.policy import sizes
from gpudesk.policy.availability import Availability, availability, for_size
from gpudesk.policy.choice import choose_size, clouds_for, gpu_minutes_left, hours_used_up, lab_now
from gpudesk.policy.offers import Offer
from gpudesk_spawner.launch.manager import GROUPS_SECONDS, LIMITS_SECONDS, SNAPSHOT_SECONDS, NotebookManager

LONGER_HOURS = (16, 20, 24, 36, 48, 72, 96, 120, 168)
LAB_ENDS_IT = "Your notebook ends with it."
NO_CARDS = {
    "existing": "Neither your groups nor your Slurm accounts let you start a notebook. Ask the administrator.",
    "gpudesk": "None of your groups may start a notebook. Ask the administrator.",
}


@dataclass(frozen=True)
class Card:
    offer: Offer
    gpu: GpuModel | None
    now: Availability
    hours: list[float]
    chosen_gpus: int
    chosen_hours: float
    remembered: Mapping[str, str]
    was_last: bool
    closed: str
    lab: str
    usual: sizes.Size
    largest: sizes.Size
    """Both for the chosen GPUs."""
    problem: str
    """With the chosen size."""
    clouds: Sequence[str] = ()
    pod_images: Mapping[str, str] | None = None
    """Their titles by name, on a card for Kubernetes."""


@dataclass(frozen=True)
class LaunchForm:
    cards: list[Card]
    notes: list[str]
    images: Mapping[str, Image]
    data_sets: Sequence[DataSet] = ()
    chosen_data: Sequence[object] = ()


def card_for(
    manager: NotebookManager,
    offer: Offer,
    snapshot: Snapshot | None,
    uid: int,
    minutes_left: Mapping[str, int | None],
    last: Mapping[str, object],
    nodes_lent: Collection[str] = (),
) -> Card:
    site, profile, time_now = manager.site, offer.profile, manager.clock.time()
    accounts = [offer.account, *(site.names.project_account(project.name) for project in offer.projects)]
    most = max(offer.most_hours(offer.gpus[0], minutes_left.get(account)) for account in accounts)
    most = int(most) if most == int(most) else most  # The page shows 8, and not 8.0.
    hours = sorted({h for h in (*range(1, 13), *LONGER_HOURS, profile.default_hours, most) if 0 < h <= most})
    was_last = last.get("profile") == offer.name
    remembered = {name: _as_typed(value) for name, value in last.items()} if was_last else {}
    chosen_gpus = next((n for n in offer.gpus if str(n) == remembered.get("gpus")), offer.gpus[0])
    chosen_hours = next(
        (h for h in hours if str(h) == remembered.get("hours")), min(profile.default_hours, most)
    )
    now = availability(site, offer, snapshot, uid, chosen_gpus, round(chosen_hours * 60), nodes_lent)
    if lab_now(offer, time_now):
        # The reservation that is in everyone else's way is this class's own.
        now = Availability(now.free, now.total, wait_seconds=0 if now.free else None)
    elif (now.minutes_that_start_now or 0) >= most * 60:
        now = replace(now, minutes_that_start_now=None)
    try:
        now = _with_size(manager, offer, chosen_gpus, remembered, now)
        problem = ""
    except Refusal as refusal:
        problem = str(refusal)
    closed = "" if most else str(hours_used_up(site, minutes_left.get(offer.account)))
    return Card(
        offer,
        site.gpus.get(profile.gpu or ""),
        now,
        hours,
        chosen_gpus,
        chosen_hours,
        remembered,
        was_last,
        closed,
        _lab_note(site, offer, time_now),
        sizes.usual(profile, chosen_gpus),
        sizes.largest(site, offer, chosen_gpus),
        problem,
        [cloud.title for cloud in clouds_for(site, profile)],
    )


def _as_typed(value: object) -> str:
    return " ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)


def _with_size(
    manager: NotebookManager, offer: Offer, gpus: int, chosen: Mapping[str, str], now: Availability
) -> Availability:
    size, exclude = choose_size(manager.site, offer, gpus, chosen)
    partition, known = manager.site.partitions.get(offer.profile.partition), manager.watcher.node_details
    if not (offer.can_grow and partition and known.value) or known.problem:
        return now
    nodes = (known.value[name] for name in partition.nodes if name in known.value and name not in exclude)
    # Slurm does not say whose the CPUs are, and those of another partition's jobs are no obstacle.
    is_shared = offer.profile.partition in sizes.oversubscribed(manager.site)
    return for_size(now, offer, gpus, size._replace(cpus=0) if is_shared else size, nodes)


def _on_demand(card: Card, editor: Card) -> Card:
    """What is started is the editor, which opens without GPU hours too."""
    waits, for_gpu = ("" if one.now.minutes_that_start_now else one.now.obstacle for one in (editor, card))
    obstacle = waits or card.closed or (for_gpu and f"Cells will have to wait. {for_gpu}")
    now = Availability(card.now.free, card.now.total, None, None if waits else 0, obstacle)
    hours = card.hours or [card.offer.profile.default_hours]
    lab = card.lab.replace(LAB_ENDS_IT, "").strip()
    return replace(card, now=now, hours=hours, closed="", lab=lab, clouds=())


def _lab_note(site: Site, offer: Offer, now: float) -> str:
    if lab := lab_now(offer, now):
        start, end = (local(site.zone, moment)[-5:] for moment in (lab.start, lab.end))
        return f"Lab from {start} to {end}. {LAB_ENDS_IT}"
    coming = (lab for lab in (offer.course.labs if offer.course else ()) if lab.profile == offer.profile_name)
    return next((f"Next lab: {local(site.zone, lab.start)}." for lab in coming if lab.start > now), "")


async def _nodes_lent(manager: NotebookManager) -> set[str]:
    """Those that the GPU pool keeps out of service."""
    if PoolSite.of(manager.site).pool:
        with contextlib.suppress(Unavailable):
            return (await transact(manager.engine, pool.read)).nodes_out
    return set()


async def launch_form(manager: NotebookManager, user: str, last: Mapping[str, object]) -> LaunchForm:
    watcher = manager.watcher
    try:
        person, snapshot, limits, lent, _ = await asyncio.gather(
            manager.people.get(user, max_age=GROUPS_SECONDS),
            watcher.snapshot.recent(SNAPSHOT_SECONDS, patience=2),
            watcher.limits.recent(LIMITS_SECONDS, patience=1),
            _nodes_lent(manager),
            manager.read_records(),
        )
    except Unreachable as failure:
        return LaunchForm([], [str(failure)], {})
    if snapshot and snapshot.nodes:
        await watcher.node_details.recent(SNAPSHOT_SECONDS, patience=1)
    left = gpu_minutes_left(limits, user)
    offers = manager.offers_for(person)
    cards = [
        card_for(manager, offer, snapshot, person.uid if person else -1, left, last, lent)
        for offer in sorted(offers.values(), key=lambda offer: not offer.course)
    ]
    if editor := next((card for card in cards if card.offer.name == manager.site.editor), None):
        cards = [_on_demand(card, editor) if card.offer.profile.on_demand else card for card in cards]
        cards.remove(editor)
    no_cards = NO_CARDS[manager.site.slurm.accounts]
    notes = [note for note in (staleness(watcher.snapshot), "" if cards else no_cards) if note]
    catalogue, chosen = await manager.storage_catalogue(), last.get("data")
    data_sets = usable(catalogue.data_sets, user, person.groups if person else ())
    return LaunchForm(
        cards, notes, catalogue.images, data_sets, chosen if isinstance(chosen, list) else [chosen]
    )
