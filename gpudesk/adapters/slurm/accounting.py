"""Brings Slurm's accounts, QOS and associations to a wanted state."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.control import configuration
from gpudesk.adapters.slurm.jobs import read_minutes

Settings = Mapping[str, str]
"""By sacctmgr's names, spelled as it prints them. An empty value means no limit."""

QOS_SETTINGS = [
    *("Flags", "Priority", "Preempt", "GraceTime", "MaxWall", "MaxJobsPU", "MaxSubmitJobsPU"),
    *("MaxTRESPU", "MaxTRES", "MaxTRESPerNode", "GrpJobs", "GrpTRES", "GrpTRESMins", "Description"),
]
ASSOCIATION_SETTINGS = [
    *("QOS", "DefaultQOS", "MaxWall", "MaxTRES", "MaxTRESMins"),
    *("GrpJobs", "GrpSubmitJobs", "GrpTRES", "GrpTRESMins", "GrpTRESRunMins"),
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


async def read_accounting(slurm: Slurm, cluster: str = "") -> Accounting:
    """Of this cluster, unless another is named."""
    qos = await show(slurm, "qos", "Name", *QOS_SETTINGS)
    cluster = cluster or (await configuration(slurm))["ClusterName"]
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


def plan(wanted: Accounting, actual: Accounting, coordinator: str = "") -> list[list[str]]:
    """The sacctmgr calls that add what is missing and correct what differs. It removes nothing."""
    # Without a cluster, sacctmgr changes all that its slurmdbd has.
    steps, here = [], f"cluster={actual.cluster}"
    described = {"Description": wanted.mark} if wanted.mark else {}
    for name, settings in wanted.qos.items():
        if changes := list(_changes({**settings, **described}, actual.qos.get(name, {}))):
            steps.append(
                ["modify", "qos", name, "set", *changes]
                if name in actual.qos
                else ["add", "qos", name, *changes]
            )
    for name, settings in wanted.accounts.items():
        changes = list(_changes(settings, actual.accounts.get(name, {})))
        if name not in actual.accounts:
            where = [here, f"Parent={wanted.parents.get(name, 'root')}"]
            steps.append(["add", "account", name, *where, *_changes(described, {}), *changes])
            # Until it restarts, the controller of Slurm 22.05 knows a coordinator only of the older accounts.
            steps += (
                [["add", "coordinator", f"account={name}", f"names={coordinator}"]] if coordinator else []
            )
        elif changes:
            steps.append(["modify", "account", name, here, "set", *changes])
    alike: dict[tuple[str, bool, tuple[tuple[str, ...], ...]], list[str]] = defaultdict(list)
    for (account, user), settings in wanted.members.items():
        old = actual.members.get((account, user))
        if changed := tuple(_changes(settings, old or {})):
            turns = tuple(_in_turns(settings, old)) if coordinator and old else (changed,)
            alike[account, old is not None, turns].append(user)
    for (account, exists, turns), users in alike.items():
        for names in in_batches(users):
            who = [names, f"account={account}", here]
            start = ["modify", "user", "where", *who, "set"] if exists else ["add", "user", *who]
            steps += [[*start, *turn] for turn in turns]
    return [*steps, *set_default_accounts(wanted.default_accounts, actual.cluster)]


def set_default_accounts(by_user: Mapping[str, str], cluster: str) -> Iterator[list[str]]:
    for account in sorted(set(by_user.values())):
        for names in in_batches([user for user, default in by_user.items() if default == account]):
            yield ["modify", "user", "where", names, f"cluster={cluster}", "set", f"DefaultAccount={account}"]


def in_batches(users: list[str]) -> Iterator[str]:
    for start in range(0, len(users), USERS_PER_CALL):
        yield f"name={','.join(users[start : start + USERS_PER_CALL])}"


def _in_turns(wanted: Settings, actual: Settings) -> Iterator[tuple[str, ...]]:
    """From Slurm 24.11, a coordinator may lift a limit and set one, but not raise one.

    Lifting a Max limit may be refused too, so each has calls of its own, and the hours are renewed regardless.
    """
    shared = {name: value for name, value in wanted.items() if not name.startswith("Max")}
    for part in (shared, *({name: value} for name, value in wanted.items() if name not in shared)):
        lifted = {name: "" for name, value in part.items() if is_raised(name, value, actual.get(name, ""))}
        if lifted:
            # No job may start in between.
            lifted |= {"GrpJobs": "0"} if part is shared else {}
            yield tuple(_changes(lifted, actual))
        if changes := tuple(_changes(part, {**actual, **lifted})):
            yield changes


def is_raised(name: str, new: str, old: str) -> bool:
    if name == "MaxWall":
        return bool(old) and (read_minutes(new) or 0) > (read_minutes(old) or 0)
    before = dict(re.findall(r"([^,=]+)=(\d+)", old))
    return any(
        int(amount) > int(before.get(kind, amount)) for kind, amount in re.findall(r"([^,=]+)=(\d+)", new)
    )


def is_same(one: str, other: str) -> bool:
    return set(one.split(",")) == set(other.split(","))


def _changes(wanted: Settings, actual: Settings) -> Iterator[str]:
    for name, value in wanted.items():
        old = actual.get(name, "")
        if is_same(value, old):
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
