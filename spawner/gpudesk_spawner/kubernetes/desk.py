"""Keeps the notebooks of each Kubernetes cluster in step with it, and books their GPU time."""

import math
import time
from collections.abc import Collection
from functools import cache

from gpudesk.adapters.kubernetes.snapshot import Snapshot
from gpudesk.core import database
from gpudesk.core.database.outside_use import Use
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.features.kubernetes import usage
from gpudesk.features.kubernetes.clients import client_for
from gpudesk.features.kubernetes.offers import PodOffer
from gpudesk.features.kubernetes.settings import KubernetesSite
from gpudesk_spawner.desk import BUSY_SECONDS, IDLE_SECONDS, STARTING_SECONDS, Desk, the_desk
from gpudesk_spawner.kubernetes.notebook import PodNotebook
from gpudesk_spawner.life import Starting


class PodDesk:
    def __init__(self, desk: Desk, cluster: str) -> None:
        self.client = client_for(KubernetesSite.of(desk.site), cluster, "hub", desk.log, desk.adapters.clock)
        self._desk, self._cluster = desk, cluster
        self._booked: set[Use] | None = None
        self._tidied_at = 0.0

    @property
    def notebooks(self) -> list[PodNotebook]:
        return [notebook for notebook in _live_notebooks() if notebook.client is self.client]

    async def follow(self) -> None:
        notebooks, snapshot = self.notebooks, self.client.snapshot
        starting = any(isinstance(notebook.life, Starting) for notebook in notebooks)
        has_pods = notebooks or (snapshot.value and snapshot.value.own)
        await snapshot.recent(STARTING_SECONDS if starting else BUSY_SECONDS if has_pods else IDLE_SECONDS)
        if not snapshot.problem:
            for notebook in notebooks:
                await notebook.check()

    async def tidy(self) -> None:
        """Apart from `follow`, so that a slow database holds no start up."""
        snapshot = self.client.snapshot.value
        if snapshot is None or snapshot.asked_at == self._tidied_at:
            return
        self._tidied_at = snapshot.asked_at
        is_booked = await self._book(snapshot)
        for name, pod in snapshot.own.items():
            # One that has ended holds no GPU, and is the only record of its use until that is booked.
            is_due = not pod.is_deleted and (is_booked or not pod.has_ended)
            if is_due and all(notebook.name != name for notebook in self.notebooks):
                try:
                    await self.client.delete(name)
                except Refusal as problem:
                    self._desk.log.warning(
                        "Cannot delete the pod %s, which no server owns: %s", name, problem.cause
                    )

    async def _book(self, snapshot: Snapshot) -> bool:
        uses = {use for pod in snapshot.own.values() if (use := usage.use_of(self._cluster, pod))}
        if uses != self._booked:
            try:
                await database.transact(self._desk.engine, usage.book, self._cluster, uses, snapshot.asked_at)
            except Unavailable as problem:
                self._desk.log.warning("The pods' GPU time is booked later: %s", problem.cause)
                return False
            self._booked = uses
        return True


@cache
def pod_desks() -> dict[str, PodDesk]:
    return {
        cluster: PodDesk(the_desk(), cluster) for cluster in KubernetesSite.of(the_desk().site).kubernetes
    }


def open_pod_desks() -> None:
    """Call once every saved notebook is restored, or their pods would count as nobody's."""
    for one in pod_desks().values():
        the_desk().repeat(one.follow, 0.25)
        the_desk().repeat(one.tidy, 0.25)


def _live_notebooks(user: str | None = None) -> list[PodNotebook]:
    return [
        notebook
        for notebook in the_desk().notebooks
        if isinstance(notebook, PodNotebook)
        and not notebook.has_ended
        and user in (None, notebook.launch.user)
    ]


def gpus_held(user: str) -> list[int]:
    return [notebook.launch.resources.gpus for notebook in _live_notebooks(user) if notebook.launch.resources]


async def minutes_used_by(user: str, offers: Collection[PodOffer]) -> int:
    """The database is asked only where there is a limit to hold."""
    desk = the_desk()
    if not any(offer.gpu_hours and offer.profile.gpu for offer in offers):
        return 0
    return await database.transact(desk.engine, usage.minutes_used, desk.site, user, time.time())


def gpu_minutes_left(user: str, offer: PodOffer, used: int) -> int | None:
    """Less what the user's notebooks may still take."""
    if not offer.gpu_hours:
        return None
    promised = 0.0
    for notebook in _live_notebooks(user):
        if wanted := notebook.launch.resources:
            ends_at = notebook.pod and notebook.pod.ends_at
            promised += wanted.gpus * (max(0, ends_at - time.time()) / 60 if ends_at else wanted.minutes)
    return max(0, offer.gpu_hours * 60 - used - math.floor(promised))
