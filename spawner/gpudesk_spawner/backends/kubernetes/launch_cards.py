"""The launch page's cards for Kubernetes."""

import asyncio
from collections.abc import Awaitable, Mapping
from dataclasses import replace

from gpudesk.core.errors import Unavailable
from gpudesk.features.kubernetes.offers import availability, over_limit, pod_offers
from gpudesk.features.kubernetes.settings import KubernetesSite
from gpudesk_spawner.backends.kubernetes import quota
from gpudesk_spawner.backends.kubernetes.backend import KubernetesBackend
from gpudesk_spawner.launch.manager import LIMITS_SECONDS, SNAPSHOT_SECONDS, NotebookManager
from gpudesk_spawner.pages.launch_cards import NO_CARDS, LaunchForm, card_for


async def with_pod_cards(
    manager: NotebookManager,
    clusters: Mapping[str, KubernetesBackend],
    for_slurm: Awaitable[LaunchForm],
    user: str,
    last: Mapping[str, object],
) -> LaunchForm:
    site, clients = KubernetesSite.of(manager.site), {name: one.client for name, one in clusters.items()}
    asking = asyncio.gather(*(c.snapshot.recent(SNAPSHOT_SECONDS, patience=2) for c in clients.values()))
    form, _ = await asyncio.gather(for_slurm, asking)
    _, person = manager.people.last_known(user)
    if not person or not (offers := pod_offers(site, person.groups, manager.records, user)):
        return form
    slurm = await quota.in_slurm(manager, person, LIMITS_SECONDS)
    try:
        used, problem = await quota.minutes_used(manager, user, offers.values()), ""
    except Unavailable as failure:
        used, problem = 0, str(failure)
    cards, notes = list(form.cards), [note for note in form.notes if note not in NO_CARDS.values()]
    for offer in offers.values():
        cluster, left = (
            offer.profile.partition,
            {offer.account: quota.minutes_left(manager, user, offer, used, slurm)},
        )
        card, client = card_for(manager, offer, None, person.uid, left, last), clients[cluster]
        snapshot = None if client.snapshot.problem else client.snapshot.value
        now = availability(site.kubernetes[cluster].profiles[offer.name], snapshot, card.chosen_gpus)
        too_many = over_limit(offer.rules, quota.gpus_held(manager, user), offer.gpus[0], slurm.gpus)
        closed = problem or str(too_many or card.closed)
        titles = {name: form.images[name].title if name in form.images else name for name in offer.images}
        cards.append(replace(card, now=now, closed=closed, pod_images=titles))
        notes.append(client.staleness())
    return replace(form, cards=cards, notes=[note for note in dict.fromkeys(notes) if note])
