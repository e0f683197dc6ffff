"""Keeps the usage records up to date."""

import asyncio
from datetime import date

from gpudesk.core.periodic import Duty, Pause
from gpudesk.features.usage.rollup import roll_up
from gpudesk.runtime.worker import Worker

SECONDS = 300
RETRY_SECONDS = 5
SHORTEST_PAUSE = 1


class UsageReader:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self.is_wanted = asyncio.Event()
        self.to_read_again: list[date] = []

    async def read(self) -> Pause:
        worker, again_from = self._worker, min(self.to_read_again, default=None)
        self.to_read_again.clear()
        await roll_up(worker.site, worker.slurm, worker.engine, again_from)
        return Pause(SECONDS)


def duties(worker: Worker) -> list[Duty]:
    reader = worker.state(UsageReader)
    return [Duty("keep the usage records", reader.read, RETRY_SECONDS, reader.is_wanted, SHORTEST_PAUSE)]
