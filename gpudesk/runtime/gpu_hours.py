"""Counts the GPU hours below a parent account, and ends the jobs that Slurm has let go beyond them."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpudesk.adapters.slurm import control, history
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.sacct import Row
from gpudesk.core.errors import Refusal
from gpudesk.core.periods import period_start
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy import parent_account
from gpudesk.policy.associations import GroupsOf, Member
from gpudesk.policy.records import Records

log = logging.getLogger("gpudesk")
# More than the count's steps and the worker's rounds add to a job that Slurm has rightly started.
SLACK_MINUTES = 15
NEW_SECONDS = 120


class Count(NamedTuple):
    """Of this period."""

    minutes: Mapping[Member, int]
    running: Sequence[Row]


async def count(site: BaseSite, slurm: Slurm, records: Records, now: float) -> Count:
    accounts = [site.names.account_of(name) for name, group in site.groups.items() if group.gpu_hours]
    accounts += [site.names.course_account(course.name) for course in records.courses if course.is_open]
    since = period_start(site.scheduling.period, now, site.zone)
    runs = await history.runs_under(slurm, accounts, since) if accounts else []
    running = [run for run in runs if run.state == "RUNNING" and run.gres]
    return Count(parent_account.used_minutes(site, runs, since, now), running)


async def end_overruns(
    site: BaseSite, slurm: Slurm, groups_of: GroupsOf, records: Records, used: Count
) -> None:
    """For a Slurm that enforces no limits, a QOS that replaces gpudesk's, and hours that were taken away."""
    for run in used.running:
        offers = parent_account.offers_by_account(site, run.user, groups_of.get(run.user, ()), records)
        hours = offers[run.account][0].gpu_hours if run.account in offers else None
        if not hours or used.minutes.get((run.account, run.user), 0) < hours * 60 + SLACK_MINUTES:
            continue
        # A time limit gives a notebook its warning and the time to save. For a new job it would be free GPU time.
        minutes = math.ceil(run.seconds / 60 + site.scheduling.grace_minutes)
        try:
            if run.seconds < NEW_SECONDS:
                await control.cancel(slurm, run.job_id)
            elif minutes < (run.minutes or math.inf):
                await control.set_time_limit(slurm, run.job_id, minutes)
            else:
                continue
        except Refusal as refusal:
            log.warning("Job %s goes on beyond the GPU hours of %s. %s", run.job_id, run.user, refusal.cause)
        else:
            log.info("Ending job %s, which is beyond the GPU hours of %s", run.job_id, run.user)
