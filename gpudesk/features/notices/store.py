"""The notices that are not over. The audit trail has the others."""

from dataclasses import replace

import sqlalchemy as sa

from gpudesk.core import database
from gpudesk.features.notices.tables import NOTICES
from gpudesk.policy.notices import Notice
from gpudesk.policy.records import Records


def coming(connection: sa.Connection) -> list[Notice]:
    query = NOTICES.select().where(NOTICES.c.end > database.now(connection)).order_by(NOTICES.c.start)
    return [Notice(*row)._replace(nodes=tuple(row.nodes)) for row in connection.execute(query)]


def add(connection: sa.Connection, notice: Notice) -> Notice:
    connection.execute(NOTICES.delete().where(NOTICES.c.end <= database.now(connection)))
    values = {name: value for name, value in notice._asdict().items() if name != "id"}
    key = connection.execute(NOTICES.insert().values(values)).inserted_primary_key
    assert key
    return notice._replace(id=key[0])


def delete(connection: sa.Connection, notice: Notice) -> None:
    connection.execute(NOTICES.delete().where(NOTICES.c.id == notice.id))


def add_records(connection: sa.Connection, records: Records) -> Records:
    return replace(records, notices=tuple(coming(connection)))
