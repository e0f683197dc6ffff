"""Brings Slurm's accounts, QOS and associations to a wanted state."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.control import configuration

Settings = Mapping[str, str]
"""By sacctmgr's names, spelled as it prints them. An empty value means no limit."""

QOS_SETTINGS = [
    *("Flags", "Priority", "Preempt", "GraceTime", "MaxWall", "MaxJobsPU", "MaxSubmitJobsPU"),
    *("MaxTRESPU", "MaxTRES", "MaxTRESPerNode", "GrpTRES", "GrpTRESMins", "Description"),
]
ASSOCIATION_SETTINGS = [
    *("QOS", "DefaultQOS", "MaxWall", "MaxTRES", "MaxTRESMins"),
    *("GrpJobs", "GrpSubmitJobs", "GrpTRES", "GrpTRESMins"),
]
USERS_PER_CALL = 500
NONE = {"Preempt": ""}


@dataclass(frozen=True)
class Accounting:
    qos: Mapping[str, Settings]
    accounts: Mapping[str, Settings]
    members: Mapping[tuple[str, str], Settings]
    """By account and user name."""
    default_accounts: Mapping[str, str] = field(default_factory=dict)
    parents: Mapping[str, str] = field(default_factory=dict)
    """By account. A wanted one that has none goes under root."""
    cluster: str = ""
    mark: str = ""
    """The description of the QOS and accounts that gpudesk makes. Their names are common to a slurmdbd's clusters."""

    def above(self, account: str) -> Iterator[str]:
        while account := self.parents.get(account, ""):
            yield account


async def show(slurm: Slurm, entity: str, *columns: str) -> list[list[str]]:
    """Only the last column may be free text."""
    arguments = ["sacctmgr", "--noheader", "--parsable2", "show", *entity.split()]
    return await slurm.query(
        [*arguments, f"format={','.join(columns)}"],
        lambda output: [line.split("|", len(columns) - 1) for line in output.splitlines()],
    )


async def default_accounts(slurm: Slurm, cluster: str) -> dict[str, str]:
    return {row[0]: row[1] for row in await show(slurm, f"user cluster={cluster}", "User", "DefaultAccount")}


async def read_accounting(slurm: Slurm) -> Accounting:
    qos = await show(slurm, "qos", "Name", *QOS_SETTINGS)
    cluster = (await configuration(slurm))["ClusterName"]
    # Without what they inherit, which cannot be lifted.
    rows = await show(
        slurm,
        f"association cluster={cluster} WOPLimits",
        "Account",
        "User",
        "ParentName",
        *ASSOCIATION_SETTINGS,
    )
    associations = {
        (account, user): dict(zip(ASSOCIATION_SETTINGS, values, strict=True))
        for account, user, _, *values in rows
    }
    return Accounting(
        qos={name: dict(zip(QOS_SETTINGS, values, strict=True)) for name, *values in qos},
        default_accounts=await default_accounts(slurm, cluster),
        accounts={account: settings for (account, user), settings in associations.items() if not user},
        members={key: settings for key, settings in associations.items() if key[1]},
        parents={account: parent for account, user, parent, *_ in rows if not user},
        cluster=cluster,
    )


def plan(wanted: Accounting, actual: Accounting) -> list[list[str]]:
    """The sacctmgr calls that add what is missing and correct what differs. It removes nothing."""
    # Without a cluster, sacctmgr changes all that its slurmdbd has.
    steps, here = [], f"cluster={actual.cluster}"
    for name, settings in wanted.qos.items():
        if changes := list(_changes({**settings, "Description": wanted.mark}, actual.qos.get(name, {}))):
            steps.append(
                ["modify", "qos", name, "set", *changes]
                if name in actual.qos
                else ["add", "qos", name, *changes]
            )
    for name, settings in wanted.accounts.items():
        changes = list(_changes(settings, actual.accounts.get(name, {})))
        if name not in actual.accounts:
            where = [here, f"Parent={wanted.parents.get(name, 'root')}"]
            steps.append(["add", "account", name, *where, f"Description={wanted.mark or name}", *changes])
        elif changes:
            steps.append(["modify", "account", name, here, "set", *changes])
    alike: dict[tuple[str, bool, tuple[str, ...]], list[str]] = defaultdict(list)
    for (account, user), settings in wanted.members.items():
        if changes := list(_changes(settings, actual.members.get((account, user), {}))):
            alike[account, (account, user) in actual.members, tuple(changes)].append(user)
    for (account, exists, shared_changes), users in alike.items():
        for names in in_batches(users):
            who = [names, f"account={account}", here]
            steps.append(
                [
                    *(["modify", "user", "where", *who, "set"] if exists else ["add", "user", *who]),
                    *shared_changes,
                ]
            )
    return [*steps, *set_default_accounts(wanted.default_accounts, actual.cluster)]


def set_default_accounts(by_user: Mapping[str, str], cluster: str) -> Iterator[list[str]]:
    for account in sorted(set(by_user.values())):
        for names in in_batches([user for user, default in by_user.items() if default == account]):
            yield ["modify", "user", "where", names, f"cluster={cluster}", "set", f"DefaultAccount={account}"]


def in_batches(users: list[str]) -> Iterator[str]:
    for start in range(0, len(users), USERS_PER_CALL):
        yield f"name={','.join(users[start : start + USERS_PER_CALL])}"


def _changes(wanted: Settings, actual: Settings) -> Iterator[str]:
    for name, value in wanted.items():
        old = actual.get(name, "")
        if set(value.split(",")) == set(old.split(",")):
            continue
        if "TRES" in name:
            # A resource that is left out keeps its old limit, and -1 lifts it.
            lifted = {item.partition("=")[0]: "-1" for item in old.split(",") if item}
            limits = lifted | dict(item.split("=") for item in value.split(",") if item)
            value = ",".join(f"{resource}={limit}" for resource, limit in limits.items())
        elif name == "GraceTime":  # It is printed as a clock's time, and read as seconds.
            value = str(sum(int(part) * 60**power for power, part in enumerate(value.split(":")[::-1])))
        yield f"{name}={value or NONE.get(name, '-1')}"


async def apply(slurm: Slurm, step: list[str]) -> None:
    await slurm.run("sacctmgr", "--immediate", *step, seconds=300)
