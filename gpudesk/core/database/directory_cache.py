"""What one service copies for the others: FreeIPA's members and contacts, and the hub's notebooks."""

from collections.abc import Mapping
from typing import Any, Literal

import sqlalchemy as sa

from gpudesk.core.database.tables import COPIES

Kind = Literal["members", "contact", "notebook", "on-demand", "pods"]


def read(connection: sa.Connection, kind: Kind) -> dict[str, Any]:
    return {row.name: row.value for row in connection.execute(COPIES.select().where(COPIES.c.kind == kind))}


def replace(connection: sa.Connection, kind: Kind, values: Mapping[str, Any]) -> None:
    before = read(connection, kind)
    for name in (name for name in before if name not in values or values[name] != before[name]):
        connection.execute(COPIES.delete().where(COPIES.c.kind == kind, COPIES.c.name == name))
    for name in (name for name in values if name not in before or values[name] != before[name]):
        connection.execute(COPIES.insert().values(kind=kind, name=name, value=values[name]))
