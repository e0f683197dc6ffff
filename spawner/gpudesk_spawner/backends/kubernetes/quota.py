"""What one person's pods hold and have used. Kubernetes has no limits per user, so the hub keeps them."""

import math
from collections.abc import Collection

from gpudesk.core.database import transact
from gpudesk.features.kubernetes import usage
from gpudesk.features.kubernetes.offers import PodOffer
from gpudesk_spawner.backends.kubernetes.notebook import PodNotebook
from gpudesk_spawner.launch.manager import NotebookManager


def _notebooks_of(manager: NotebookManager, user: str) -> list[PodNotebook]:
    return [n for n in manager.notebooks if isinstance(n, PodNotebook) and n.launch.user == user]


def gpus_held(manager: NotebookManager, user: str) -> list[int]:
    return [n.launch.resources.gpus for n in _notebooks_of(manager, user) if n.launch.resources]


async def minutes_used(manager: NotebookManager, user: str, offers: Collection[PodOffer]) -> int:
    """The database is asked only where there is a limit to hold."""
    if not any(offer.gpu_hours and offer.profile.gpu for offer in offers):
        return 0
    return await transact(manager.engine, usage.minutes_used, manager.site, user, manager.clock.time())


def minutes_left(manager: NotebookManager, user: str, offer: PodOffer, used: int) -> int | None:
    """Less what the user's notebooks may still take."""
    if not offer.gpu_hours:
        return None
    promised, now = 0.0, manager.clock.time()
    for notebook in _notebooks_of(manager, user):
        if wanted := notebook.launch.resources:
            ends_at = notebook.pod and notebook.pod.ends_at
            promised += wanted.gpus * (max(0, ends_at - now) / 60 if ends_at else wanted.minutes)
    return max(0, offer.gpu_hours * 60 - used - math.floor(promised))
