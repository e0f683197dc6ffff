"""The month's cloud bill, counted so that it can only turn out lower."""

from collections.abc import Iterable
from datetime import datetime, tzinfo
from typing import NamedTuple

from gpudesk.features.cloud.settings import Burst

# From a job's time limit to its last process, and from then to Slurm's next look at idle nodes.
SLACK_SECONDS = 120
# An instance is stopped this long before the time that is paid for ends.
STOP_SECONDS = 30
SHORTEST_BILL_SECONDS = 60


class Rental(NamedTuple):
    """One instance, from the call that starts it to the one that has stopped it."""

    id: int
    node: str
    per_hour: float
    started_at: float
    paid_until: float
    ended_at: float | None = None
    problem: str = ""

    def cost(self, start: float, end: float) -> float:
        end = max(end, self.started_at + SHORTEST_BILL_SECONDS) if self.ended_at else end
        return self.per_hour * max(0, end - max(start, self.started_at)) / 3600


class BudgetStatus(NamedTuple):
    budget: float
    spent: float
    promised: float
    """To instances that run, and to jobs that may get one. What reaches into next month counts too."""

    @property
    def left(self) -> float:
        return self.budget - self.spent - self.promised

    def covers(self, amount: float) -> bool:
        # A promise is later drawn in full, and the two sums may differ in their last digit.
        return amount <= self.left + 1e-6


def month_start(now: float, zone: tzinfo) -> float:
    first = datetime.fromtimestamp(now, zone).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    return first.timestamp()


def budget_status(
    budget: float, rentals: Iterable[Rental], to_jobs: float, since: float, now: float
) -> BudgetStatus:
    spent, promised = 0.0, to_jobs
    for rental in rentals:
        spent += rental.cost(since, rental.ended_at or now)
        promised += 0 if rental.ended_at else rental.cost(now, rental.paid_until)
    return BudgetStatus(budget, spent, promised)


def tail_seconds(burst: Burst) -> float:
    """What is paid for after a node's last job."""
    return burst.idle_minutes * 60 + SLACK_SECONDS + STOP_SECONDS


def longest_rental(burst: Burst, minutes: int) -> float:
    """In seconds, for a job that has a node to itself and runs to its time limit."""
    return (burst.boot_minutes + minutes) * 60 + tail_seconds(burst)
