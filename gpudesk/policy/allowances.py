"""Each of a person's budgets of GPU hours, and what is left of it."""

from collections.abc import Collection
from typing import NamedTuple

from gpudesk.adapters.slurm.limits import Limits
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.choice import RENEWED
from gpudesk.policy.offers import offers_for
from gpudesk.policy.records import Elsewhere, Records


class Allowance(NamedTuple):
    title: str
    minutes_left: int
    minutes: int
    period: str

    @property
    def words(self) -> str:
        left, whole = (f"{round(minutes / 60, 1):g}" for minutes in (self.minutes_left, self.minutes))
        return f"{self.title}: {left} of {whole} GPU hours are left. They are renewed {RENEWED[self.period]}."


def allowances(
    site: BaseSite, user: str, groups: Collection[str], records: Records, limits: Limits | None
) -> list[Allowance]:
    titles, own = {}, site.names.account_of(site.group_of(groups) or "")
    for offer in (one for one in offers_for(site, groups, records, user, limits).values() if one.profile.gpu):
        is_exception = offer.account == site.names.exception_account(offer.profile_name)
        titles[offer.account] = (
            offer.course.title if offer.course else offer.title if is_exception else "Own work"
        )
        titles |= {site.names.project_account(project.name): project.title for project in offer.projects}
    times, in_pods = limits.gpu_time.get(user, {}) if limits else {}, records.elsewhere.get(user, Elsewhere())
    if own in times:
        times = {**times, own: in_pods.added_to(times[own])}
    return [
        Allowance(title, time.minutes_left, time.limit_minutes or 0, site.scheduling.period)
        for account, title in titles.items()
        if (time := times.get(account)) and time.minutes_left is not None
    ]
