"""Adds the use outside Slurm to a report. It is tallied when asked for, so it needs nothing of slurmdbd."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import date

from gpudesk.adapters.slurm.gres import Gres
from gpudesk.adapters.slurm.history import Allocation
from gpudesk.core.database.outside_use import Use
from gpudesk.core.periods import Period, day_of
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.usage.report import Report
from gpudesk.features.usage.tally import edges_of, first_personal_day, tally_day, without_people


def add_uses(report: Report, site: BaseSite, uses: Iterable[Use], now: float) -> None:
    scope, (start, end) = report.scope, edges_of(site, report.period)
    runs: dict[tuple[str, date], list[Allocation]] = defaultdict(list)
    for use in uses:
        if scope.account not in (None, use.account):
            continue
        began, ended, gres = int(use.start), int(max(use.start, use.end)), (Gres("gpu", use.gpu, use.gpus),)
        run = Allocation(use.key, use.user, use.account, gres, began, ended, use.waited)
        run = run._replace(given_back=use.given_back, kind="outside Slurm")
        first, last = (day_of(moment, site.zone) for moment in (max(began, start), min(ended, end - 1, now)))
        for day in Period(first, last).days():
            runs[use.source, day].append(run)
    personal_from = first_personal_day(site, now)
    for (source, day), of_day in runs.items():
        tallies = tally_day(site, day, of_day, {}, now)
        if day < personal_from:
            tallies = without_people(tallies.items()) if scope.user is None else {}
        for key, tally in tallies.items():
            report.add(day, key, replace(tally, outside=tally.held), source)
