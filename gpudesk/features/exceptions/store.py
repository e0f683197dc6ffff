"""An exception is asked, then granted, denied or withdrawn. One that is granted ends removed or lapsed."""

from dataclasses import replace
from typing import NamedTuple

import sqlalchemy as sa

from gpudesk.core import database
from gpudesk.features.exceptions.tables import EXCEPTIONS
from gpudesk.policy.records import Extras, Records

OPEN = ("asked", "granted")
SHOWN_SECONDS = 30 * 86400


class ExceptionRow(NamedTuple):
    id: int
    user: str
    gpu_hours: int
    storage_gb: int
    max_hours: int
    profile: str
    reason: str
    ends_at: float
    state: str
    changed_by: str
    is_warned: bool

    @property
    def extras(self) -> Extras:
        return Extras(self.gpu_hours, self.storage_gb, self.max_hours, (self.profile,) * bool(self.profile))


def _select(connection: sa.Connection, wanted: sa.ColumnElement[bool]) -> list[ExceptionRow]:
    query = EXCEPTIONS.select().where(wanted).order_by(EXCEPTIONS.c.id.desc())
    return [ExceptionRow(*row) for row in connection.execute(query)]


def recent(connection: sa.Connection) -> list[ExceptionRow]:
    """The open ones first."""
    rows = _select(connection, EXCEPTIONS.c.ends_at > database.now(connection) - SHOWN_SECONDS)
    return sorted(rows, key=lambda row: (row.state != "asked", row.state != "granted"))


def unfinished(connection: sa.Connection) -> list[ExceptionRow]:
    return _select(connection, EXCEPTIONS.c.state.in_(OPEN))


def add(connection: sa.Connection, row: ExceptionRow) -> None:
    connection.execute(EXCEPTIONS.insert().values({k: v for k, v in row._asdict().items() if k != "id"}))


def change(connection: sa.Connection, row: ExceptionRow, /, **values: object) -> None:
    connection.execute(EXCEPTIONS.update().where(EXCEPTIONS.c.id == row.id).values(**values))


def add_records(connection: sa.Connection, records: Records) -> Records:
    by_user: dict[str, Extras] = {}
    for row in unfinished(connection):
        if row.state == "granted" and row.ends_at > database.now(connection):
            by_user[row.user] = by_user.get(row.user, Extras()).plus(row.extras)
    return replace(records, exceptions=by_user)
