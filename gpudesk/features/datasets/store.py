"""The data sets that instructors have registered."""

from dataclasses import replace

import sqlalchemy as sa

from gpudesk.core.data_sets import DataSet
from gpudesk.features.datasets.tables import DATA_SETS
from gpudesk.policy.records import Records


def read(connection: sa.Connection) -> list[DataSet]:
    rows = connection.execute(DATA_SETS.select().order_by(DATA_SETS.c.name))
    return [DataSet(*row)._replace(groups=tuple(row.groups)) for row in rows]


def save(connection: sa.Connection, data_set: DataSet) -> None:
    delete(connection, data_set.name)
    connection.execute(DATA_SETS.insert().values({c.name: getattr(data_set, c.name) for c in DATA_SETS.c}))


def delete(connection: sa.Connection, name: str) -> None:
    connection.execute(DATA_SETS.delete().where(DATA_SETS.c.name == name))


def add_records(connection: sa.Connection, records: Records) -> Records:
    return replace(records, data_sets=tuple(read(connection)))
