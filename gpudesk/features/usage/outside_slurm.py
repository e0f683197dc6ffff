"""Adds the use outside Slurm to a report. It is tallied when asked for, so it needs nothing of slurmdbd."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from sqlalchemy import Connection

from gpudesk.adapters.slurm.gres import Gres
from gpudesk.adapters.slurm.history import Run
from gpudesk.core.database import outside_use
from gpudesk.core.periods import DAY, Period, day_of, start_of
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.usage.report import Report, Scope
from gpudesk.features.usage.tally import first_personal_day, tally_day, without_people


def edges_of(site: BaseSite, period: Period) -> tuple[int, int]:
    return start_of(period.first, site.zone), start_of(period.last + DAY, site.zone)


def add_outside_use(
    connection: Connection, report: Report, site: BaseSite, period: Period, scope: Scope, now: float
) -> None:
    uses = outside_use.between(connection, *edges_of(site, period), scope.user)
    add_uses(uses, report, site, period, scope, now)


def add_uses(
    uses: Iterable[outside_use.Use], report: Report, site: BaseSite, period: Period, scope: Scope, now: float
) -> None:
    start, end = edges_of(site, period)
    runs: dict[tuple[str, date], list[Run]] = defaultdict(list)
    for use in uses:
        if scope.account not in (None, use.account):
            continue
        began, ended, gres = int(use.start), int(max(use.start, use.end)), (Gres("gpu", use.gpu, use.gpus),)
        run = Run(use.key, use.user, use.account, gres, began, ended, use.waited, given_back=use.given_back)
        first, last = (day_of(moment, site.zone) for moment in (max(began, start), min(ended, end - 1, now)))
        for day in Period(first, last).days():
            runs[use.source, day].append(run)
    personal_from = first_personal_day(site, now)
    for (source, day), of_day in runs.items():
        tallies = tally_day(site, day, of_day, {}, now)
        if day < personal_from:
            tallies = without_people(tallies.items()) if scope.user is None else {}
        for key, tally in tallies.items():
            report.add_outside(source, day, key, tally)
