"""How the jobs of notebooks with a GPU on demand are put into Slurm's queue."""

import contextlib

from gpudesk.adapters.slurm.job_request import JobRequest
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.core.errors import Refusal
from gpudesk.policy.parking import minutes_before_reservation, nice_to_queue_last
from gpudesk_spawner.launch.manager import NotebookManager
from gpudesk_spawner.launch.notebook import Launch


class TurnTaking:
    def __init__(self, manager: NotebookManager) -> None:
        self._manager = manager
        self._priorities: dict[str, int] = {}
        """By user: what Slurm gave their editor's last GPU job that had no nice value."""
        self._nice: dict[str, int] = {}
        """By user, of their latest GPU job."""

    def adjusted(self, launch: Launch, request: JobRequest) -> JobRequest:
        if launch.is_editor(self._manager.site):
            self._priorities.pop(launch.user, None)
        elif launch.is_gpu_job(self._manager.site):
            self._nice[launch.user] = self._nice_for(launch)
            request = request._replace(is_on_demand=True, nice=self._nice[launch.user])
        else:
            return request
        minutes = self._minutes_for(launch) or request.resources.minutes
        return request._replace(resources=request.resources._replace(minutes=minutes))

    def _nice_for(self, launch: Launch) -> int:
        snapshot, priority = self._manager.watcher.snapshot.value, self._priorities.get(launch.user, 0)
        if not (snapshot and launch.resources):
            return 0
        return nice_to_queue_last(snapshot, launch.resources, priority, self._manager.gpu_jobs())

    def _minutes_for(self, launch: Launch) -> int | None:
        """Nobody can be asked, as on the launch page. With --time-min, Slurm gives only that minimum."""
        snapshot = self._manager.watcher.snapshot.value
        return (
            minutes_before_reservation(snapshot, launch.resources) if snapshot and launch.resources else None
        )

    async def follow(self, launch: Launch, job: Job) -> None:
        """While a GPU job waits, those that it has made way for start, and a reservation comes closer."""
        if not (job.priority and job.minutes and launch.is_gpu_job(self._manager.site)):
            return
        if not (nice := self._nice.get(launch.user, 0)):
            self._priorities[launch.user] = job.priority
        if not job.is_waiting:
            return
        wanted = (
            nice and min(nice, self._nice_for(launch)),
            min(job.minutes, self._minutes_for(launch) or job.minutes),
        )
        if wanted != (nice, job.minutes):
            with contextlib.suppress(Refusal):
                await self._manager.launcher.adjust(launch.user, job.id, *wanted)
                self._nice[launch.user] = wanted[0]
