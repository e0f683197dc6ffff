"""Each time that someone asked for a notebook, and what came of it. The hub writes it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from gpudesk.core import database
from gpudesk.features.people.tables import STARTS

PAGE = 50
MOST_PER_USER = 2000
FAILURES = ("failed-to-start", "crashed", "refused", "node-failure", "out-of-memory", "gone")


class Start(NamedTuple):
    launch: str
    user: str
    asked_at: float
    options: str = ""
    job_id: str = ""
    started_at: float | None = None
    ended_at: float | None = None
    kind: str = ""
    """Of its end."""
    cause: str = ""
    log: str = ""


def save(connection: sa.Connection, changes: Mapping[str, dict[str, Any]]) -> None:
    """By launch. One that was asked for before this table had it is left out."""
    for launch, values in changes.items():
        changed = connection.execute(STARTS.update().where(STARTS.c.launch == launch).values(values))
        if not changed.rowcount and "user" in values:
            connection.execute(STARTS.insert().values(Start(launch, **values)._asdict()))


def forget_old(connection: sa.Connection, days: int) -> None:
    connection.execute(STARTS.delete().where(STARTS.c.asked_at < database.now(connection) - days * 86400))
    too_many = sa.select(STARTS.c.user).group_by(STARTS.c.user).having(sa.func.count() > MOST_PER_USER)
    for user in connection.scalars(too_many).all():
        times = sa.select(STARTS.c.asked_at).where(own := STARTS.c.user == user)
        last = connection.scalar(times.order_by(STARTS.c.asked_at.desc()).offset(MOST_PER_USER).limit(1))
        connection.execute(STARTS.delete().where(own, STARTS.c.asked_at <= last))


def _latest(connection: sa.Connection, *wanted: sa.ColumnElement[bool], skip: int = 0) -> list[Start]:
    query = STARTS.select().where(*wanted).order_by(STARTS.c.asked_at.desc()).offset(skip).limit(PAGE)
    return [Start(*row) for row in connection.execute(query)]


def of_user(connection: sa.Connection, user: str, page: int = 0) -> list[Start]:
    return _latest(connection, STARTS.c.user == user, skip=page * PAGE)


def failed_since(connection: sa.Connection, since: float) -> list[Start]:
    return _latest(connection, STARTS.c.kind.in_(FAILURES), STARTS.c.ended_at > since)
