"""Keeps the notebooks of one Kubernetes cluster in step with it, and books their GPU time."""

from gpudesk.adapters.kubernetes.snapshot import Snapshot
from gpudesk.core import database
from gpudesk.core.database.outside_use import Use
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.periodic import Duty
from gpudesk.features.kubernetes import usage
from gpudesk.features.kubernetes.clients import client_for
from gpudesk.features.kubernetes.pod_request import pod_name
from gpudesk.features.kubernetes.settings import KubernetesSite
from gpudesk_spawner.backends.backend import Backend
from gpudesk_spawner.launch.manager import NotebookManager

TIDY_SECONDS = 0.25


class KubernetesBackend(Backend):
    def __init__(self, manager: NotebookManager, cluster: str) -> None:
        self.client = client_for(KubernetesSite.of(manager.site), cluster, "hub", manager.log, manager.clock)
        super().__init__(manager, f"the Kubernetes cluster {cluster}", self.client.snapshot)
        manager.on_close.push_async_callback(self.client.close)
        self._cluster = cluster
        self._booked: set[Use] | None = None
        self._tidied_at = 0.0

    @property
    def is_busy(self) -> bool:
        snapshot = self.client.snapshot.value
        return super().is_busy or bool(snapshot and snapshot.own)

    def duties(self) -> list[Duty]:
        # Apart from the polls, so that a slow database holds no start up.
        return [
            *super().duties(),
            Duty("book and tidy the pods", self._book_and_delete_orphans, TIDY_SECONDS),
        ]

    async def _book_and_delete_orphans(self) -> None:
        snapshot = self.client.snapshot.value
        if snapshot is None or snapshot.asked_at == self._tidied_at:
            return
        self._tidied_at = snapshot.asked_at
        is_booked = await self._book(snapshot)
        for name, pod in snapshot.own.items():
            # One that has ended holds no GPU, and is the only record of its use until that is booked.
            is_due = not pod.is_deleted and (is_booked or not pod.has_ended)
            if is_due and all(pod_name(notebook.launch.tag) != name for notebook in self.notebooks):
                try:
                    await self.client.delete(name)
                except Refusal as problem:
                    self.manager.log.warning(
                        "Cannot delete the pod %s, which no server owns: %s", name, problem.cause
                    )

    async def _book(self, snapshot: Snapshot) -> bool:
        uses = {use for pod in snapshot.own.values() if (use := usage.use_of(self._cluster, pod))}
        if uses != self._booked:
            try:
                await database.transact(
                    self.manager.engine, usage.book, self._cluster, uses, snapshot.asked_at
                )
            except Unavailable as problem:
                self.manager.log.warning("The pods' GPU time is booked later: %s", problem.cause)
                return False
            self._booked = uses
        return True
