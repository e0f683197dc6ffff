"""What one person's pods hold and have used. Kubernetes has no limits per user, so the hub keeps them."""

import asyncio
import math
from collections import Counter
from collections.abc import Collection

from gpudesk.adapters.freeipa.people import Person
from gpudesk.core.database import transact
from gpudesk.core.periodic import Duty
from gpudesk.features.kubernetes import shared_limits, usage
from gpudesk.features.kubernetes.offers import PodOffer
from gpudesk.features.kubernetes.shared_limits import InSlurm
from gpudesk.policy.records import Elsewhere
from gpudesk.runtime.worker_client import ask_worker
from gpudesk_spawner.backends.kubernetes.notebook import PodNotebook
from gpudesk_spawner.launch.manager import NotebookManager

TELL_SECONDS = 20


def _notebooks_of(manager: NotebookManager, user: str) -> list[PodNotebook]:
    return [n for n in manager.notebooks if isinstance(n, PodNotebook) and n.launch.user == user]


def gpus_held(manager: NotebookManager, user: str) -> list[int]:
    return [n.launch.resources.gpus for n in _notebooks_of(manager, user) if n.launch.resources]


async def in_slurm(manager: NotebookManager, person: Person, max_age: float) -> InSlurm:
    """While Slurm is down, as last seen."""
    site, watcher = manager.site, manager.watcher
    seen = await asyncio.gather(
        watcher.snapshot.recent(max_age, patience=2), watcher.limits.recent(max_age, patience=2)
    )
    return shared_limits.in_slurm(site, person.name, person.uid, site.group_of(person.groups) or "", *seen)


async def minutes_used(manager: NotebookManager, user: str, offers: Collection[PodOffer]) -> int:
    """The database is asked only where there is a limit to hold."""
    if not any(offer.gpu_hours and offer.profile.gpu for offer in offers):
        return 0
    return await transact(manager.engine, usage.minutes_used, manager.site, user, manager.clock.time())


def _minutes_promised(notebook: PodNotebook, now: float) -> float:
    wanted, ends_at = notebook.launch.resources, notebook.pod and notebook.pod.ends_at
    return wanted.gpus * (max(0, ends_at - now) / 60 if ends_at else wanted.minutes) if wanted else 0


def minutes_left(
    manager: NotebookManager, user: str, offer: PodOffer, used: int, slurm: InSlurm
) -> int | None:
    """Less what the user's notebooks and jobs may still take."""
    if not offer.gpu_hours:
        return None
    promised = sum(_minutes_promised(one, manager.clock.time()) for one in _notebooks_of(manager, user))
    taken = used + slurm.minutes_used + math.floor(promised + slurm.minutes_promised)
    return max(0, offer.gpu_hours * 60 - taken)


class PodsForSlurm:
    """The worker lowers each person's limits in Slurm by this."""

    def __init__(self, manager: NotebookManager) -> None:
        self._manager = manager
        self._told: dict[str, Elsewhere] | None = None

    def duty(self) -> Duty:
        changed = self._manager.new_change_event()
        return Duty("tell Slurm of the pods", self._save, TELL_SECONDS, changed, shortest_pause=0.5)

    async def _save(self) -> None:
        manager, now, gpus = self._manager, self._manager.clock.time(), Counter[str]()
        minutes = await transact(manager.engine, usage.minutes_by_user, manager.site, now)
        for notebook in manager.notebooks:
            if isinstance(notebook, PodNotebook) and (wanted := notebook.launch.resources) and wanted.gpus:
                gpus[notebook.launch.user] += wanted.gpus
                minutes[notebook.launch.user] += _minutes_promised(notebook, now)
        held = {user: Elsewhere(gpus[user], round(amount)) for user, amount in minutes.items()}
        await transact(manager.engine, shared_limits.save, held)
        if held != self._told:
            self._told = held
            manager.tasks.start(ask_worker(manager.site, "follow-pods", {}))
