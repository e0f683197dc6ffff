"""Which course, assignment and account belongs to which of a platform's."""

import hashlib
from typing import Any, NamedTuple

import sqlalchemy as sa

from gpudesk.features.courses.tables import PLATFORM_ACCOUNTS, PLATFORM_COURSES, PLATFORM_LINKS


class LinkedCourse(NamedTuple):
    course: str
    platform: str
    context: str
    title: str
    services: dict[str, Any]
    """The launch's claims on "members" and "grades"."""
    members: dict[str, str] | None = None
    """Logins by the platform's ids, as of the last sync. None until the instructor has confirmed one."""
    synced_at: float = 0
    roster_problem: str = ""
    grades_problem: str = ""


class Link(NamedTuple):
    course: str
    link: str
    assignment: str
    """Its short name. Empty for the course as a whole."""
    services: dict[str, Any]


def digest(*ids: str) -> str:
    """A platform's ids may be long, and differ only in their case, which MariaDB ignores."""
    return hashlib.sha256(repr(ids).encode()).hexdigest()


def linked_courses(connection: sa.Connection, /, **which: str) -> list[LinkedCourse]:
    return [LinkedCourse(*row) for row in connection.execute(PLATFORM_COURSES.select().filter_by(**which))]


def linked(connection: sa.Connection, /, **which: str) -> LinkedCourse | None:
    return next(iter(linked_courses(connection, **which)), None)


def add(connection: sa.Connection, course: LinkedCourse) -> None:
    connection.execute(PLATFORM_COURSES.insert().values(course._asdict()))


def note(connection: sa.Connection, course: str, /, **values: object) -> None:
    connection.execute(PLATFORM_COURSES.update().filter_by(course=course).values(**values))


def unlink(connection: sa.Connection, course: str) -> None:
    for table in (PLATFORM_LINKS, PLATFORM_COURSES):
        connection.execute(table.delete().filter_by(course=course))


def links(connection: sa.Connection, course: str) -> dict[str, Link]:
    return {
        row.link: Link(*row) for row in connection.execute(PLATFORM_LINKS.select().filter_by(course=course))
    }


def save_link(connection: sa.Connection, link: Link) -> None:
    connection.execute(PLATFORM_LINKS.delete().filter_by(course=link.course, link=link.link))
    connection.execute(PLATFORM_LINKS.insert().values(link._asdict()))


def account_of(connection: sa.Connection, platform: str, subject: str) -> tuple[str, int] | None:
    """The login and the uid of whoever has proved to be that person."""
    row = connection.execute(PLATFORM_ACCOUNTS.select().filter_by(digest=digest(platform, subject))).first()
    return (row.login, row.uid) if row else None


def proved_logins(connection: sa.Connection, platform: str) -> dict[str, str]:
    """By the platform's ids."""
    return {
        row.subject: row.login
        for row in connection.execute(PLATFORM_ACCOUNTS.select().filter_by(platform=platform))
    }


def platforms_of(connection: sa.Connection, login: str) -> list[str]:
    return [row.platform for row in connection.execute(PLATFORM_ACCOUNTS.select().filter_by(login=login))]


def link_account(connection: sa.Connection, platform: str, subject: str, login: str, uid: int) -> None:
    unlink_account(connection, platform, login)
    connection.execute(PLATFORM_ACCOUNTS.delete().filter_by(digest=digest(platform, subject)))
    values = {"platform": platform, "login": login, "uid": uid, "subject": subject}
    connection.execute(PLATFORM_ACCOUNTS.insert().values(**values, digest=digest(platform, subject)))


def unlink_account(connection: sa.Connection, platform: str, login: str) -> None:
    connection.execute(PLATFORM_ACCOUNTS.delete().filter_by(platform=platform, login=login))
