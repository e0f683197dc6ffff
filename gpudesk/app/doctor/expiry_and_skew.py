"""Judges when certificates and passwords expire, and how far clocks differ."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime

from gpudesk.core.verdict import Verdict, failed, ok, warning

WARN_DAYS = 30
WARN_SKEW_SECONDS = 10
# Slurm's job credentials last 120 s by default. Kerberos and MUNGE give up at 300 s.
FAIL_SKEW_SECONDS = 120


def day(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d}"


def expiry(what: str, ends: float, mend: str) -> Iterator[Verdict]:
    if ends <= time.time():
        yield failed(f"{what} expired on {day(ends)}.", mend)
    elif ends < time.time() + WARN_DAYS * 86400:
        yield warning(f"{what} expires on {day(ends)}.", mend)


def clock_skew(machine: str, seconds_ahead: float) -> Verdict:
    seconds = abs(seconds_ahead)
    if seconds < WARN_SKEW_SECONDS:
        return ok(f"The clock of {machine} agrees with this machine's.")
    return (warning if seconds < FAIL_SKEW_SECONDS else failed)(
        f"The clock of {machine} is {seconds:.0f} s {'ahead of' if seconds_ahead > 0 else 'behind'} this machine's.",
        "Keep both in time with chrony. `chronyc tracking` shows which one is off.",
    )
