"""The worker's changes to FreeIPA. Each is safe to repeat, and raises Unreachable if FreeIPA is silent."""

import asyncio
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import cast

from gpudesk.adapters.freeipa.accounts import COURSE_CLASS, Account, NewAccount, read_account, values
from gpudesk.adapters.freeipa.connection import Connect, Connection
from gpudesk.adapters.freeipa.session import (
    ALREADY_EXISTS,
    BATCH,
    INVALID_VALUE,
    NO_PERMISSION,
    NOT_FOUND,
    NOTHING_TO_CHANGE,
    Reply,
    Session,
    command,
    result_of,
)
from gpudesk.adapters.freeipa.worker_role import ACCOUNT_MARK, GROUP_MARK, GROUP_PREFIXES
from gpudesk.core.clock import SYSTEM_CLOCK, Clock
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.settings.access import FreeIpa

ANSWER_SECONDS = 300
FEW_MEMBERS = 5
# One search takes FreeIPA about as long as listing this many accounts.
LISTED_PER_SEARCH = 5
NO_ACCOUNT = "FreeIPA has no account of this name."
NOT_OURS = "No course made this account, so gpudesk leaves it as it is."
NOT_PERMITTED = "FreeIPA does not permit gpudesk this change."
ASK_FOR_ROLE = "Ask the administrator to run `gpudesk policy worker-role`."


class Provisioning:
    """Keep one for the process: it sends one request at a time, as FreeIPA fails to add two users at once."""

    def __init__(self, settings: FreeIpa, connect: Connect = Connection, clock: Clock = SYSTEM_CLOCK) -> None:
        account, password_file = settings.worker_account, settings.worker_password_file
        self._session = Session(
            settings, account, password_file, connect, clock, threads=1, seconds=ANSWER_SECONDS
        )

    async def ensure_group(self, name: str) -> int:
        """The gid. Refuses a group that gpudesk did not make."""
        if not name.startswith(GROUP_PREFIXES):
            raise NotAllowed(
                f"gpudesk may not make a group named {name}.",
                f"Choose a name that starts with {' or '.join(GROUP_PREFIXES)}.",
            )
        group = await self._own_group(name, no_members=True)
        if group is None:
            reply = await self._session.one("group_add", name, description=GROUP_MARK)
            if reply.get("error_code") == ALREADY_EXISTS and await self._own_group(name, no_members=True):
                return await self.ensure_group(name)  # Made since the first look.
            _check(reply, f"The group {name} was not made")
            group = reply["result"]
        return int(group["gidnumber"][0])

    async def members(self, name: str) -> set[str]:
        """The users who are in it directly. A group that does not exist has none."""
        return set((await self._group(name) or {}).get("member_user", []))

    async def change_members(
        self, name: str, add: Collection[str], remove: Collection[str]
    ) -> dict[str, str]:
        """Returns the problem of each login that failed."""
        group = await self._own_group(name)
        if group is None:
            raise _no_group(name)
        present = set(group.get("member_user", []))
        leaving = sorted({login for login in remove if login.lower() in present})
        joining = sorted({login for login in add if login.lower() not in present})
        problems: dict[str, str] = {"": NO_ACCOUNT} if "" in add else {}  # FreeIPA would pass over it.
        if len(leaving) + len(joining) > FEW_MEMBERS:
            known = await self.accounts(joining)
            if await self._change_at_once(name, group["dn"], [a.name for a in known.values()], leaving):
                return problems | {login: NO_ACCOUNT for login in joining if login not in known}
        for method, logins in (("group_remove_member", leaving), ("group_add_member", joining)):
            for start in range(0, len(logins), BATCH):
                problems |= await self._change_some_members(method, name, logins[start : start + BATCH])
        return problems

    async def nest(self, name: str, parent: str, nested: bool) -> None:
        """Puts one of gpudesk's groups into `parent`, or takes it out."""
        group = await self._own_group(name)
        if nested == (parent in (group or {}).get("memberof_group", [])):
            return
        if group is None:
            raise _no_group(name)
        method = "group_add_member" if nested else "group_remove_member"
        reply = await self._session.one(method, parent, group=[name], no_members=True)
        if reply.get("error_code") == NOT_FOUND:
            raise _no_group(parent)
        what = f"The members of the group {parent} were not changed"
        _check(reply, what)
        if problems := _member_problems(reply, "group"):
            raise Refusal(f"{what}. {problems[name]}", ASK_FOR_ROLE)

    async def accounts(self, logins: Collection[str]) -> dict[str, Account]:
        """Those that exist, under the logins as given."""
        return {login: found[0] for login, found in (await self._find("uid", logins)).items() if found}

    async def accounts_by_email(self, emails: Collection[str]) -> dict[str, list[Account]]:
        """For each address as given, every account that has it, which may be none."""
        return await self._find("mail", emails)

    async def add_accounts(
        self, course: str, new: Sequence[NewAccount], expires: datetime
    ) -> dict[str, Account | str]:
        """The account or the problem for each login, from one request.

        An account that exists is a problem even if an interrupted call made it: it has another password.
        """
        local_names = await asyncio.to_thread(_local_names)
        reserved = {}
        unique: dict[str, NewAccount] = {}
        for account in new:
            # A login `slurm` would be that system account here, and each login takes its name from groups too.
            if account.login.lower() in local_names or account.login.lower().startswith(GROUP_PREFIXES):
                reserved[account.login] = "This name is reserved for the system."
            else:
                unique.setdefault(account.login, account)
        calls = [
            command(
                "user_add",
                account.login,
                givenname=account.given_name.strip() or account.login,
                sn=account.family_name.strip() or account.login,
                mail=account.email,  # Left out, and not None, it would be made up from the login.
                userpassword=account.password,
                loginshell="/bin/bash",
                userclass=[ACCOUNT_MARK, COURSE_CLASS + course],
                krbprincipalexpiration=_timestamp(expires),
                all=True,
                raw=True,
            )
            for account in unique.values()
        ]
        return reserved | {
            login: _problem(reply) or read_account(reply["result"])
            for login, reply in zip(unique, await self._session.batch(calls), strict=True)
        }

    async def set_expiry(self, logins: Collection[str], expires: datetime) -> dict[str, str]:
        """Returns the problem of each login that failed. Only accounts that a course made are changed."""
        found = await self.accounts(logins)
        problems = {login: NO_ACCOUNT for login in logins if login not in found}
        problems |= {login: NOT_OURS for login, account in found.items() if not account.made_for}
        moment = expires.replace(microsecond=0).astimezone(UTC)
        due = [login for login, account in found.items() if account.made_for and account.expires != moment]
        change = {"krbprincipalexpiration": _timestamp(moment), "no_members": True}
        replies = await self._session.in_batches([command("user_mod", login, **change) for login in due])
        return problems | {
            login: why for login, reply in zip(due, replies, strict=True) if (why := _problem(reply))
        }

    async def reset_password(self, login: str, password: str) -> None:
        """Sets a password that must be changed at the next login, and ends a lock-out."""
        account = (await self.accounts([login])).get(login)
        what = f"The password of {login} was not reset"
        if account is None or not account.made_for:
            raise NotAllowed(f"{what}. {NOT_OURS if account else NO_ACCOUNT}", "Ask the administrator.")
        change = command("user_mod", login, userpassword=password, no_members=True)
        reset, unlock = await self._session.batch([change, command("user_unlock", login)])
        is_privileged = account.has_other_rights or "admins" in account.groups
        if reset.get("error_code") == NO_PERMISSION and is_privileged:
            raise NotAllowed(f"{what}, because the account holds other rights.", "Ask the administrator.")
        _check(reset, what)
        _check(unlock, f"The password of {login} was reset, but the account may still be locked")

    async def correct_account(self, login: str, email: str | None, name: tuple[str, str] | None) -> None:
        """What is None stays. `name` is the given and the family name."""
        changes = {"mail": email} if email else {}
        if name:
            whole = " ".join(filter(None, name))
            changes |= {"givenname": name[0] or login, "sn": name[1] or login}
            changes |= dict.fromkeys(("cn", "displayname", "gecos"), whole)
        reply = await self._session.one("user_mod", login, no_members=True, **changes)
        _check(reply, f"The account {login} was not corrected")

    async def _group(self, name: str, no_members: bool = False) -> Reply | None:
        reply = await self._session.one("group_show", name, no_members=no_members)
        return cast(Reply | None, result_of(reply, f"group_show {name}"))

    async def _own_group(self, name: str, no_members: bool = False) -> Reply | None:
        group = await self._group(name, no_members)
        if group and not (group.get("description") == [GROUP_MARK] and "gidnumber" in group):
            raise NotAllowed(
                f"FreeIPA already has a group {name}, which gpudesk did not make.", "Choose another name."
            )
        return group

    async def _change_at_once(self, name: str, group_dn: str, add: list[str], remove: list[str]) -> bool:
        """All or nothing. `group_add_member` writes one at a time, and takes minutes for a few hundred."""
        users = "cn=users," + group_dn.partition(",cn=groups,")[2]
        changes = {
            option: [f"member=uid={login.lower()},{users}" for login in sorted(set(logins))]
            for option, logins in (("addattr", add), ("delattr", remove))
            if logins
        }
        return not (await self._session.one("group_mod", name, no_members=True, **changes)).get("error")

    async def _change_some_members(self, method: str, name: str, logins: list[str]) -> dict[str, str]:
        reply = await self._session.one(method, name, user=logins, no_members=True)
        if reply.get("error_code") == INVALID_VALUE:
            # One malformed login makes FreeIPA refuse them all.
            if len(logins) == 1:
                return {logins[0]: NO_ACCOUNT}
            each = [await self._change_some_members(method, name, [login]) for login in logins]
            return {login: why for problems in each for login, why in problems.items()}
        _check(reply, f"The members of the group {name} were not changed")
        failed = _member_problems(reply, "user")
        return {login: failed[login.lower()] for login in logins if login.lower() in failed}

    async def _find(self, attribute: str, wanted: Collection[str]) -> dict[str, list[Account]]:
        # An empty value would find everyone.
        keys = sorted({value.lower() for value in wanted if value.strip() and value.isprintable()})
        entries = await self._everyone(len(keys) * LISTED_PER_SEARCH) if len(keys) > BATCH else None
        if entries is None:
            entries = await self._search(attribute, keys)
        found: dict[str, dict[str, Account]] = {key: {} for key in keys}
        for entry in entries:
            for key in {value.lower() for value in values(entry, attribute)} & found.keys():
                found[key][entry["dn"]] = read_account(entry)
        return {value: list(found.get(value.lower(), {}).values()) for value in wanted}

    async def _everyone(self, at_most: int) -> list[Reply] | None:
        """None if there are more, or more than the server lists."""
        # Names alone tell that cheaply.
        for detail in ({"pkey_only": True}, {"all": True}):
            reply = await self._session.one("user_find", sizelimit=at_most, timelimit=0, raw=True, **detail)
            if reply.get("error") or reply["truncated"]:
                return None
        return list(reply["result"])

    async def _search(self, attribute: str, keys: list[str]) -> list[Reply]:
        calls = [command("user_find", all=True, raw=True, timelimit=0, **{attribute: key}) for key in keys]
        replies = await self._session.in_batches(calls)
        return [entry for reply in replies for entry in result_of(reply, "user_find", [INVALID_VALUE]) or []]


def _local_names() -> set[str]:
    """From the files: the system's own look-up would answer for FreeIPA too."""
    lines = [line for file in ("passwd", "group") for line in Path("/etc", file).read_bytes().splitlines()]
    return {line.partition(b":")[0].decode(errors="replace").lower() for line in lines}


def _timestamp(moment: datetime) -> dict[str, str]:
    return {"__datetime__": f"{moment.astimezone(UTC):%Y%m%d%H%M%SZ}"}


def _no_group(name: str) -> Refusal:
    return Refusal(f"FreeIPA has no group {name}.", "Ask the administrator.")


def _problem(reply: Reply) -> str | None:
    if not reply.get("error") or reply["error_code"] == NOTHING_TO_CHANGE:
        return None
    known = {NO_PERMISSION: NOT_PERMITTED, ALREADY_EXISTS: "This name is already taken in FreeIPA."}
    return known.get(reply["error_code"], f"FreeIPA refused: {reply['error'].rstrip('.')}.")


def _check(reply: Reply, what: str) -> None:
    if problem := _problem(reply):
        raise Refusal(
            f"{what}. {problem}", ASK_FOR_ROLE if problem == NOT_PERMITTED else "Ask the administrator."
        )


def _member_problems(reply: Reply, kind: str) -> dict[str, str]:
    """FreeIPA gives these as text alone, without a code."""
    known = {
        "no such entry": NO_ACCOUNT,
        "no matching entry found": NO_ACCOUNT,
        "Insufficient access": NOT_PERMITTED,
    }
    return {
        name.lower(): known.get(why.partition(":")[0], f"FreeIPA refused: {why.rstrip('.')}.")
        for name, why in reply["failed"]["member"][kind]
        if why not in ("This entry is already a member", "This entry is not a member")
    }
