"""Brings the kept tallies up to date with Slurm's accounting. A day is read until it is settled, then never again."""

from datetime import date

from pydantic import BaseModel
from sqlalchemy import Connection, Engine

from gpudesk.adapters.slurm import history
from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk.core import database
from gpudesk.core.database import marks, outside_use, transact
from gpudesk.core.periods import DAY, EARLIEST, Period, day_of, start_of
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.usage import store
from gpudesk.features.usage.accounting_days import read_days
from gpudesk.features.usage.tally import NOBODY, first_personal_day, without_people

# slurmctld holds records back while slurmdbd is down, and delivers them some time after its return.
LATE_SECONDS = 3600


class Progress(BaseModel):
    next_day: date | None = None
    """The first that is not settled."""
    personal_from: date = EARLIEST
    read_at: float | None = None
    tried_at: float = 0
    """When the last round that has ended began."""
    failed_at: float = 0
    silent_since: float = 0
    problem: str = ""
    lacks_gpus: bool = False


def progress_of(connection: Connection) -> Progress:
    return Progress.model_validate(marks.read(connection, "roll-up") or {})


async def roll_up(site: BaseSite, slurm: Slurm, engine: Engine, again_from: date | None = None) -> None:
    """Each day is replaced whole, so a crash or a second run counts nothing twice."""
    now = await transact(engine, database.now)
    progress = await transact(engine, progress_of)
    today = day_of(now, site.zone)
    personal_from = first_personal_day(site, now)

    async def save() -> None:
        await transact(engine, marks.write, "roll-up", progress.model_dump(mode="json"))

    async def busy_shares(day: date) -> dict[tuple[str, str], float]:
        return await transact(engine, store.busy_shares, day)

    # First, as it must not depend on Slurm.
    expired = Period(progress.personal_from, personal_from - DAY)
    for day in await transact(engine, store.personal_days, expired):
        await transact(engine, store.forget_people, day)
    await transact(engine, store.forget_samples, personal_from)
    await transact(engine, outside_use.forget_people, start_of(personal_from, site.zone), NOBODY)
    progress.personal_from = personal_from
    is_catching_up = bool(progress.problem) or now - progress.failed_at < LATE_SECONDS
    if again_from:
        progress.next_day = min(again_from, progress.next_day or today)
    try:
        sizes = await history.sizes(slurm)
        first = min(today, progress.next_day or (day_of(sizes[0].start, site.zone) if sizes else today))
        progress.next_day, progress.lacks_gpus = first, bool(sizes) and not sizes[-1].gres
        unsettled = day_of((progress.silent_since if is_catching_up else now) - LATE_SECONDS, site.zone)
        days = read_days(site, slurm, Period(first, today), sizes, now, busy_shares=busy_shares)
        async for day, tallies, capacity in days:
            kept = tallies if day >= personal_from else without_people(tallies.items())
            await transact(engine, store.replace_day, day, kept, capacity)
            if day < unsettled:
                progress.next_day = day + DAY
                await save()
        progress.read_at, progress.problem = now, ""
    except NoAnswer as failure:
        if not is_catching_up:
            progress.silent_since = progress.read_at or now
        progress.failed_at, progress.problem = now, failure.detail
    for month in await transact(engine, store.months_to_sum, progress.next_day or EARLIEST):
        await transact(engine, store.sum_month, month)
    progress.tried_at = now
    await save()
