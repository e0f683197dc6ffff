"""The launch page's cards for Kubernetes."""

import asyncio
from collections.abc import Awaitable, Mapping
from dataclasses import replace

from gpudesk.core.errors import Unavailable
from gpudesk.features.kubernetes.offers import availability, over_limit, pod_offers
from gpudesk.features.kubernetes.settings import KubernetesSite
from gpudesk_spawner.cards import NO_CARDS, LaunchPage, card_for
from gpudesk_spawner.desk import BUSY_SECONDS, the_desk
from gpudesk_spawner.kubernetes.desk import gpu_minutes_left, gpus_held, minutes_used_by, pod_desks


async def with_pod_cards(
    for_slurm: Awaitable[LaunchPage], user: str, last: Mapping[str, object]
) -> LaunchPage:
    site, clients = the_desk().site, {name: one.client for name, one in pod_desks().items()}
    asking = asyncio.gather(*(c.snapshot.recent(BUSY_SECONDS + 1, patience=2) for c in clients.values()))
    page, _ = await asyncio.gather(for_slurm, asking)
    _, person = the_desk().people.last_known(user)
    if not person or not (offers := pod_offers(KubernetesSite.of(site), person.groups)):
        return page
    try:
        used, problem = await minutes_used_by(user, offers.values()), ""
    except Unavailable as failure:
        used, problem = 0, str(failure)
    cards, notes = list(page.cards), [note for note in page.notes if note not in NO_CARDS.values()]
    for offer in offers.values():
        cluster, left = offer.profile.partition, {offer.account: gpu_minutes_left(user, offer, used)}
        card, client = card_for(site, offer, None, person.uid, left, last), clients[cluster]
        snapshot = None if client.snapshot.problem else client.snapshot.value
        now = availability(
            KubernetesSite.of(site).kubernetes[cluster].profiles[offer.name], snapshot, card.chosen_gpus
        )
        closed = problem or str(over_limit(offer.rules, gpus_held(user), offer.gpus[0]) or card.closed)
        titles = {name: page.images[name].title if name in page.images else name for name in offer.images}
        cards.append(replace(card, now=now, closed=closed, pod_images=titles))
        notes.append(client.staleness())
    return replace(page, cards=cards, notes=[note for note in dict.fromkeys(notes) if note])
