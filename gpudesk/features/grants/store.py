"""Requests for more GPUs: asked, then granted, denied or withdrawn. A grant ends objected, returned or lapsed."""

from dataclasses import replace
from typing import NamedTuple

import sqlalchemy as sa

from gpudesk.core import database
from gpudesk.features.grants.tables import GRANTS
from gpudesk.policy.records import Records

OPEN = ("asked", "granted")
SHOWN_SECONDS = 30 * 86400


class Grant(NamedTuple):
    id: int
    user: str
    partition: str
    gpus: int
    reason: str
    asked_at: float
    ends_at: float
    state: str
    changed_by: str | None
    reclaim_at: float | None
    """Set from its end until its holder is back within the limit."""


def _select(connection: sa.Connection, wanted: sa.ColumnElement[bool]) -> list[Grant]:
    return [
        Grant(*row) for row in connection.execute(GRANTS.select().where(wanted).order_by(GRANTS.c.id.desc()))
    ]


def recent(connection: sa.Connection) -> list[Grant]:
    return _select(connection, GRANTS.c.ends_at > database.now(connection) - SHOWN_SECONDS)


def unfinished(connection: sa.Connection) -> list[Grant]:
    return _select(connection, GRANTS.c.state.in_(OPEN) | GRANTS.c.reclaim_at.is_not(None))


def get(connection: sa.Connection, grant_id: int) -> Grant | None:
    return next(iter(_select(connection, GRANTS.c.id == grant_id)), None)


def add(connection: sa.Connection, **values: object) -> None:
    connection.execute(GRANTS.insert().values(**values, asked_at=database.now(connection), state="asked"))


def change(connection: sa.Connection, grant: Grant, /, **values: object) -> None:
    connection.execute(GRANTS.update().where(GRANTS.c.id == grant.id).values(**values))


def add_records(connection: sa.Connection, records: Records) -> Records:
    now = database.now(connection)
    granted = [grant for grant in unfinished(connection) if grant.state == "granted" and grant.ends_at > now]
    return replace(records, grants={(grant.user, grant.partition): grant.gpus for grant in granted})
