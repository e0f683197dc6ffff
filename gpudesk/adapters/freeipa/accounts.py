"""Accounts as the worker reads and makes them."""

import secrets
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from gpudesk.adapters.freeipa.worker_role import ACCOUNT_MARK
from gpudesk.core import names

COURSE_CLASS = f"{ACCOUNT_MARK}:"
"""With the course's name, a second user class beside the mark."""
PLACES_OF_RIGHTS = (",cn=roles,cn=accounts,", ",cn=sudorules,cn=sudo,", ",cn=hbac,")
# None that look alike on paper, and no y or z, which change places between keyboard layouts.
LETTERS = "abcdefghjkmnpqrstuvwx"
DIGITS = "346789"


@dataclass(frozen=True)
class Account:
    name: str
    uid: int
    gid: int
    email: str | None
    phone: str | None
    full_name: str
    groups: frozenset[str]
    """Direct and nested."""
    expires: datetime | None
    disabled: bool
    made_for: str | None
    """The course that created it."""
    has_other_rights: bool
    """A role, a sudo rule or an HBAC rule names it, or one of its groups."""
    has_one_time_password: bool = False
    """Its owner has not yet chosen their own."""

    def is_only_in(self, course: str, students_group: str) -> bool:
        """Whether this course made it, and whoever gets into it gains nothing beyond the course."""
        own = {"ipausers", students_group, names.course_group(course), names.former_students_group(course)}
        return self.made_for == course and self.groups <= own and not self.has_other_rights


@dataclass(frozen=True)
class NewAccount:
    login: str
    given_name: str
    family_name: str
    email: str | None
    password: str = field(repr=False)


def values(entry: dict[str, Any], attribute: str) -> list[Any]:
    """From an entry asked for with `raw`, whose attributes are spelled as the LDAP server likes."""
    found: Any = next((value for key, value in entry.items() if key.lower() == attribute), [])
    return found if isinstance(found, list) else [found]


def member_of(entry: dict[str, Any]) -> list[str]:
    """The DNs of what a raw entry belongs to, directly or not."""
    return [dn.lower() for dn in values(entry, "memberof") + values(entry, "memberofindirect")]


def memberships(entry: dict[str, Any], container: str) -> frozenset[str]:
    return frozenset(dn[3:].partition(",")[0] for dn in member_of(entry) if f",{container}," in dn)


def read_time(text: str) -> datetime:
    return datetime.strptime(text, "%Y%m%d%H%M%S%z")


def read_account(entry: dict[str, Any]) -> Account:
    """Takes a raw entry, which spares FreeIPA a search for each account's direct memberships."""

    def first(*attributes: str) -> Any:
        return next((value for attribute in attributes for value in values(entry, attribute)), None)

    classes = values(entry, "userclass")
    courses = [name.removeprefix(COURSE_CLASS) for name in classes if name.startswith(COURSE_CLASS)]
    expiry, set_at = first("krbprincipalexpiration"), first("krblastpwdchange")
    return Account(
        name=first("uid"),
        uid=int(first("uidnumber")),
        gid=int(first("gidnumber")),
        email=first("mail"),
        phone=first("telephonenumber", "mobile"),
        full_name=first("cn"),
        groups=memberships(entry, "cn=groups,cn=accounts"),
        expires=read_time(expiry) if expiry else None,
        disabled=str(first("nsaccountlock")).lower() == "true",
        made_for=courses[0] if courses and ACCOUNT_MARK in classes else None,
        has_other_rights=any(place in dn for dn in member_of(entry) for place in PLACES_OF_RIGHTS),
        # FreeIPA lets a password that someone else has set expire at that very moment.
        has_one_time_password=bool(set_at and first("krbpasswordexpiration") == set_at),
    )


def new_password() -> str:
    """Like Kfw4-tmc7-rhe9-bxa3: 62 bits, four classes of character, and never the same one twice in a row."""
    random = secrets.SystemRandom()
    return "-".join("".join(random.sample(LETTERS, 3)) + random.choice(DIGITS) for _ in range(4)).capitalize()
