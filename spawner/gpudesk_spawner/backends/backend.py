"""Keeps the notebooks of one Slurm or Kubernetes cluster in step with it."""

import asyncio
import math
from typing import Any

from gpudesk.adapters.slurm.watcher import CachedQuery
from gpudesk.core.periodic import Duty, Pause
from gpudesk_spawner.launch.manager import NeverCopied, NotebookManager
from gpudesk_spawner.launch.notebook import Notebook
from gpudesk_spawner.launch.states import Starting

# How old the snapshot may get: while a job starts, while there are notebooks, and while there are none.
STARTING_SECONDS = 1
BUSY_SECONDS = 4
IDLE_SECONDS = 15
# Requests are served in between.
CHECKS_AT_ONCE = 20


class Backend(NeverCopied):
    def __init__(self, manager: NotebookManager, title: str, snapshot: CachedQuery[Any]) -> None:
        self.manager, self._title, self._snapshot = manager, title, snapshot
        self._polled_at = -math.inf
        self._was_busy = False
        self._checks: dict[Notebook, asyncio.Task[bool]] = {}

    @property
    def notebooks(self) -> set[Notebook]:
        return {notebook for notebook in self.manager.notebooks if notebook.backend is self}

    @property
    def is_busy(self) -> bool:
        return bool(self.notebooks)

    def duties(self) -> list[Duty]:
        return [Duty(f"follow {self._title}", self._poll, STARTING_SECONDS, self.manager.new_change_event())]

    def _seconds_to_next_poll(self) -> float:
        if any(isinstance(notebook.state, Starting) for notebook in self.notebooks):
            period = STARTING_SECONDS
        else:
            period = BUSY_SECONDS if self.is_busy or self._was_busy else IDLE_SECONDS
        return max(0, self._polled_at + period - self.manager.clock.monotonic())

    async def _poll(self) -> Pause:
        if not self._seconds_to_next_poll():
            self._polled_at, self._was_busy = self.manager.clock.monotonic(), self.is_busy
            # Patience keeps the polls going while a query hangs, so that pages can say how old their data is.
            await self._snapshot.recent(STARTING_SECONDS / 4, patience=BUSY_SECONDS)
            if not self._snapshot.problem:
                # A check that has to ask the job's owner must not hold the others up.
                self._checks = {notebook: task for notebook, task in self._checks.items() if not task.done()}
                for number, notebook in enumerate(self.notebooks - self._checks.keys(), 1):
                    self._checks[notebook] = self.manager.tasks.start(notebook.check())
                    if number % CHECKS_AT_ONCE == 0:
                        await asyncio.sleep(0)
                await asyncio.sleep(0)
            self.manager.polled.send()
        return Pause(self._seconds_to_next_poll())
