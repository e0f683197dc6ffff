"""How the jobs of notebooks with a GPU on demand are put into Slurm's queue."""

import contextlib
from typing import NamedTuple

from gpudesk.adapters.slurm.job_request import JobRequest
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.core.errors import Refusal
from gpudesk.policy.parking import jobs_overtaken, minutes_before_reservation
from gpudesk_spawner.launch.manager import NotebookManager
from gpudesk_spawner.launch.notebook import Launch


class Yielding(NamedTuple):
    nice: int = 0
    to: frozenset[str] = frozenset()
    """The jobs that it makes way for."""


# After the hub's restart, nobody knows what a job that waits was to make way for.
UNKNOWN = Yielding(-1)


class TurnTaking:
    def __init__(self, manager: NotebookManager) -> None:
        self._manager = manager
        self._priorities: dict[str, int] = {}
        """By user: what Slurm gave their editor's last GPU job that had no nice value."""
        self._yielding: dict[str, Yielding] = {}
        """By user, of their latest GPU job."""
        self._minutes: dict[str, int] = {}
        """Likewise, what was last asked for. The site's job filter may have given less."""

    def adjusted(self, launch: Launch, request: JobRequest) -> JobRequest:
        minutes = self._minutes_for(launch) or request.resources.minutes
        shortened = request._replace(resources=request.resources._replace(minutes=minutes))
        if launch.is_editor(self._manager.site):
            self._priorities.pop(launch.user, None)
            return shortened
        if launch.is_gpu_job(self._manager.site):
            self._yielding[launch.user], self._minutes[launch.user] = self._yielding_for(launch), minutes
            return shortened._replace(is_on_demand=True, nice=self._yielding[launch.user].nice)
        return request

    def _yielding_for(self, launch: Launch) -> Yielding:
        snapshot, priority = self._manager.watcher.snapshot.value, self._priorities.get(launch.user, 0)
        if not (snapshot and launch.resources):
            return Yielding()
        jobs = jobs_overtaken(snapshot, launch.resources, priority, self._manager.gpu_jobs())
        return Yielding(
            max((priority - job.priority for job in jobs), default=0), frozenset(job.id for job in jobs)
        )

    def _minutes_for(self, launch: Launch) -> int | None:
        """Nobody can be asked, as on the launch page. With --time-min, Slurm gives only that minimum."""
        snapshot = self._manager.watcher.snapshot.value
        return (
            minutes_before_reservation(snapshot, launch.resources) if snapshot and launch.resources else None
        )

    def is_needlessly_short(self, launch: Launch) -> bool:
        """It has missed the gap before a reservation, or that is gone. Only a new job can be longer."""
        fitting = self._minutes_for(launch) or (launch.resources.minutes if launch.resources else 0)
        return self._minutes.get(launch.user, fitting) < fitting

    async def follow(self, launch: Launch, job: Job) -> None:
        """While a GPU job waits, those that it has made way for start, and a reservation comes closer."""
        snapshot, yielding = self._manager.watcher.snapshot.value, self._yielding.get(launch.user, UNKNOWN)
        if not (snapshot and job.priority and job.minutes and launch.is_gpu_job(self._manager.site)):
            return
        if not yielding.nice:
            self._priorities[launch.user] = job.priority
        if not job.is_waiting:
            return
        others = filter(None, map(snapshot.jobs.get, yielding.to))
        wanted = yielding if any(map(snapshot.position, others)) else Yielding()
        minutes = min(job.minutes, self._minutes_for(launch) or job.minutes)
        if (wanted, minutes) != (yielding, job.minutes):
            with contextlib.suppress(Refusal):
                await self._manager.launcher.adjust(launch.user, job.id, wanted.nice, minutes)
                self._yielding[launch.user] = wanted
                if minutes < job.minutes:
                    self._minutes[launch.user] = minutes
