"""Tells this hub's QOS and accounts from others of the same name. A slurmdbd's clusters share all such names."""

import re
from collections.abc import Collection

from gpudesk.adapters.slurm.accounting import Accounting, show
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.verdict import some

MARK = re.compile(r"gpudesk:(?P<hub>\S+)@(?P<cluster>\S*)")


def mark_of(site: BaseSite, cluster: str) -> str:
    return f"gpudesk:{site.id}@{cluster}"


async def users_of_qos(slurm: Slurm, qos: Collection[str]) -> set[tuple[str, str, str]]:
    """Each of these QOS, with each cluster and account that has it."""
    rows = await show(slurm, "association", "Cluster", "Account", "QOS") if qos else []
    return {
        (name, cluster, account) for cluster, account, own in rows for name in own.split(",") if name in qos
    }


async def others_qos(site: BaseSite, slurm: Slurm, actual: Accounting, asked: Collection[str]) -> set[str]:
    """Only one hub keeps a cluster's rules. A QOS without a mark, as earlier releases made them, goes by its users."""
    marks = {name: MARK.fullmatch(actual.qos[name]["Description"]) for name in asked if name in actual.qos}
    users = await users_of_qos(slurm, {name for name, mark in marks.items() if not mark})
    used_here = {
        name for name, cluster, account in users if cluster == actual.cluster and site.names.is_own(account)
    }
    marked = {name for name, mark in marks.items() if mark and mark["cluster"] != actual.cluster}
    return marked | ({name for name, _, _ in users} - used_here)


async def others_accounts(
    site: BaseSite, slurm: Slurm, actual: Accounting, asked: Collection[str]
) -> set[str]:
    """An account's limits and members are each cluster's own, so only those on this cluster count."""
    present = {name for name in asked if name in actual.accounts}
    marks = await _marks(slurm) if present else {}
    of_other_hub = {
        n for n, mark in marks.items() if mark["cluster"] == actual.cluster and mark["hub"] != site.id
    }
    if parent := site.slurm.parent_account:
        return {name for name in present if name in of_other_hub or parent not in actual.above(name)}
    # Only one hub keeps a cluster's rules, so right below root another id is this hub's former one.
    below_a_parent = {
        n for n in present if any(a != "root" and not site.names.is_own(a) for a in actual.above(n))
    }
    return (below_a_parent & of_other_hub) | (present & _under_other_qos(site, actual) - marks.keys())


def _under_other_qos(site: BaseSite, actual: Accounting) -> set[str]:
    """The accounts that have members, and none with a QOS of this hub's."""
    with_own = {
        account
        for (account, _), own in actual.members.items()
        if any(map(site.names.is_own, own["QOS"].split(",")))
    }
    return {account for account, _ in actual.members} - with_own


async def _marks(slurm: Slurm) -> dict[str, re.Match[str]]:
    rows = await show(slurm, "account", "Account", "Description")
    return {row[0]: mark for row in rows if (mark := MARK.fullmatch(row[-1]))}


async def refuse_what_is_not_own(
    site: BaseSite, slurm: Slurm, wanted: Accounting, actual: Accounting
) -> None:
    qos, accounts = (
        await others_qos(site, slurm, actual, wanted.qos),
        await others_accounts(site, slurm, actual, wanted.accounts),
    )
    if not (qos or accounts):
        return
    kind, found = ("qos", qos) if qos else ("account", accounts)
    claim = f"{','.join(sorted(found))} set Description={mark_of(site, actual.cluster)}"
    if (parent := site.slurm.parent_account) and (
        outside := [n for n in sorted(found) if parent not in actual.above(n)]
    ):
        tops = (name for name in outside if actual.parents[name] not in outside)
        claim = f"{','.join(tops)} cluster={actual.cluster} set Parent={parent}"
    raise Refusal(
        f"Slurm's {'QOS' if qos else 'accounts'} {some(found)} are the site's own or another hub's, "
        "so gpudesk changes nothing in Slurm's accounting.",
        f'Give this hub names of its own, as with slurm.prefix = "{site.names.prefix}2". '
        f"If they are this hub's, run `sacctmgr modify {kind} {claim}`.",
    )


async def made_here(site: BaseSite, slurm: Slurm, actual: Accounting) -> tuple[set[str], set[str]]:
    """The accounts and the QOS that this hub has made, in whichever mode."""
    accounts, qos = (
        {name for name in each if site.names.is_own(name)} for each in (actual.accounts, actual.qos)
    )
    if not site.slurm.has_own_accounts:
        accounts -= await others_accounts(site, slurm, actual, accounts)
        doubtful_accounts, doubtful_qos = await unmarked(site, slurm, actual)
        return accounts - doubtful_accounts, qos - doubtful_qos - await others_qos(site, slurm, actual, qos)
    own, marks = mark_of(site, actual.cluster), await _marks(slurm)
    marked = {name for name in accounts if name in marks and marks[name][0] == own}
    if site.slurm.parent_account:
        marked |= accounts - await others_accounts(site, slurm, actual, accounts)
    return marked, {name for name in qos if actual.qos[name]["Description"] == own}


async def unmarked(site: BaseSite, slurm: Slurm, actual: Accounting) -> tuple[set[str], set[str]]:
    """The accounts and the QOS that only their names would make this hub's. Earlier releases marked no account."""
    if site.slurm.has_own_accounts:
        return set(), set()
    known = {*await _marks(slurm), *map(site.names.account_of, site.groups), *(a for a, _ in actual.members)}
    like_a_groups = {name for name in actual.accounts if name.startswith(f"{site.names.prefix}-")}
    qos = {name for name, settings in actual.qos.items() if not MARK.fullmatch(settings["Description"])}
    return like_a_groups - known, set(filter(site.names.is_own, qos))


async def other_hubs_here(slurm: Slurm, actual: Accounting, own: Collection[str]) -> bool:
    marks = await _marks(slurm)
    return any(
        marks[name]["cluster"] == actual.cluster for name in marks.keys() & actual.accounts if name not in own
    )
