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
    *("MaxTRESPU", "MaxTRES", "MaxTRESPerNode", "GrpTRES", "GrpTRESMins"),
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
    """For new accounts that do not go right under root."""


async def show(slurm: Slurm, entity: str, *columns: str) -> list[list[str]]:
    arguments = ["sacctmgr", "--noheader", "--parsable2", "show", *entity.split()]
    return await slurm.query(
        [*arguments, f"format={','.join(columns)}"],
        lambda output: [line.split("|") for line in output.splitlines()],
    )


async def read_accounting(slurm: Slurm) -> Accounting:
    qos = await show(slurm, "qos", "Name", *QOS_SETTINGS)
    cluster = (await configuration(slurm))["ClusterName"]
    associations = {
        (account, user): dict(zip(ASSOCIATION_SETTINGS, values, strict=True))
        for account, user, *values in await show(
            slurm, f"association cluster={cluster}", "Account", "User", *ASSOCIATION_SETTINGS
        )
    }
    return Accounting(
        qos={name: dict(zip(QOS_SETTINGS, values, strict=True)) for name, *values in qos},
        default_accounts={row[0]: row[1] for row in await show(slurm, "user", "User", "DefaultAccount")},
        accounts={account: settings for (account, user), settings in associations.items() if not user},
        members={key: settings for key, settings in associations.items() if key[1]},
    )


def plan(wanted: Accounting, actual: Accounting) -> list[list[str]]:
    """The sacctmgr calls that add what is missing and correct what differs. It removes nothing."""
    steps = []
    for name, settings in wanted.qos.items():
        if changes := list(_changes(settings, actual.qos.get(name, {}))):
            steps.append(
                ["modify", "qos", name, "set", *changes]
                if name in actual.qos
                else ["add", "qos", name, *changes]
            )
    for name, settings in wanted.accounts.items():
        changes = list(_changes(settings, actual.accounts.get(name, {})))
        if name not in actual.accounts:
            steps.append(["add", "account", name, f"Parent={wanted.parents.get(name, 'root')}", *changes])
        elif changes:
            steps.append(["modify", "account", name, "set", *changes])
    alike: dict[tuple[str, bool, tuple[str, ...]], list[str]] = defaultdict(list)
    for (account, user), settings in wanted.members.items():
        if changes := list(_changes(settings, actual.members.get((account, user), {}))):
            alike[account, (account, user) in actual.members, tuple(changes)].append(user)
    for (account, exists, shared_changes), users in alike.items():
        for names in _in_batches(users):
            who = [names, f"account={account}"]
            steps.append(
                [
                    *(["modify", "user", "where", *who, "set"] if exists else ["add", "user", *who]),
                    *shared_changes,
                ]
            )
    for account in sorted(set(wanted.default_accounts.values())):
        users = [user for user, default in wanted.default_accounts.items() if default == account]
        steps += [
            ["modify", "user", "where", names, "set", f"DefaultAccount={account}"]
            for names in _in_batches(users)
        ]
    return steps


def _in_batches(users: list[str]) -> Iterator[str]:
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
