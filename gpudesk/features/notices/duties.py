"""Keeps Slurm's reservations for maintenance, and has the notebooks in their way end on time."""

import math
from functools import partial

from gpudesk.adapters.slurm import control, reservations
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.reservations import Reservation
from gpudesk.core.database import events
from gpudesk.core.periodic import Duty
from gpudesk.features.notices import store
from gpudesk.policy.notices import Notice
from gpudesk.runtime.worker import Worker

LOCK = "notices"
SECONDS, RESERVATIONS_SECONDS = 20, 600
# Before JupyterLab's first warning. Any earlier, and a window that is called off would have cost people their time.
SHORTEN_SECONDS = 20 * 60


def reservation_of(worker: Worker, notice: Notice) -> str:
    return f"{worker.site.names.maintenance}{notice.id}"


async def reserve(worker: Worker, notice: Notice) -> None:
    start = int(max(notice.start, worker.clock.time()))
    slot = Reservation(frozenset(notice.nodes), start, int(notice.end))
    await reservations.create_for_maintenance(worker.slurm, reservation_of(worker, notice), slot)


async def keep_reservations(worker: Worker) -> None:
    """The caller holds LOCK."""
    wanted = {reservation_of(worker, one): one for one in await worker.db(store.coming) if one.nodes}
    prefix = worker.site.names.maintenance
    actual = {name for name in await reservations.names(worker.slurm) if name.startswith(prefix)}
    for name in actual - wanted.keys():
        await reservations.delete_if_unused(worker.slurm, name)
    for name in wanted.keys() - actual:
        await reserve(worker, wanted[name])


async def jobs_in_the_way(worker: Worker, notice: Notice) -> list[Job]:
    jobs = (await worker.snapshot()).jobs.values()
    running = (job for job in jobs if job.state == "RUNNING" and job.node in notice.nodes)
    return [job for job in running if (job.end or math.inf) > notice.start]


def is_own_notebook(worker: Worker, job: Job) -> bool:
    return bool(job.tag and (job.tag.hub, job.tag.kind) == (worker.site.id, "notebook"))


async def end_notebooks(worker: Worker) -> None:
    """By their time limit, so that they warn, and save their files and variables."""
    now = worker.clock.time()
    for notice in await worker.db(store.coming):
        if not notice.nodes or now < notice.start - SHORTEN_SECONDS:
            continue
        latest = max(notice.start, now + worker.site.scheduling.grace_minutes * 60)
        for job in await jobs_in_the_way(worker, notice):
            if is_own_notebook(worker, job) and job.end and job.minutes and job.end > latest + 60:
                minutes = job.minutes - math.ceil((job.end - latest) / 60)
                await control.set_time_limit(worker.slurm, job.id, max(1, minutes))
                owner = await worker.unix_accounts.name_of(job.uid)
                text = f"The notebook of {owner} ends early, for maintenance: {notice.text}"
                await worker.db(events.record, events.GPUDESK, "maintenance", text, tell=[owner])


def duties(worker: Worker) -> list[Duty]:
    async def keep() -> None:
        async with worker.lock(LOCK):
            await keep_reservations(worker)

    return [
        Duty("end notebooks for maintenance", partial(end_notebooks, worker), SECONDS),
        Duty("keep the reservations for maintenance", keep, RESERVATIONS_SECONDS),
    ]
