"""Runs the worker: its socket, its own duties and those of the features."""

import asyncio
from functools import partial

from gpudesk.adapters.freeipa import health
from gpudesk.app.site import Site
from gpudesk.app.worker.listener import listen
from gpudesk.app.worker.single_instance import as_only_worker
from gpudesk.core import database, deployment
from gpudesk.core.periodic import Duty, repeat
from gpudesk.runtime import hooks, slurm_accounts
from gpudesk.runtime.adapters import Adapters
from gpudesk.runtime.worker import Worker, log


async def work(site: Site, adapters: Adapters) -> None:
    with as_only_worker(site):
        worker = Worker(site, adapters)
        with database.failures_as_unavailable():
            database.migrate(worker.engine)
        heartbeat = partial(asyncio.to_thread, deployment.heartbeat_file(site).touch)
        duties = [
            Duty("show that the worker runs", heartbeat, deployment.HEARTBEAT_SECONDS),
            Duty("check FreeIPA", partial(health.check, site, "worker", worker.people), health.SECONDS),
            slurm_accounts.duty(worker),
            *(duty for duties_of in hooks.DUTIES.of(site) for duty in duties_of(worker)),
        ]
        async with await listen(worker):
            await asyncio.gather(*(repeat(duty, worker.clock, log) for duty in duties))
