"""Keeps the tallies of days and months, and finds the fewest that cover a period."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date

import sqlalchemy as sa

from gpudesk.core.periods import Period, month_of
from gpudesk.features.usage.report import EVERYONE, NO_KIND, Scope
from gpudesk.features.usage.tables import CAPACITY, SAMPLES, USAGE_DAYS, USAGE_MONTHS
from gpudesk.features.usage.tally import NOBODY, Tally, TallyKey, merged, without_people


def add_samples(
    connection: sa.Connection, day: date, counts: Mapping[tuple[str, str], tuple[int, int]]
) -> None:
    for (user, job_id), (samples, busy) in counts.items():
        same = (SAMPLES.c.day == day) & (SAMPLES.c.user == user) & (SAMPLES.c.job_id == job_id)
        more = {"samples": SAMPLES.c.samples + samples, "busy_samples": SAMPLES.c.busy_samples + busy}
        if not connection.execute(SAMPLES.update().where(same).values(more)).rowcount:
            connection.execute(SAMPLES.insert().values((day, user, job_id, samples, busy)))


def busy_shares(connection: sa.Connection, day: date) -> dict[tuple[str, str], float]:
    rows = connection.execute(SAMPLES.select().where(SAMPLES.c.day == day, SAMPLES.c.samples > 0))
    return {(row.user, row.job_id): row.busy_samples / row.samples for row in rows}


def replace_day(
    connection: sa.Connection, day: date, tallies: Mapping[TallyKey, Tally], capacity: Mapping[str, float]
) -> None:
    _replace(connection, USAGE_DAYS, day, tallies)
    _replace(connection, USAGE_MONTHS, day.replace(day=1), {})
    connection.execute(CAPACITY.delete().where(CAPACITY.c.day == day))
    connection.execute(CAPACITY.insert().values(day=day, by_gpu=capacity))


def months_to_sum(connection: sa.Connection, before: date) -> list[Period]:
    first = connection.scalar(sa.select(sa.func.min(USAGE_DAYS.c.day)))
    summed = _summed_months(connection)
    months = Period(first.replace(day=1), before).months() if first else ()
    return [month for month in months if month.last < before and month.first not in summed]


def sum_month(connection: sa.Connection, month: Period) -> None:
    days = _read(connection, USAGE_DAYS, month, EVERYONE)
    _replace(connection, USAGE_MONTHS, month.first, merged((key, tally) for _, key, tally in days))


def personal_days(connection: sa.Connection, period: Period) -> list[date]:
    personal = USAGE_DAYS.c.day.between(*period) & (USAGE_DAYS.c.user != NOBODY)
    return list(connection.scalars(sa.select(USAGE_DAYS.c.day).where(personal).distinct()))


def forget_people(connection: sa.Connection, day: date) -> None:
    """The day's hours stay with their accounts and GPU models."""
    rows = _read(connection, USAGE_DAYS, Period(day, day), EVERYONE)
    _replace(connection, USAGE_DAYS, day, without_people((key, tally) for _, key, tally in rows))
    _replace(connection, USAGE_MONTHS, day.replace(day=1), {})


def forget_samples(connection: sa.Connection, before: date) -> None:
    connection.execute(SAMPLES.delete().where(SAMPLES.c.day < before))


def tallies(
    connection: sa.Connection, period: Period, scope: Scope
) -> Iterator[tuple[date, TallyKey, Tally]]:
    summed = set() if period.is_by_day else _summed_months(connection)
    for part in period.months():
        is_whole = part == month_of(part.first) and part.first in summed
        yield from _read(connection, USAGE_MONTHS if is_whole else USAGE_DAYS, part, scope)


def by_kind(connection: sa.Connection, period: Period) -> dict[str, Tally]:
    """Held, measured and busy time alone, which the database can add up. The most held comes first."""
    days = USAGE_DAYS.c
    sums = [sa.func.sum(column) for column in (days.held, days.measured, days.busy)]
    query = sa.select(days.kind, *sums).where(days.day.between(*period)).group_by(days.kind)
    return {
        kind or NO_KIND: Tally(*amounts) for kind, *amounts in connection.execute(query.order_by(-sums[0]))
    }


def capacity(connection: sa.Connection, period: Period) -> dict[date, dict[str, float]]:
    rows = connection.execute(CAPACITY.select().where(CAPACITY.c.day.between(*period)))
    return {row.day: row.by_gpu for row in rows}


def _summed_months(connection: sa.Connection) -> set[date]:
    return set(connection.scalars(sa.select(USAGE_MONTHS.c.day).where(USAGE_MONTHS.c.line == 0)))


def _read(
    connection: sa.Connection, table: sa.Table, period: Period, scope: Scope
) -> Iterator[tuple[date, TallyKey, Tally]]:
    query = table.select().where(table.c.day.between(*period))
    if scope.user is not None:
        query = query.where(table.c.user == scope.user)
    if scope.account:
        query = query.where(table.c.account == scope.account)
    # Fetched at once, because SQLite lets nobody write while a query is open.
    rows = connection.execute(query).all()
    for day, _, user, account, gpu, held, measured, busy, won_back, waits, hours, kind in rows:
        tally = Tally(held, measured, busy, won_back, defaultdict(int, waits), defaultdict(float, hours))
        yield day, TallyKey(user, account, gpu, kind), tally


def _replace(
    connection: sa.Connection, table: sa.Table, day: date, tallies: Mapping[TallyKey, Tally]
) -> None:
    rows = [
        {
            "day": day,
            "line": line,
            **key._asdict(),
            **{name: getattr(tally, name) for name in ("held", "measured", "busy", "won_back")},
            "waits": list(tally.waits.items()),
            "hours": [(hour, round(seconds, 2)) for hour, seconds in tally.hours.items()],
        }
        for line, (key, tally) in enumerate(tallies.items())
    ]
    connection.execute(table.delete().where(table.c.day == day))
    if rows:
        connection.execute(table.insert(), rows)
