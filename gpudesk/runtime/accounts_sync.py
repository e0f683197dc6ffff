"""Compares the site file and FreeIPA's groups with Slurm's accounting, and removes the difference."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from gpudesk.adapters.slurm import accounting, control, diagnosis, history
from gpudesk.adapters.slurm.accounting import Accounting
from gpudesk.adapters.slurm.association_limits import Numbers
from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk.adapters.slurm.existing_accounts import read_numbers
from gpudesk.adapters.slurm.limits import SSHARE, Limits, read_gpu_time
from gpudesk.adapters.slurm.reader import CommandReader
from gpudesk.adapters.unix_accounts import UnixAccounts
from gpudesk.core import names
from gpudesk.core.deployment import account_of
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.account_turns import account_in_turn
from gpudesk.policy.associations import (
    CLOSED,
    GroupsOf,
    Member,
    new_default_accounts,
    site_accounts,
    used_up,
    wanted_accounting,
    with_leavers_closed,
    without_former_limits,
)
from gpudesk.policy.parent_account import lowered_budgets, resources, wanted_below_parent
from gpudesk.policy.records import Records
from gpudesk.runtime import accounts_ownership, former_defaults, gpu_hours
from gpudesk.runtime.drift import Drift


@dataclass(frozen=True)
class Facts:
    """All that Slurm's accounting depends on, besides the site file."""

    groups_of: GroupsOf
    records: Records
    gpu_minutes: Mapping[Member, int] | None = None
    """Used in this period, below a parent account. None if they have yet to be counted."""
    turns: Mapping[str, str] = field(default_factory=dict)

    def members_of(self, project: str) -> list[str]:
        group = names.project_group(project)
        return sorted(user for user, own in self.groups_of.items() if group in own)


async def without_hours(site: BaseSite, slurm: Slurm) -> Collection[Member]:
    return () if site.slurm.has_own_accounts else used_up(Limits(await slurm.query(SSHARE, read_gpu_time)))


async def account_turns(
    site: BaseSite, slurm: Slurm, accounts: UnixAccounts, records: Records
) -> dict[str, str]:
    users = [user for user, in_pods in records.elsewhere.items() if in_pods.gpus]
    if site.slurm.has_own_accounts or not users:
        return {}
    jobs, known = await CommandReader(slurm).jobs(), await accounts.known(users)
    return {
        user: account_in_turn(job for job in jobs if job.uid == one.pw_uid) for user, one in known.items()
    }


class StepsFailed(Refusal):
    """Slurm answers, but does not take some of the steps."""


class Inherited(NamedTuple):
    """What the accounts below the parent account get from it."""

    qos: list[str]
    limits: Numbers


async def limits_of_parent(site: BaseSite, slurm: Slurm, settings: Mapping[str, str]) -> Inherited:
    """Raises if Slurm lacks the account, or would not record the GPUs that its jobs hold."""
    parent, cluster, columns = site.slurm.parent_account, settings["ClusterName"], ("MaxWall", "MaxTRESMins")
    if missing := resources(site).keys() - set(settings.get("AccountingStorageTRES", "").split(",")):
        raise Refusal(
            f"Slurm does not record {' and '.join(sorted(missing))}, so GPU hours can be neither counted nor limited.",
            "Ask for that in slurm.conf's AccountingStorageTRES, or take slurm.parent_account out.",
        )
    which = f"association cluster={cluster} account={parent}"
    for account, user, qos, *limits in await accounting.show(
        slurm, which, "Account", "User", "QOS", *columns
    ):
        if (account, user) == (parent, ""):
            return Inherited(qos.split(","), read_numbers(columns, limits))
    raise Refusal(
        f"Slurm has no account {parent} on the cluster {cluster}, or hides it.",
        f"Check slurm.parent_account, or run `sacctmgr add account {parent} cluster={cluster}`.",
    )


async def wanted_and_actual(site: BaseSite, slurm: Slurm, facts: Facts) -> tuple[Accounting, Accounting]:
    groups_of, records, actual = facts.groups_of, facts.records, await accounting.read_accounting(slurm)
    if site.slurm.parent_account:
        inherited = await limits_of_parent(site, slurm, await control.configuration(slurm))
        used = facts.gpu_minutes
        if used is None:
            used = (await gpu_hours.count(site, slurm, records, time.time())).minutes
        compile_rules = partial(wanted_below_parent, site, groups_of, records, actual, used, inherited.limits)
    else:
        spent = await without_hours(site, slurm)
        compile_rules = partial(wanted_accounting, site, groups_of, records, spent, facts.turns)
    # This takes seconds for thousands of users.
    wanted = await asyncio.to_thread(compile_rules)
    await accounts_ownership.refuse_what_is_not_own(site, slurm, wanted, actual)
    wanted = with_leavers_closed(site, groups_of, records, wanted, actual)
    wanted = replace(wanted, mark=accounts_ownership.mark_of(site, actual.cluster))
    if site.slurm.parent_account:
        return await _sparing_running_jobs(site, slurm, records, wanted, actual), actual
    wanted = without_former_limits(wanted, actual)
    leavers = {user for (_, user), settings in wanted.members.items() if settings == CLOSED}
    former = await former_defaults.read(site) if leavers & site_accounts(site, actual).keys() else {}
    return replace(wanted, default_accounts=new_default_accounts(site, wanted, actual, former)), actual


async def _sparing_running_jobs(
    site: BaseSite, slurm: Slurm, records: Records, wanted: Accounting, actual: Accounting
) -> Accounting:
    """Their limit for each job waits until they have ended, which the worker sees to with a grace time."""
    lowered = lowered_budgets(wanted, actual)
    if not lowered or "safe" in (await control.configuration(slurm)).get("AccountingStorageEnforce", ""):
        return wanted
    running = {
        (run.account, run.user) for run in (await gpu_hours.count(site, slurm, records, time.time())).running
    }
    spared = {
        member: {**wanted.members[member], "MaxTRESMins": lowered[member]}
        for member in running & lowered.keys()
    }
    return replace(wanted, members={**wanted.members, **spared})


async def plan(site: BaseSite, slurm: Slurm, facts: Facts, drift: Drift | None = None) -> list[list[str]]:
    if not site.slurm.makes_accounts:
        return []
    coordinator = account_of("worker") if site.slurm.parent_account else ""
    wanted, actual = await wanted_and_actual(site, slurm, facts)
    if drift:
        await asyncio.to_thread(drift.note, wanted, actual)
    return await asyncio.to_thread(accounting.plan, wanted, actual, coordinator)


async def would_be_shut_out(
    site: BaseSite, slurm: Slurm, facts: Facts, settings: Mapping[str, str]
) -> list[str]:
    """The cluster's recent users whom Slurm will refuse once it asks for an association, as gpudesk's rules need."""
    if site.slurm.has_own_accounts or "associations" in settings.get("AccountingStorageEnforce", ""):
        return []
    defaults = await accounting.default_accounts(slurm, settings["ClusterName"])
    users = await history.recent_users(slurm, days=30)
    return sorted(
        user for user in users if not (defaults.get(user) or site.group_of(facts.groups_of.get(user, ())))
    )


async def steps_for_worker(site: BaseSite, slurm: Slurm) -> list[list[str]]:
    """The sacctmgr calls that would give the worker the rights that it lacks for its part of the accounting."""
    if not site.slurm.makes_accounts:
        return []
    worker, parent, settings = (
        account_of("worker"),
        site.slurm.parent_account,
        await control.configuration(slurm),
    )
    steps, cluster = [], settings["ClusterName"]
    if parent:
        await limits_of_parent(site, slurm, settings)
    if not (await accounting.default_accounts(slurm, cluster)).get(worker):
        steps.append(["add", "user", worker, f"account={parent or 'root'}", f"cluster={cluster}"])
    if parent and parent not in await diagnosis.coordinated_by(slurm, worker):
        steps.append(["add", "coordinator", f"account={parent}", f"names={worker}"])
    elif not parent and await diagnosis.admin_level(slurm, worker) != "Administrator":
        steps.append(["modify", "user", worker, "set", "adminlevel=admin"])
    return steps


async def admit_worker(site: BaseSite, slurm: Slurm, report: Callable[[list[str]], None]) -> None:
    """Needs a Slurm administrator."""
    for step in await steps_for_worker(site, slurm):
        await accounting.apply(slurm, step)
        report(step)


async def apply(
    site: BaseSite,
    slurm: Slurm,
    accounts: UnixAccounts,
    facts: Facts,
    report: Callable[[list[str]], None],
    drift: Drift | None = None,
) -> bool:
    """False if there was nothing to do. Every step stands alone, so the next run finishes an interrupted one."""
    steps = await plan(site, slurm, facts, drift)
    had_work = bool(steps)
    await _take(site, slurm, accounts, facts, steps, report)
    # Whose hours are used up follows from the limits that have just been set.
    if any("GrpTRESMins=" in word for step in steps for word in step):
        await _take(site, slurm, accounts, facts, await plan(site, slurm, facts, drift), report)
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
    if step.get("GrpSubmitJobs") == "0":
        uids = {account.pw_uid for account in (await accounts.known(step["name"].split(","))).values()}
        for job in await CommandReader(slurm).jobs():
            if job.is_waiting and job.account == step["account"] and job.uid in uids:
                await control.cancel_waiting(slurm, job.id)
