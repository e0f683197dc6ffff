"""Takes what gpudesk has made out of Slurm's accounting, and gives people their default accounts back."""

import shlex
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from gpudesk.adapters.slurm import accounting, control, reservations
from gpudesk.adapters.slurm.accounting import Accounting
from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk.adapters.slurm.partitions import SHOW_PARTITIONS, read_partitions
from gpudesk.adapters.slurm.reader import CommandReader
from gpudesk.core import database, deployment
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.verdict import some
from gpudesk.policy.associations import former_default
from gpudesk.runtime import accounts_ownership, former_defaults

SACCTMGR = ["sacctmgr", "--immediate"]
SERVICE_USERS = [deployment.account_of(service) for service in ("hub", "portal", "worker")]


class Removal(NamedTuple):
    steps: list[list[str]]
    """Whole commands."""
    left: list[str]
    """What stays, and why."""
    jobs: list[str]
    """Those under gpudesk's accounts. Slurm deletes no association that has any."""


async def plan(site: BaseSite, slurm: Slurm) -> Removal:
    """Goes by what Slurm has and not by the site file, which may have had other groups or another mode."""
    if "slurmdbd" not in (await control.configuration(slurm)).get("AccountingStorageType", ""):
        return Removal([], [], [])
    actual = await accounting.read_accounting(slurm)
    accounts, own_qos = await accounts_ownership.made_here(site, slurm, actual)
    holding = _above_others(actual, accounts)
    left = [f"The accounts {some(holding)} stay, since others lie below them."] if holding else []
    if unmarked := set.union(*await accounts_ownership.unmarked(site, slurm, actual)):
        left.append(
            f"The accounts or QOS {some(unmarked)} have names like gpudesk's, and not its description."
        )
    accounts -= holding
    users = SERVICE_USERS
    if await accounts_ownership.other_hubs_here(slurm, actual, accounts | holding):
        users = []
        left.append(
            f"Slurm's users {some(SERVICE_USERS)} stay, since another hub on this cluster has them too."
        )
    rows = await accounting.show(slurm, "association", "Cluster", "Account", "User")
    far = [row for row in rows if row[0] != actual.cluster]
    if known := {row[2] for row in far}.intersection(users):
        left.append(
            f"Slurm's users {some(known)} keep their rights, since other clusters have them too. "
            f"Unless gpudesk runs there, run `sacctmgr delete user {','.join(sorted(known))}`."
        )
    qos, in_use = await _qos(slurm, actual, accounts, own_qos)
    steps = [
        *_associations(actual, accounts, users, await _former_defaults(site), {row[1] for row in far}),
        *([["delete", "qos", "where", f"name={','.join(qos)}"]] if qos else []),
    ]
    labs = sorted(name for name in await reservations.names(slurm) if name.startswith(site.names.labs))
    jobs = await CommandReader(slurm).jobs()
    return Removal(
        [
            *(["scontrol", "delete", f"ReservationName={name}"] for name in labs if accounts),
            *([*SACCTMGR, *step] for step in steps),
        ],
        left + in_use,
        [job.id for job in jobs if job.account in accounts and not job.has_ended],
    )


async def carry_out(site: BaseSite, slurm: Slurm, report: Callable[[list[str]], None]) -> None:
    removal = await plan(site, slurm)
    if removal.jobs:
        raise Refusal(
            f"The jobs {some(removal.jobs)} are under gpudesk's accounts, which Slurm keeps until they end.",
            "Wait for them or cancel them, and run this again. Slurm's accounting is unchanged.",
        )
    for step in removal.steps:
        try:
            await slurm.run(*step, seconds=300)
        except NoAnswer as failure:
            cause = f"`{shlex.join(step)[:200]}` failed: {failure.detail}."
            raise Refusal(cause, "Mend that, and run this again. It goes on from here.") from None
        report(step)


def _above_others(actual: Accounting, accounts: set[str]) -> set[str]:
    """Deleting an account takes everything below it along."""
    return {above for name in actual.accounts.keys() - accounts for above in actual.above(name)} & accounts


async def _former_defaults(site: BaseSite) -> dict[str, str]:
    try:
        return await former_defaults.read(site)
    except Unavailable:
        url_copy = deployment.folder_of(site, "worker") / database.URL_COPY
        if (url_copy if site.database.url_file else deployment.database_file(site)).exists():
            raise
        return {}  # An installation that never got as far as its database has changed none.


def _associations(
    actual: Accounting,
    accounts: Collection[str],
    service_users: Collection[str],
    former: dict[str, str],
    elsewhere: Collection[str],
) -> Iterator[list[str]]:
    here = f"cluster={actual.cluster}"
    staying: dict[str, list[str]] = {}
    going = []
    for account, user in actual.members:
        if account in accounts or user in service_users:
            going.append((account, user))
        else:
            staying.setdefault(user, []).append(account)
    defaults = {
        user: former_default(own, former.get(user))
        for user, own in staying.items()
        if actual.default_accounts.get(user) in accounts
    }
    yield from accounting.set_default_accounts(defaults, actual.cluster)
    # Slurm 22.05 deletes a default association only on its own. A user goes with their last one on any cluster.
    alike: dict[tuple[bool, str], list[str]] = {}
    for account, user in going:
        is_default = defaults.get(user, actual.default_accounts.get(user)) == account
        alike.setdefault((is_default, account), []).append(user)
    for (_, account), users in sorted(alike.items()):
        for batch in accounting.in_batches(users):
            yield ["delete", "user", "where", batch, f"account={account}", here]
    # One that is deleted from its last cluster by that cluster's name stays behind, without an association.
    turns = {name: (-len(list(actual.above(name))), name in elsewhere) for name in sorted(accounts)}
    for turn in sorted(set(turns.values())):
        for batch in accounting.in_batches([name for name in turns if turns[name] == turn]):
            yield ["delete", "account", "where", batch, *([here] if turn[1] else [])]


async def _qos(
    slurm: Slurm, actual: Accounting, accounts: Collection[str], own: set[str]
) -> tuple[list[str], list[str]]:
    """Those to delete, and why the others stay."""
    users = await accounts_ownership.users_of_qos(slurm, own)
    partitions = await slurm.query(SHOW_PARTITIONS, read_partitions) if own else {}
    kept = {
        "slurm.conf names them, and slurmctld would not start without": own
        & {p.qos for p in partitions.values()},
        "accounts that stay, here or on another cluster, have them": {
            name for name, cluster, account in users if cluster != actual.cluster or account not in accounts
        },
    }
    left = [
        f"Some QOS stay: {why}. Once that has changed, run `sacctmgr delete qos {','.join(sorted(found))}`."
        for why, found in kept.items()
        if found
    ]
    return sorted(own.difference(*kept.values())), left
