"""Small values that the worker has to remember over a restart, by a name of up to 16 characters."""

from typing import Any

import sqlalchemy as sa

from gpudesk.core.database.tables import MARKS


def read(connection: sa.Connection, name: str) -> Any:
    return connection.scalar(sa.select(MARKS.c.value).where(MARKS.c.name == name))


def write(connection: sa.Connection, name: str, value: Any) -> None:
    if not connection.execute(MARKS.update().where(MARKS.c.name == name).values(value=value)).rowcount:
        connection.execute(MARKS.insert().values(name=name, value=value))
