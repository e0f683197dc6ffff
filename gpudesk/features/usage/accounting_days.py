"""Reads Slurm's accounting one day at a time, so that memory does not grow with the period."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from datetime import date

from gpudesk.adapters.slurm import history
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.core.periods import Period
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.usage.tally import Tally, TallyKey, capacity_of_day, edges_of, tally_day

BusyShares = Callable[[date], Awaitable[Mapping[tuple[str, str], float]]]


def no_answer(detail: str) -> str:
    last_line = detail.strip().rpartition("\n")[2]
    return f"Slurm's accounting service, slurmdbd, is not answering ({last_line})."


async def read_days(
    site: BaseSite,
    slurm: Slurm,
    period: Period,
    sizes: list[history.ClusterSize],
    now: float,
    user: str | None = None,
    busy_shares: BusyShares | None = None,
) -> AsyncIterator[tuple[date, dict[TallyKey, Tally], dict[str, float]]]:
    """Each day's tallies and capacity."""
    for day in period.days():
        runs = await history.runs_between(slurm, *edges_of(site, Period(day, day)), user)
        # Slurm may have purged its older events, and kept the jobs.
        if sizes and runs and (earliest := min(run.start for run in runs)) < sizes[0].start:
            sizes = [sizes[0]._replace(start=earliest), *sizes[1:]]
        shares = await busy_shares(day) if busy_shares else {}
        tallies = await asyncio.to_thread(tally_day, site, day, runs, shares, now)
        yield day, tallies, capacity_of_day(site, day, sizes, now)
