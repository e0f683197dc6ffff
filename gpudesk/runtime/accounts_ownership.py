"""Tells this hub's QOS and accounts from others of the same name. A slurmdbd's clusters share all such names."""

import re
from collections.abc import Collection

from gpudesk.adapters.slurm.accounting import Accounting, show
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.core import names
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


async def others_qos(slurm: Slurm, actual: Accounting, asked: Collection[str]) -> set[str]:
    """Only one hub keeps a cluster's rules. A QOS without a mark, as earlier releases made them, goes by its users."""
    marks = {name: MARK.fullmatch(actual.qos[name]["Description"]) for name in asked if name in actual.qos}
    users = await users_of_qos(slurm, {name for name, mark in marks.items() if not mark})
    used_here = {
        name for name, cluster, account in users if cluster == actual.cluster and names.is_own(account)
    }
    marked = {name for name, mark in marks.items() if mark and mark["cluster"] != actual.cluster}
    return marked | ({name for name, _, _ in users} - used_here)


async def others_accounts(
    site: BaseSite, slurm: Slurm, actual: Accounting, asked: Collection[str]
) -> set[str]:
    """An account's limits and members are each cluster's own, so only those on this cluster count."""
    with_members = {account for account, _ in actual.members}
    with_own_qos = {
        account
        for (account, _), own in actual.members.items()
        if any(map(names.is_own, own["QOS"].split(",")))
    }
    doubtful = with_members.intersection(asked) - with_own_qos
    return doubtful - (await _marks(slurm)).keys() if doubtful else set()


async def _marks(slurm: Slurm) -> dict[str, re.Match[str]]:
    rows = await show(slurm, "account", "Account", "Description")
    return {row[0]: mark for row in rows if (mark := MARK.fullmatch(row[-1]))}


async def refuse_what_is_not_own(
    site: BaseSite, slurm: Slurm, wanted: Accounting, actual: Accounting
) -> None:
    taken = {
        "qos": await others_qos(slurm, actual, wanted.qos),
        "account": await others_accounts(site, slurm, actual, wanted.accounts),
    }
    for kind, found in taken.items():
        if found:
            claim = f"sacctmgr modify {kind} {','.join(sorted(found))} set Description={mark_of(site, actual.cluster)}"
            raise Refusal(
                f"Slurm's {kind.replace('qos', 'QOS')} {some(found)} is the site's own or another hub's, "
                "so gpudesk changes nothing in Slurm's accounting.",
                f'Give this hub names of its own, as with slurm.prefix = "gpudesk2". '
                f"If it is this hub's, run `{claim}`.",
            )


async def made_here(site: BaseSite, slurm: Slurm, actual: Accounting) -> tuple[set[str], set[str]]:
    """The accounts and the QOS that this hub has made, in whichever mode."""
    accounts, qos = ({name for name in each if names.is_own(name)} for each in (actual.accounts, actual.qos))
    if not site.slurm.has_own_accounts:
        accounts -= await others_accounts(site, slurm, actual, accounts)
        return accounts, qos - await others_qos(slurm, actual, qos)
    own, marks = mark_of(site, actual.cluster), await _marks(slurm)
    marked = {name for name in accounts if name in marks and marks[name][0] == own}
    return marked, {name for name in qos if actual.qos[name]["Description"] == own}


async def other_hubs_here(slurm: Slurm, actual: Accounting, own: Collection[str]) -> bool:
    marks = await _marks(slurm)
    return any(
        marks[name]["cluster"] == actual.cluster for name in marks.keys() & actual.accounts if name not in own
    )
