"""FreeIPA's users and groups. Each public method is the JSON-RPC call of that name.

Every account may do everything. What the worker's role keeps it from is the real FreeIPA's to show.
"""

import itertools
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime

from gpudesk.adapters.freeipa.session import ALREADY_EXISTS, INVALID_VALUE, NOT_FOUND, NOTHING_TO_CHANGE

DOMAIN = "cluster.test"
ACCOUNTS_DN = "cn=accounts,dc=cluster,dc=test"
POLICY = {"krbpwdminlength": 8, "krbminpwdlife": 1, "krbpwdmaxfailure": 6, "krbpwdlockoutduration": 600}
TIMES = ("krbprincipalexpiration", "krbpasswordexpiration", "krblastpwdchange")


class Error(Exception):
    def __init__(self, code, words):
        super().__init__(words)
        self.code = code


@dataclass
class User:
    entry: dict[str, list[str]]
    password: str = ""
    is_disabled: bool = False
    aliases: set[str] = field(default_factory=set)
    failures: int = 0
    failed_at: float = 0

    def moment(self, attribute):
        text = self.entry.get(attribute)
        return datetime.strptime(text[0], "%Y%m%d%H%M%S%z").timestamp() if text else float("inf")


@dataclass
class Group:
    entry: dict[str, list[str]]
    members: dict[str, set[str]] = field(default_factory=lambda: {"user": set(), "group": set()})


def stamp(moment):
    return f"{datetime.fromtimestamp(moment, UTC):%Y%m%d%H%M%SZ}"


class Directory:
    def __init__(self, clock):
        self._clock, self._numbers = clock, itertools.count(100_000)
        self.users, self.groups = {}, {"ipausers": Group({"cn": ["ipausers"]})}
        self.trusts = []

    def user_add(self, login, **values):
        if not re.fullmatch(r"(?!\d+$)[\w.][\w.-]{0,31}", login := login.lower(), re.ASCII):
            raise Error(INVALID_VALUE, "invalid 'login': may only include letters, numbers, _, -, . and $")
        if login in self.users or login in self.groups:
            raise Error(ALREADY_EXISTS, f'user with name "{login}" already exists')
        number, name = str(next(self._numbers)), f"{values['givenname']} {values['sn']}"
        self.users[login] = User({"uid": [login], "uidnumber": [number], "gidnumber": [number], "cn": [name]})
        self.groups["ipausers"].members["user"].add(login)
        return self.user_mod(login, **{"mail": f"{login}@{DOMAIN}"} | values)

    def user_mod(self, login, userpassword=None, raw=False, all=False, no_members=False, **values):
        user = self._user(login)
        before = dict(user.entry)
        if userpassword:
            now = stamp(self._clock.time())
            user.password, values = (
                userpassword,
                {"krblastpwdchange": now, "krbpasswordexpiration": now} | values,
            )
        for name, value in values.items():
            value = value["__datetime__"] if isinstance(value, dict) else value
            user.entry[name] = value if isinstance(value, list) else [value] if value else []
        if user.entry == before and not userpassword:
            raise Error(NOTHING_TO_CHANGE, "no modifications to be performed")
        return self.user_show(login, raw=raw)

    def user_show(self, login, raw=False, **_):
        user = self._user(login)
        login = user.entry["uid"][0]
        entry = {name: value for name, value in user.entry.items() if value}
        direct, every = self._direct_groups("user", login), self.groups_of(login)
        if raw:
            entry["memberOf"] = [f"cn={group},cn=groups,{ACCOUNTS_DN}" for group in sorted(every)]
            entry["nsaccountlock"] = [str(user.is_disabled).upper()]
        else:
            entry |= {name: [{"__datetime__": entry[name][0]}] for name in TIMES if name in entry}
            entry |= _listed(memberof_group=direct, memberofindirect_group=every - direct)
            entry["nsaccountlock"] = user.is_disabled
        return {"result": entry | {"dn": f"uid={login},cn=users,{ACCOUNTS_DN}"}, "value": login}

    def user_find(self, krbprincipalname=None, sizelimit=100, raw=False, **options):
        wanted = {name: options[name].lower() for name in ("uid", "mail") if name in options}
        found = [
            self.user_show(login, raw=raw)["result"]
            for login, user in self.users.items()
            if all(value in map(str.lower, user.entry.get(name, ())) for name, value in wanted.items())
            and krbprincipalname in (None, login, *user.aliases)
        ]
        return {
            "result": found[:sizelimit],
            "count": len(found[:sizelimit]),
            "truncated": len(found) > sizelimit,
        }

    def user_disable(self, login):
        self._user(login).is_disabled = True

    def user_enable(self, login):
        self._user(login).is_disabled = False

    def user_unlock(self, login):
        self._user(login).failures = 0

    def user_add_principal(self, login, alias):
        self._user(login).aliases.add(alias)

    def user_del(self, login):
        self._remove(self.users, "user", self._user(login).entry["uid"][0])

    def pwpolicy_show(self, user=None):
        return {"result": {name: [str(value)] for name, value in POLICY.items()}}

    def trust_find(self, all=False):
        return {"result": self.trusts}

    def group_add(self, name, description=None):
        if name in self.groups or name in self.users:
            raise Error(ALREADY_EXISTS, f'group with name "{name}" already exists')
        entry = {"cn": [name], "gidnumber": [str(next(self._numbers))]}
        self.groups[name] = Group(entry | ({"description": [description]} if description else {}))
        return self.group_show(name)

    def group_show(self, name, no_members=False):
        group = self._group(name)
        everyone = {login for login in self.users if name in self.groups_of(login)}
        links = _listed(
            member_user=group.members["user"],
            memberindirect_user=everyone - group.members["user"],
            memberof_group=self._direct_groups("group", name),
        )
        return {
            "result": group.entry
            | {"dn": f"cn={name},cn=groups,{ACCOUNTS_DN}"}
            | ({} if no_members else links)
        }

    def group_mod(self, name, addattr=(), delattr=(), no_members=False):
        added, removed = ({re.match("member=uid=([^,]*)", dn)[1] for dn in dns} for dns in (addattr, delattr))
        members = self._group(name).members
        members["user"] = members["user"] - removed | added
        return self.group_show(name, no_members)

    def group_add_member(self, name, no_members=False, **members):
        return self._change_members(name, members, is_joining=True)

    def group_remove_member(self, name, no_members=False, **members):
        return self._change_members(name, members, is_joining=False)

    def group_del(self, name):
        self._remove(self.groups, "group", self._group(name).entry["cn"][0])

    def groups_of(self, login):
        """Nested ones too."""
        found, new = set(), self._direct_groups("user", login)
        while new:
            found |= new
            new = {parent for group in new for parent in self._direct_groups("group", group)} - found
        return found

    def _direct_groups(self, kind, name):
        return {own for own, group in self.groups.items() if name in group.members[kind]}

    def _change_members(self, name, wanted, is_joining):
        group, failed = self._group(name), {"user": [], "group": []}
        for kind, names in wanted.items():
            for member in map(str.lower, [names] if isinstance(names, str) else names):
                if is_joining and member not in (self.users if kind == "user" else self.groups):
                    failed[kind].append([member, "no such entry"])
                elif is_joining == (member in group.members[kind]):
                    failed[kind].append(
                        [member, f"This entry is {'already' if is_joining else 'not'} a member"]
                    )
                else:
                    group.members[kind] ^= {member}
        return {"failed": {"member": failed}, **self.group_show(name)}

    def _remove(self, entries, kind, name):
        del entries[name]
        for group in self.groups.values():
            group.members[kind].discard(name)

    def _user(self, login):
        if login.lower() not in self.users:
            raise Error(NOT_FOUND, f"{login}: user not found")
        return self.users[login.lower()]

    def _group(self, name):
        if name not in self.groups:
            raise Error(NOT_FOUND, f"{name}: group not found")
        return self.groups[name]


def _listed(**attributes):
    return {name: sorted(values) for name, values in attributes.items() if values}
