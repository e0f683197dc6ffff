"""Who people are, read from FreeIPA itself: SSSD's cache can be minutes behind."""

import contextlib
import math
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from gpudesk.adapters.freeipa.accounts import read_time
from gpudesk.adapters.freeipa.connection import Connect, Connection, Unreachable
from gpudesk.adapters.freeipa.session import BATCH, NOT_FOUND, Session, command, result_of
from gpudesk.core.clock import SYSTEM_CLOCK, Clock
from gpudesk.core.settings.access import FreeIpa

TRUSTS_SECONDS = 600
DOMAIN_NAMES = ("cn", "ipantflatname", "ipantadditionalsuffixes")


@dataclass(frozen=True)
class Person:
    name: str
    uid: int
    groups: frozenset[str]
    disabled: bool
    expires: datetime | None
    email: str | None = None
    phone: str | None = None
    full_name: str = ""
    gid: int = -1
    """-1 where unknown, which is no group's number."""
    clock: Clock = field(default=SYSTEM_CLOCK, compare=False, repr=False)
    """An account expires on time, also while FreeIPA cannot be asked."""

    @property
    def is_active(self) -> bool:
        return not self.disabled and (self.expires is None or self.expires.timestamp() > self.clock.time())


def read_person(entry: dict[str, Any], clock: Clock) -> Person:
    expiry = entry.get("krbprincipalexpiration")
    return Person(
        name=entry["uid"][0],
        uid=int(entry["uidnumber"][0]),
        groups=frozenset([*entry.get("memberof_group", []), *entry.get("memberofindirect_group", [])]),
        disabled=bool(entry.get("nsaccountlock") or entry.get("preserved")),
        expires=read_time(expiry[0]["__datetime__"]) if expiry else None,
        email=entry.get("mail", [None])[0],
        phone=(entry.get("telephonenumber") or entry.get("mobile") or [None])[0],
        full_name=entry.get("cn", [""])[0],
        gid=int(entry.get("gidnumber", [-1])[0]),
        clock=clock,
    )


class People:
    """Looks people up with gpudesk's read-only account."""

    def __init__(self, settings: FreeIpa, connect: Connect = Connection, clock: Clock = SYSTEM_CLOCK) -> None:
        self._clock = clock
        self._session = Session(settings, settings.account, settings.password_file, connect, clock, threads=4)
        self._trusted, self._trusts_read_at = set[str](), -math.inf
        self._seen: dict[str, tuple[float, Person | None]] = {}

    async def get(self, name: str, max_age: float = 0) -> Person | None:
        """None if FreeIPA says that there is no such account. Raises Unreachable if it says nothing."""
        return (await self.get_many([name], max_age))[name]

    def last_known(self, name: str) -> tuple[bool, Person | None]:
        """Whether FreeIPA has ever answered for this name, and what it said last."""
        return name in self._seen, self._seen.get(name, (0, None))[1]

    async def get_many(self, names: Collection[str], max_age: float = 0) -> dict[str, Person | None]:
        now = self._clock.monotonic()
        stale = [name for name in names if name not in self._seen or now - self._seen[name][0] >= max_age]
        for start in range(0, len(stale), BATCH):
            batch = stale[start : start + BATCH]
            calls = [command("user_show", name, all=True) for name in batch]
            for name, reply in zip(batch, await self._session.shared(calls), strict=True):
                entry = result_of(reply, f"user_show {name}")
                self._seen[name] = (now, None if entry is None else read_person(entry, self._clock))
        return {name: self._seen[name][1] for name in names}

    async def true_name(self, spelling: str) -> str:
        """The account behind capitals, `name@REALM` or an alias. A name that has none comes back as it is."""
        name = spelling.partition("@")[0].lower()
        search = command("user_find", krbprincipalname=name, pkey_only=True)
        found = (await self._session.batch([search]))[0].get("result", []) if name else []
        return str(found[0]["uid"][0]) if len(found) == 1 else name

    async def trusted_domains(self) -> set[str]:
        """Every name of the domains that FreeIPA trusts, in lower case. While it does not answer, the last known."""
        if self._clock.monotonic() - self._trusts_read_at >= TRUSTS_SECONDS:
            with contextlib.suppress(Unreachable):
                trusts = (await self._session.one("trust_find", all=True)).get("result", [])
                self._trusted = {
                    name.lower() for one in trusts for key in DOMAIN_NAMES for name in one.get(key, ())
                }
                self._trusts_read_at = self._clock.monotonic()
        return self._trusted

    async def is_from_trusted_domain(self, spelling: str) -> bool:
        """By its form alone: `name@domain` or `DOMAIN\\name`."""
        domains = {spelling.lower().partition("@")[2], spelling.lower().rpartition("\\")[0]} - {""}
        return bool(domains and domains & await self.trusted_domains())

    async def external_groups(self, groups: Collection[str]) -> list[str]:
        """Those among or within these groups that are for a trusted domain's people."""
        found = (await self._session.one("group_find", external=True, all=True, sizelimit=0)).get(
            "result", []
        )
        keys = ("cn", "memberof_group", "memberofindirect_group")
        return [
            one["cn"][0] for one in found if any(name in groups for key in keys for name in one.get(key, ()))
        ]

    async def password_policy(self, name: str) -> dict[str, Any]:
        """Empty where the account may not read it."""
        return dict((await self._session.one("pwpolicy_show", user=name)).get("result", {}))

    async def groups_of_members(self, groups: Collection[str]) -> dict[str, set[str]]:
        """For everyone in one of these groups, nested ones too: which of them they are in."""
        calls = [command("group_show", group) for group in groups]
        found: dict[str, set[str]] = {}
        for group, reply in zip(groups, await self._session.batch(calls), strict=True):
            entry = result_of(reply, f"group_show {group}", none_for=[NOT_FOUND]) or {}
            for user in [*entry.get("member_user", []), *entry.get("memberindirect_user", [])]:
                found.setdefault(user, set()).add(group)
        return found
