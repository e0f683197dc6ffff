"""The usage report from the tallies that the worker keeps."""

import asyncio
import contextlib
from typing import Any

from sqlalchemy import Connection, Engine

from gpudesk.core import database
from gpudesk.core.database import outside_use, transact
from gpudesk.core.durations import local
from gpudesk.core.periods import Period
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.usage import store
from gpudesk.features.usage.accounting_days import no_answer
from gpudesk.features.usage.outside_slurm import add_uses
from gpudesk.features.usage.report import Report, Scope
from gpudesk.features.usage.rollup import Progress, progress_of
from gpudesk.features.usage.tally import edges_of
from gpudesk.policy.status import timestamp
from gpudesk.runtime.worker_client import ask_worker

# The worker's own rounds are closer than this.
STALE_SECONDS = 900


async def bring_up_to_date(
    site: BaseSite, engine: Engine, user: str, max_age: float, wait_seconds: float
) -> None:
    """Has the worker read today's jobs, unless it just did. After `wait_seconds` the old tallies have to do."""
    since = await transact(engine, database.now) - max_age
    if (await transact(engine, progress_of)).tried_at < since:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(wait_seconds):
                if (await ask_worker(site, "update-usage", {}, user)).status == 200:
                    await _until_read(engine, since)


async def _until_read(engine: Engine, since: float) -> None:
    while (await transact(engine, progress_of)).tried_at < since:  # noqa: ASYNC110 - another process writes it
        await asyncio.sleep(0.2)


def stored_report(connection: Connection, site: BaseSite, period: Period, scope: Scope) -> dict[str, Any]:
    scope = scope._replace(names=site.names)
    report, progress = Report(period, scope), progress_of(connection)
    for day, by_gpu in store.capacity(connection, period).items():
        report.add_capacity(day, by_gpu)
    for day, key, tally in store.tallies(connection, period, scope):
        report.add(day, key, tally)
    now = database.now(connection)
    add_uses(report, site, outside_use.between(connection, *edges_of(site, period), scope.user), now)
    return {**report.figures(), "as_of": timestamp(progress.read_at), "notice": _notice(site, progress, now)}


def _notice(site: BaseSite, progress: Progress, now: float) -> str | None:
    age = f"The figures are those of {local(site.zone, progress.read_at)}." if progress.read_at else ""
    if progress.problem:
        return f"{no_answer(progress.problem)} {age or 'Nothing has been read from it yet.'}"
    if not progress.read_at:
        reached = f", and has reached {progress.next_day}" if progress.next_day else ""
        return f"gpudesk's worker has not yet read all of Slurm's accounting{reached}."
    if now - progress.read_at > STALE_SECONDS:
        return f"gpudesk's worker is not keeping up, or is not running. {age}"
    if progress.lacks_gpus and site.gpus:
        return "Slurm's accounting does not record GPUs. Add gres/gpu to AccountingStorageTRES in slurm.conf."
    return None
