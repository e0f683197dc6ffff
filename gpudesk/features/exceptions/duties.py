"""Ends exceptions on time, and warns beforehand where that could cost work."""

from functools import partial

from sqlalchemy import Connection

from gpudesk.core import database
from gpudesk.core.database import events
from gpudesk.core.periodic import Duty
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.exceptions import actions, store
from gpudesk.runtime.worker import Worker

SECONDS = 20
WARN_SECONDS = 3 * 86400


def _follow(connection: Connection, site: BaseSite) -> None:
    for row in store.unfinished(connection):
        left = row.ends_at - database.now(connection)
        if left < 0:
            actions.end(connection, site, row, events.GPUDESK, "lapsed")
        elif row.state == "granted" and row.storage_gb and left < WARN_SECONDS and not row.is_warned:
            store.change(connection, row, is_warned=True)
            text = f"{row.user} has {actions.words(site, row)}. After that, a home over its quota takes no new files."
            events.record(connection, events.GPUDESK, "exception ends soon", text, warn=row.user)


async def follow_exceptions(worker: Worker) -> None:
    """Slurm's accounts and the quotas follow the records by themselves."""
    async with worker.lock(actions.LOCK):
        await worker.db(_follow, worker.site)


def duties(worker: Worker) -> list[Duty]:
    return [Duty("follow the exceptions", partial(follow_exceptions, worker), SECONDS)]
