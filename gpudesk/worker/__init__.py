"""The one service that changes Slurm, FreeIPA and folders. It listens on no port, and checks every request."""

import asyncio
from functools import partial

from gpudesk import database, deployment, freeipa_health
from gpudesk.site import Site
from gpudesk.worker import (
    answering,
    bursting,
    contacts,
    data_sets,
    enrolling,
    folders,
    labs,
    mailing,
    pool,
    reporting,
    watching,
)
from gpudesk.worker.context import Worker, repeat
from gpudesk.worker.only_one import as_only_worker
from gpudesk.worker.syncing import keep_in_step


async def work(site: Site) -> None:
    with as_only_worker(site):
        await _do_duties(site)


async def _do_duties(site: Site) -> None:
    worker = Worker(site)
    with database.failures_as_unavailable():
        database.migrate(worker.engine)
    heartbeat = partial(asyncio.to_thread, deployment.heartbeat_file(site).touch)
    await asyncio.gather(
        repeat(heartbeat, deployment.HEARTBEAT_SECONDS, "show that the worker runs"),
        repeat(
            partial(freeipa_health.check, site, "worker", worker.people),
            freeipa_health.SECONDS,
            "check FreeIPA",
        ),
        keep_in_step(worker),
        *reporting.duties(worker),
        *data_sets.duties(worker),
        *bursting.duties(worker),
        *pool.duties(worker),
        repeat(partial(answering.take_requests, worker), answering.SECONDS, "take requests"),
        repeat(partial(watching.follow_grants, worker), watching.SECONDS, "follow the grants"),
        repeat(partial(watching.free_last_gpus, worker), watching.SECONDS, "watch the nodes"),
        repeat(folders.Folders(worker).bring_in_step, folders.SECONDS, "update folders and quotas"),
        repeat(partial(contacts.copy_contacts, worker), contacts.SECONDS, "update the team page"),
        repeat(partial(mailing.send_messages, worker), mailing.SECONDS, "send mail"),
        repeat(partial(mailing.send_passwords, worker), mailing.SECONDS, "send passwords"),
        repeat(enrolling.Applier(worker).apply_courses, enrolling.SECONDS, "apply the courses"),
        repeat(partial(labs.keep_reservations, worker), labs.SECONDS, "keep the labs' reservations"),
    )
