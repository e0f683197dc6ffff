"""Reads Slurm's accounting one day at a time, so that memory does not grow with the period."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from datetime import date
from typing import Any

from gpudesk.adapters.slurm import history
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.core.database.outside_use import Use
from gpudesk.core.periods import DAY, Period, day_of, start_of
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.usage.outside_slurm import add_uses
from gpudesk.features.usage.report import Report, Scope
from gpudesk.features.usage.tally import Key, Tally, capacity_of_day, tally_day
from gpudesk.policy.status import timestamp

BusyShares = Callable[[date], Awaitable[Mapping[tuple[str, str], float]]]


def no_answer(detail: str) -> str:
    last_line = detail.strip().rpartition("\n")[2]
    return f"Slurm's accounting service, slurmdbd, is not answering ({last_line})."


async def read_days(
    site: BaseSite,
    slurm: Slurm,
    period: Period,
    sizes: list[history.Size],
    now: float,
    user: str | None = None,
    busy_shares: BusyShares | None = None,
) -> AsyncIterator[tuple[date, dict[Key, Tally], dict[str, float]]]:
    """Each day's tallies and capacity."""
    for day in period.days():
        runs = await history.runs_between(
            slurm, start_of(day, site.zone), start_of(day + DAY, site.zone), user
        )
        # Slurm may have purged its older events, and kept the jobs.
        if sizes and runs and (earliest := min(run.start for run in runs)) < sizes[0].start:
            sizes = [sizes[0]._replace(start=earliest), *sizes[1:]]
        shares = await busy_shares(day) if busy_shares else {}
        tallies = await asyncio.to_thread(tally_day, site, day, runs, shares, now)
        yield day, tallies, capacity_of_day(site, day, sizes, now)


async def report_from_slurm(
    site: BaseSite, slurm: Slurm, period: Period, scope: Scope, outside: Iterable[Use] = ()
) -> dict[str, Any]:
    """For someone who cannot read gpudesk's database. It lacks the busy hours, which Slurm does not know."""
    now, report, sizes = time.time(), Report(period, scope), await history.sizes(slurm)
    known = Period(max(period.first, day_of(sizes[0].start, site.zone)), period.last) if sizes else period
    async for day, tallies, capacity in read_days(site, slurm, known, sizes, now, scope.user):
        report.add_capacity(day, capacity)
        for key, tally in tallies.items():
            if scope.account in (None, key.account):
                report.add(day, key, tally)
    add_uses(outside, report, site, period, scope, now)
    return {**report.figures(), "as_of": timestamp(now), "notice": None}
