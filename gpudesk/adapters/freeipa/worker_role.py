"""The worker's permissions in FreeIPA. docs/reference/freeipa.md gives the reason for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from gpudesk.adapters.freeipa.connection import Connection, failures_as_unreachable
from gpudesk.adapters.freeipa.session import NO_PERMISSION, NOT_FOUND, Call, Reply, command
from gpudesk.core.errors import Refusal

ROLE = "gpudesk worker"
"""The name of the role, and of its one privilege."""
PERMISSION_PREFIX = "gpudesk - "
GROUP_PREFIXES = ("project-", "course-")
GROUP_MARK = "Managed by gpudesk"
"""The description of each group that the worker made."""
ACCOUNT_MARK = "gpudesk-course"
"""A user class of each account that the worker made."""
# user_add itself reads whether the site has private groups, and puts the account into ipausers.
STOCK_FOR_NEW_ACCOUNTS = ("System: Read UPG Definition", "System: Add User to default group")


@dataclass(frozen=True)
class Permission:
    name: str
    right: Literal["add", "write"]
    kind: Literal["user", "group"]
    filters: Sequence[str]
    """An entry must match all of them. For `add`, that is the entry as it was sent."""
    attributes: Sequence[str] = ()


def permissions(base_dn: str, students_group: str | None, new_accounts: bool) -> list[Permission]:
    names = "".join(f"(cn={prefix}*)" for prefix in GROUP_PREFIXES)
    own_group = ["(objectclass=posixgroup)", f"(|{names})", f"(description={GROUP_MARK})"]
    own_account = ["(objectclass=posixaccount)", f"(userclass={ACCOUNT_MARK})"]
    # A new entry could otherwise claim a membership, or someone else's number. -1 asks for the next free one.
    new_group = ["(!(memberof=*))", "(gidnumber=-1)"]
    new_account = [*new_group, "(uidnumber=-1)"]
    no_admin = f"(!(memberof=cn=admins,cn=groups,cn=accounts,{base_dn}))"
    no_role_or_sudo = [
        f"(!(memberof=*,{place},{base_dn}))" for place in ("cn=roles,cn=accounts", "cn=sudorules,cn=sudo")
    ]
    wanted = [
        Permission("Add groups", "add", "group", [*own_group, *new_group]),
        Permission("Change members of own groups", "write", "group", own_group, ["member"]),
    ]
    if students_group:
        students = [f"(cn={students_group})"]
        wanted.append(
            Permission("Change members of the students group", "write", "group", students, ["member"])
        )
    if new_accounts:
        not_admin = [*own_account, no_admin]
        unprivileged = [*not_admin, *no_role_or_sudo]
        password = ["userpassword", "krblastadminunlock", "krbloginfailedcount"]
        name_and_mail = ["mail", "givenname", "sn", "cn", "displayname", "gecos"]
        wanted += [
            Permission("Add course accounts", "add", "user", [*own_account, *new_account]),
            Permission(
                "Change expiry of course accounts", "write", "user", not_admin, ["krbprincipalexpiration"]
            ),
            Permission("Reset passwords of course accounts", "write", "user", unprivileged, password),
            Permission("Correct course accounts", "write", "user", unprivileged, name_and_mail),
        ]
    return wanted


def ensure_role(
    admin: Connection, worker_account: str, students_group: str | None, new_accounts: bool
) -> list[str]:
    """Gives the worker these permissions and takes away the role's others. Returns what it changed. Blocks."""
    if students_group == "admins":
        raise Refusal(
            "FreeIPA's group admins cannot be the group that courses put their students into.",
            "Name another group in the site file.",
        )
    worker, role, privilege, found = run_batch(
        admin,
        [
            command("user_show", worker_account, no_members=True),
            command("role_show", ROLE),
            command("privilege_show", ROLE),
            command("permission_find", PERMISSION_PREFIX.strip(), all=True, sizelimit=0),
        ],
        may_be_missing=True,
    )
    if not worker:
        raise Refusal(
            f"FreeIPA has no account {worker_account}.",
            "Add it with `ipa user-add`, or correct freeipa.worker_account in the site file.",
        )
    base_dn = worker["dn"].partition(",cn=users,cn=accounts,")[2]
    wanted = {
        PERMISSION_PREFIX + permission.name: _options(permission, base_dn)
        for permission in permissions(base_dn, students_group, new_accounts)
    }
    present = {entry["cn"][0]: entry for entry in found if entry["cn"][0].startswith(PERMISSION_PREFIX)}
    intact = {name for name, entry in present.items() if name in wanted and _matches(entry, wanted[name])}
    calls = [command("permission_del", name) for name in present if name not in intact]
    calls += [command("permission_add", name, **wanted[name]) for name in wanted if name not in intact]
    if students_group and not any(
        run_batch(admin, [command("group_show", students_group, no_members=True)], may_be_missing=True)
    ):
        calls.append(command("group_add", students_group, description="Everyone on a course's roster"))
    if not privilege:
        calls.append(
            command("privilege_add", ROLE, description="Groups and accounts of projects and courses")
        )
    if not role:
        calls.append(command("role_add", ROLE, description="Kept by `gpudesk policy worker-role`"))
    held = set(privilege.get("memberof_permission", [])) - (present.keys() - intact)
    stock = STOCK_FOR_NEW_ACCOUNTS if new_accounts else ()
    calls += _link("privilege_{}_permission", "permission", held, {*wanted, *stock})
    calls += _link("role_{}_privilege", "privilege", set(role.get("memberof_privilege", [])), {ROLE})
    calls += _link("role_{}_member", "user", set(role.get("member_user", [])), {worker["uid"][0]})
    run_batch(admin, calls)
    return [f"{call['method']} {call['params'][0][0]}" for call in calls]


def _options(permission: Permission, base_dn: str) -> dict[str, str | list[str]]:
    return {
        "ipapermbindruletype": "permission",
        "ipapermright": [permission.right],
        "ipapermlocation": f"cn={permission.kind}s,cn=accounts,{base_dn}",
        "ipapermtargetfilter": list(permission.filters),
        "attrs": list(permission.attributes),
    }


def _matches(entry: Reply, options: dict[str, str | list[str]]) -> bool:
    return all(
        set(entry.get(key, [])) == ({value} if isinstance(value, str) else set(value))
        for key, value in options.items()
    )


def _link(method: str, option: str, present: set[str], wanted: set[str]) -> list[Call]:
    changes = {"remove": present - wanted, "add": wanted - present}
    return [
        command(method.format(verb), ROLE, **{option: sorted(names)})
        for verb, names in changes.items()
        if names
    ]


def run_batch(connection: Connection, calls: list[Call], may_be_missing: bool = False) -> list[Any]:
    with failures_as_unreachable():
        replies = connection.call("batch", *calls)["results"] if calls else []
    for call, reply in zip(calls, replies, strict=True):
        problems = [reply["error"]] if reply.get("error") else []
        for kinds in reply.get("failed", {}).values():
            problems += [f"{name}: {why}" for failures in kinds.values() for name, why in failures]
        if problems and not (may_be_missing and reply.get("error_code") == NOT_FOUND):
            raise Refusal(
                f"FreeIPA refused {call['method']}: {'; '.join(problems).rstrip('.')}.",
                "Run this as a member of FreeIPA's group admins."
                if reply.get("error_code") == NO_PERMISSION
                else "Put that right in FreeIPA, and run this again.",
            )
    return [reply.get("result", {}) for reply in replies]
