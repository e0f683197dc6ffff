"""Compares the site file and FreeIPA's groups with Slurm's accounting, and removes the difference."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from gpudesk.adapters.slurm import accounting, control
from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk.adapters.slurm.limits import SSHARE, Limits, read_gpu_time
from gpudesk.adapters.slurm.reader import CommandReader
from gpudesk.adapters.unix_accounts import UnixAccounts
from gpudesk.core import names
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.associations import (
    CLOSED,
    GroupsOf,
    Member,
    new_default_accounts,
    site_accounts,
    used_up,
    wanted_accounting,
    with_leavers_closed,
)
from gpudesk.policy.records import Records
from gpudesk.runtime import accounts_ownership, former_defaults


@dataclass(frozen=True)
class Facts:
    """All that Slurm's accounting depends on, besides the site file."""

    groups_of: GroupsOf
    records: Records

    def members_of(self, project: str) -> list[str]:
        group = names.project_group(project)
        return sorted(user for user, own in self.groups_of.items() if group in own)


async def without_hours(site: BaseSite, slurm: Slurm) -> Collection[Member]:
    return () if site.slurm.has_own_accounts else used_up(Limits(await slurm.query(SSHARE, read_gpu_time)))


class StepsFailed(Refusal):
    """Slurm answers, but does not take some of the steps."""


async def plan(site: BaseSite, slurm: Slurm, facts: Facts) -> list[list[str]]:
    if site.slurm.has_own_accounts:
        return []
    actual, used = await accounting.read_accounting(slurm), await without_hours(site, slurm)
    # This takes seconds for thousands of users.
    wanted = await asyncio.to_thread(wanted_accounting, site, facts.groups_of, facts.records, used)
    await accounts_ownership.refuse_what_is_not_own(site, slurm, wanted, actual)
    wanted = with_leavers_closed(facts.groups_of, facts.records, wanted, actual)
    leavers = {user for (_, user), settings in wanted.members.items() if settings == CLOSED}
    former = await former_defaults.read(site) if leavers & site_accounts(actual).keys() else {}
    wanted = replace(
        wanted,
        default_accounts=new_default_accounts(wanted, actual, former),
        mark=accounts_ownership.mark_of(site, actual.cluster),
    )
    return await asyncio.to_thread(accounting.plan, wanted, actual)


async def apply(
    site: BaseSite, slurm: Slurm, accounts: UnixAccounts, facts: Facts, report: Callable[[list[str]], None]
) -> bool:
    """False if there was nothing to do. Every step stands alone, so the next run finishes an interrupted one."""
    steps = await plan(site, slurm, facts)
    had_work = bool(steps)
    await _take(site, slurm, accounts, facts, steps, report)
    # Whose hours are used up follows from the limits that have just been set.
    if any("GrpTRESMins" in word for step in steps for word in step):
        await _take(site, slurm, accounts, facts, await plan(site, slurm, facts), report)
    return had_work


async def _take(
    site: BaseSite,
    slurm: Slurm,
    accounts: UnixAccounts,
    facts: Facts,
    steps: list[list[str]],
    report: Callable[[list[str]], None],
) -> None:
    failed: dict[str, str] = {}
    while steps:
        step, *steps = steps
        values = dict(word.split("=", 1) for word in step if "=" in word)
        if "DefaultAccount" in values:
            await former_defaults.remember(site, slurm, values["cluster"], values["name"].split(","))
        try:
            await accounting.apply(slurm, step)
        except NoAnswer as failure:
            # sacctmgr also fails when the worker and an administrator apply at once, and the other was first.
            steps = await plan(site, slurm, facts)
            failed |= {" ".join(step): failure.detail} if step in steps else {}
            # One step that Slurm will not take must not keep everyone after it out.
            steps = [each for each in steps if " ".join(each) not in failed]
        else:
            report(step)
            await _cancel_what_cannot_start(slurm, accounts, values)
    if failed:
        causes = (f"`sacctmgr {words[:200]}` failed: {why}." for words, why in failed.items())
        raise StepsFailed(" ".join(causes), "The other steps are done.")


async def _cancel_what_cannot_start(slurm: Slurm, accounts: UnixAccounts, step: dict[str, str]) -> None:
    """The waiting jobs of a closed association would wait for ever, and count against their owner."""
    if CLOSED.items() <= step.items():
        uids = {account.pw_uid for account in (await accounts.known(step["name"].split(","))).values()}
        for job in await CommandReader(slurm).jobs():
            if job.is_waiting and job.account == step["account"] and job.uid in uids:
                await control.cancel_waiting(slurm, job.id)
