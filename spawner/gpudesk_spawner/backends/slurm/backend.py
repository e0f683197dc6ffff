"""Keeps the notebooks' jobs in step with Slurm."""

import contextlib

from gpudesk.core.database import transact
from gpudesk.core.errors import Unavailable
from gpudesk.core.periodic import Duty
from gpudesk.features.cloud import store as cloud
from gpudesk_spawner.backends.backend import BUSY_SECONDS, Backend
from gpudesk_spawner.backends.slurm.orphans import Orphans
from gpudesk_spawner.backends.slurm.turns import TurnTaking
from gpudesk_spawner.launch.manager import NotebookManager


class SlurmBackend(Backend):
    def __init__(self, manager: NotebookManager) -> None:
        super().__init__(manager, "Slurm", manager.watcher.snapshot)
        self.orphans = Orphans(manager)
        self.cloud_reasons: dict[str, str] = {}
        """By job: why it was sent to the cloud, or was not."""
        self.turns = TurnTaking(manager)

    def duties(self) -> list[Duty]:
        duties = [*super().duties(), Duty("cancel orphaned jobs", self.orphans.cancel_due, BUSY_SECONDS)]
        if self.manager.site.cloud_partitions():
            duties.append(Duty("read the cloud's decisions", self._read_cloud_reasons, BUSY_SECONDS))
        return duties

    async def _read_cloud_reasons(self) -> None:
        with contextlib.suppress(Unavailable):
            self.cloud_reasons = await transact(self.manager.engine, cloud.reasons)
