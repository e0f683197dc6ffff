"""The usage report straight from sacct, for someone who cannot read gpudesk's database."""

import sys
import time
from typing import Any

from gpudesk.adapters.slurm import history
from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk.core.database.outside_use import Use
from gpudesk.core.errors import Unavailable
from gpudesk.core.periods import Period, day_of
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.usage.accounting_days import no_answer, read_days
from gpudesk.features.usage.outside_slurm import add_uses
from gpudesk.features.usage.report import Report, Scope
from gpudesk.features.usage.tally import edges_of
from gpudesk.policy.status import timestamp
from gpudesk.runtime.worker_client import ask_worker


async def live_report(site: BaseSite, slurm: Slurm, period: Period, scope: Scope) -> dict[str, Any]:
    """It lacks the busy hours, which Slurm does not know."""
    scope = scope._replace(names=site.names)
    outside = await _use_outside_slurm(site, period, scope) if site.has_gpus_outside_slurm else []
    now, report = time.time(), Report(period, scope)
    try:
        sizes = await history.sizes(slurm)
        known = Period(max(period.first, day_of(sizes[0].start, site.zone)), period.last) if sizes else period
        async for day, tallies, capacity in read_days(site, slurm, known, sizes, now, scope.user):
            report.add_capacity(day, capacity)
            for key, tally in tallies.items():
                if scope.account in (None, key.account):
                    report.add(day, key, tally)
    except NoAnswer as failure:
        raise Unavailable(no_answer(failure.detail), failure.next_step) from None
    add_uses(report, site, outside, now)
    return {**report.figures(), "as_of": timestamp(now), "notice": None}


async def _use_outside_slurm(site: BaseSite, period: Period, scope: Scope) -> list[Use]:
    start, end = edges_of(site, period)
    answer = await ask_worker(site, "outside-use", {"start": start, "end": end, "user": scope.user})
    if answer.status != 200:
        print(f"The use outside Slurm is left out. {answer.message}", file=sys.stderr)
    return [Use(*row) for row in answer.result or ()]
