"""What the worker does for cloud nodes by itself."""

from gpudesk.core.periodic import Duty, Pause
from gpudesk.features.cloud.bursting import Bursting
from gpudesk.features.cloud.settings import CloudSite
from gpudesk.runtime.worker import Worker

BUSY_SECONDS = 3
IDLE_SECONDS = 9
COUNT_SECONDS = 60
TIDY_SECONDS = 3600


def duties(worker: Worker) -> list[Duty]:
    if not CloudSite.of(worker.site).burst:
        return []
    bursting = worker.state(Bursting)

    async def follow() -> Pause:
        return Pause(BUSY_SECONDS if await bursting.round() else IDLE_SECONDS)

    return [
        Duty("follow the cloud nodes", follow, BUSY_SECONDS),
        Duty("stop overdue instances", bursting.instances.stop_overdue, BUSY_SECONDS),
        Duty("count the instances", bursting.count, COUNT_SECONDS),
        Duty("tidy the cloud's log", bursting.tidy, TIDY_SECONDS),
    ]
