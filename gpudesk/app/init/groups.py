"""Picks the FreeIPA groups that the cluster's users are in, and gives each what Slurm lets it use."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from gpudesk.adapters.freeipa.worker_role import GROUP_PREFIXES
from gpudesk.app.init.draft import Draft, Table, is_valid
from gpudesk.app.init.freeipa import Directory
from gpudesk.app.init.slurm import Cluster
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.values import Name

# Each look-up may cost SSSD a round trip.
MOST_LOOKED_UP = 300
MOST_GROUPS = 30
HOURS_WITHOUT_LIMIT = 24
MOST_HOURS = 168
EVERYONE = "ipausers"
ADMINS = ("gpudesk-admins", "admins")

Members = Mapping[str, set[str]]


def add_groups(draft: Draft, directory: Directory, named: Sequence[str]) -> None:
    cluster = draft.cluster
    users = [user for user in _users_across_accounts(cluster) if not directory.is_local(user)]
    users = users or [user for user in directory.owners_of_homes() if not directory.is_local(user)]
    groups_of = {u: own for u in users[:MOST_LOOKED_UP] if (own := directory.groups_of(u)) is not None}
    allow_groups = {group for each in cluster.accounting.partitions.values() for group in each.groups}
    members = {
        group: found | {user for user, own in groups_of.items() if group in own}
        for group in sorted(
            {*named, *allow_groups, *ADMINS, *draft.settings["admin_groups"]}.union(*groups_of.values())
        )
        if (found := directory.members_of(group)) is not None
    }
    if not draft.settings["admin_groups"]:
        draft.settings["admin_groups"] = [group for group in ADMINS if group in members][:1]
    for group in named:
        if not can_be_named(group):
            raise Refusal(f'A site file cannot have the group "{group}".', "Name another FreeIPA group.")
    for group in [*named, *draft.settings["admin_groups"]]:
        if group not in members and group != EVERYONE:
            draft.to_check.append(
                f"This machine knows no FreeIPA group {group}. It is misspelt, or not POSIX."
            )
    chosen = list(named) or _choose(cluster, members, set(users), allow_groups)
    if not chosen:
        chosen = [EVERYONE]
        draft.to_check.append(
            f"No group of the cluster's users was found, so [groups.{EVERYONE}] lets in everyone in FreeIPA. "
            "Put your own groups in its place."
        )
    outside = set(groups_of).difference(*(members.get(group, ()) for group in chosen))
    if outside and EVERYONE not in chosen:
        some = ", ".join(sorted(outside)[:10]) + (" and others" if len(outside) > 10 else "")
        draft.to_check.append(f"In none of the groups below, and so without notebooks: {some}.")
    draft.settings["groups"] = {group: _rules(draft, group, members) for group in chosen}
    draft.comments["groups"] = (
        "FreeIPA groups whose members may log in. Someone in several gets the first. Slurm's own limits hold "
        "as well, and a card is shown only to those whom Slurm lets use it. Jobs run under each user's default "
        'account and QOS where the partition takes them; account = "..." and qos = "..." choose others.'
    )
    if parents := [str(Path(home).parent) for home in directory.homes_of(groups_of) if home.startswith("/")]:
        draft.settings["storage"]["homes"] = os.path.commonpath(parents).rstrip("/") or "/home"


def can_be_named(group: str) -> bool:
    return is_valid(Name, group) and not group.startswith(GROUP_PREFIXES)


def _users_across_accounts(cluster: Cluster) -> list[str]:
    """One from each account in turn, so that the first few stand for all."""
    by_account = defaultdict(list)
    for user, associations in cluster.accounting.associations.items():
        by_account[associations[0].account].append(user)
    return [user for row in zip_longest(*by_account.values()) for user in row if user]


def _choose(cluster: Cluster, members: Members, users: set[str], allow_groups: Collection[str]) -> list[str]:
    """Those that Slurm names, and as few others as take in all users. A campus-wide group comes last."""
    candidates = [group for group in members if can_be_named(group) and group not in ADMINS]
    chosen = [group for group in candidates if group in allow_groups]
    left = users.difference(*(members[group] for group in chosen))

    def rank(group: str) -> tuple[bool, bool, int, int]:
        is_mostly_users = 2 * len(members[group] & users) >= len(members[group])
        is_account = group in cluster.accounting.parents
        return is_account, is_mostly_users, len(members[group] & left), -len(members[group])

    while len(chosen) < MOST_GROUPS and (useful := [group for group in candidates if members[group] & left]):
        chosen.append(max(useful, key=rank))
        left -= members[chosen[-1]]
    return sorted(chosen, key=lambda group: len(members[group]))


def _rules(draft: Draft, group: str, members: Members) -> Table:
    accounting, profiles = draft.cluster.accounting, draft.settings["profiles"]
    own = members.get(group, set())
    hours: dict[str, int] = {}
    for name, profile in profiles.items():
        allow_groups = accounting.partitions[profile["partition"]].groups
        is_restricted = allow_groups and allow_groups <= members.keys() and group not in allow_groups
        admitted = own & set().union(*(members[each] for each in allow_groups)) if is_restricted else own
        if is_restricted and not admitted:
            continue
        # People with the same associations have the same limits. "" is someone whom Slurm does not list.
        distinct = {repr(accounting.associations[u]): u for u in admitted if u in accounting.associations}
        account, qos = profile.get("account", ""), profile.get("qos", "")
        for user in distinct.values() or [""]:
            if allowed := accounting.terms(user, profile["partition"], profile["gpu"] or "", account, qos):
                longest = allowed.minutes // 60 if allowed.minutes else HOURS_WITHOUT_LIMIT
                hours[name] = max(hours.get(name, 1), longest, profile.get("default_hours", 1))
    if not hours:
        draft.to_check.append(f"Slurm lets no member of {group} use any of the profiles.")
    return {
        "profiles": list(hours or profiles),
        "max_hours": min(MOST_HOURS, max(hours.values(), default=HOURS_WITHOUT_LIMIT)),
    }
