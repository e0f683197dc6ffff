"""Adds the runs of jobs up, one day at a time."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from gpudesk.adapters.slurm.gres import Gres, total
from gpudesk.adapters.slurm.history import Allocation, ClusterSize
from gpudesk.core.periods import DAY, EARLIEST, Period, day_of, start_of
from gpudesk.core.settings.site import BaseSite

NOBODY = ""
"""The user of records that are no longer personal."""


class TallyKey(NamedTuple):
    user: str
    account: str
    gpu: str
    kind: str = ""
    """Of the job. Older records have none."""


@dataclass(slots=True)
class Tally:
    """In GPU seconds."""

    held: float = 0
    measured: float = 0
    """The part of `held` that belongs to jobs which reported their load."""
    busy: float = 0
    won_back: float = 0
    waits: defaultdict[int, int] = field(default_factory=lambda: defaultdict(int))
    """How many runs began after each wait. Waits are rounded, which keeps this small."""
    hours: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))
    """`held` by the hour of the week, from Monday 00:00."""
    outside: float = 0
    """The part of `held` that was not Slurm's. Only a report has any."""

    @property
    def runs(self) -> int:
        return sum(self.waits.values())

    def add(self, other: "Tally", with_hours: bool = True) -> None:
        self.held += other.held
        self.measured += other.measured
        self.busy += other.busy
        self.won_back += other.won_back
        self.outside += other.outside
        for wait, count in other.waits.items():
            self.waits[wait] += count
        if with_hours:
            for hour, seconds in other.hours.items():
                self.hours[hour] += seconds

    def wait_at(self, share: float) -> int | None:
        """The shortest wait that this share of the runs did not exceed."""
        left = math.ceil(round(share * self.runs, 6))
        for wait in sorted(self.waits):
            if (left := left - self.waits[wait]) <= 0:
                return wait
        return None


def edges_of(site: BaseSite, period: Period) -> tuple[int, int]:
    return start_of(period.first, site.zone), start_of(period.last + DAY, site.zone)


def in_gpus(
    site: BaseSite, gres: tuple[Gres, ...], kinds: Sequence[str] = ("gpu", "shard")
) -> dict[str, float]:
    """By model. What Slurm counts under no model comes under the empty name."""
    found: dict[str, float] = defaultdict(float)
    for kind in kinds:
        amounts = {each.model: each.amount for each in gres if each.kind == kind and each.model}
        amounts[""] = total(gres, kind) - sum(amounts.values())
        for model, amount in amounts.items():
            if amount:
                found[model] += amount / (_shares_of(site, model) if kind == "shard" else 1)
    return found


def _shares_of(site: BaseSite, model: str) -> int:
    if model in site.gpus:
        return site.gpus[model].shares or 1
    return max((gpu.shares or 1 for gpu in site.gpus.values()), default=1)


def tally_day(
    site: BaseSite,
    day: date,
    runs: Iterable[Allocation],
    busy_shares: Mapping[tuple[str, str], float],
    now: float,
) -> dict[TallyKey, Tally]:
    """Only what lies within the day counts. `busy_shares` is by user and job."""
    midnight, next_midnight = edges_of(site, Period(day, day))
    # A day has 23 or 25 hours when the clocks change.
    edges = [*range(midnight, next_midnight, 3600), next_midnight]
    hours = [day.weekday() * 24 + datetime.fromtimestamp(edge, site.zone).hour for edge in edges]
    tallies: dict[TallyKey, Tally] = defaultdict(Tally)
    for run in runs:
        ended = now if run.end is None else run.end
        start, end = max(run.start, midnight), min(ended, next_midnight, now)
        began_today = midnight <= run.start < next_midnight
        if end <= start and not began_today:
            continue
        # Slurm does not say when a job was suspended, so that time is taken off evenly.
        awake = max(0, 1 - run.suspended / max(1, ended - run.start))
        busy_share = busy_shares.get((run.user, run.job_id))
        for number, (model, gpus) in enumerate(in_gpus(site, run.gres).items()):
            tally = tallies[TallyKey(run.user, run.account, model, run.kind)]
            held = max(0, end - start) * gpus * awake
            tally.held += held
            if busy_share is not None:
                tally.measured += held
                tally.busy += held * busy_share
            if ended <= next_midnight:
                tally.won_back += run.given_back * gpus
            if began_today and not number:
                tally.waits[round(run.waited, 2 - len(str(run.waited)))] += 1
            at = bisect_right(edges, start) - 1
            while edges[at] < end:
                tally.hours[hours[at]] += (min(end, edges[at + 1]) - max(start, edges[at])) * gpus * awake
                at += 1
    return tallies


def merged(tallies: Iterable[tuple[TallyKey, Tally]]) -> dict[TallyKey, Tally]:
    found: dict[TallyKey, Tally] = defaultdict(Tally)
    for key, tally in tallies:
        found[key].add(tally)
    return found


def first_personal_day(site: BaseSite, now: float) -> date:
    return max(EARLIEST, day_of(now, site.zone) - (site.usage.keep_personal_days - 1) * DAY)


def without_people(tallies: Iterable[tuple[TallyKey, Tally]]) -> dict[TallyKey, Tally]:
    return merged((key._replace(user=NOBODY), tally) for key, tally in tallies)


def capacity_of_day(site: BaseSite, day: date, sizes: Iterable[ClusterSize], now: float) -> dict[str, float]:
    """GPU seconds by model. Nodes that were down count too, as they were paid for."""
    start, end = start_of(day, site.zone), min(start_of(day + DAY, site.zone), now)
    found: dict[str, float] = defaultdict(float)
    for size in sizes:
        if (seconds := min(end, size.end or end) - max(start, size.start)) > 0:
            for model, gpus in in_gpus(site, size.gres, ["gpu"]).items():
                found[model] += seconds * gpus
    return found
