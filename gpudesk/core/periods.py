"""Periods of whole days, in the site's time zone."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from gpudesk.core.errors import Refusal

DAY = timedelta(days=1)
EARLIEST, LATEST = date(2000, 1, 1), date(2199, 12, 31)
DEFAULT_DAYS = 30
LONGEST_BY_DAY = 92


class Period(NamedTuple):
    first: date
    last: date

    @property
    def is_by_day(self) -> bool:
        return (self.last - self.first).days < LONGEST_BY_DAY

    def days(self) -> Iterator[date]:
        return (self.first + DAY * number for number in range((self.last - self.first).days + 1))

    def months(self) -> Iterator["Period"]:
        """The parts of it that lie in each month."""
        first = self.first
        while first <= self.last:
            yield Period(first, last := min(month_of(first).last, self.last))
            first = last + DAY


def month_of(day: date) -> Period:
    first = day.replace(day=1)
    return Period(first, (first + 31 * DAY).replace(day=1) - DAY)


def day_of(moment: float, zone: tzinfo) -> date:
    return datetime.fromtimestamp(moment, zone).date()


def start_of(day: date, zone: tzinfo) -> int:
    return int(datetime.combine(day, time(), zone).timestamp())


def period_start(period: str, now: float, zone: tzinfo) -> int:
    """Of GPU hours. These are the days on which Slurm renews them."""
    today = day_of(now, zone)
    first = {
        "day": today,
        "week": today - timedelta(days=today.isoweekday() % 7),
        "month": today.replace(day=1),
        "quarter": today.replace(month=today.month - (today.month - 1) % 3, day=1),
        "year": today.replace(month=1, day=1),
    }
    return start_of(first[period], zone)


def read_period(first: str | None, last: str | None, today: date) -> Period:
    """It ends today at the latest."""
    end = min(_read_day(last), today) if last else today
    start = _read_day(first) if first else end - (DEFAULT_DAYS - 1) * DAY
    if start > end:
        raise Refusal(f"The period would begin on {start}, after its end.", f"Begin it by {end}.")
    return Period(start, end)


def _read_day(text: str) -> date:
    try:
        if EARLIEST <= (day := date.fromisoformat(text.strip())) <= LATEST:
            return day
    except ValueError:
        pass
    raise Refusal(
        f"{text[:40]!r} is not a day from {EARLIEST.year} to {LATEST.year}.", "Write it like 2027-01-31."
    )
