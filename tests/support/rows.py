"""Rows for every table, made from the columns' types, so that a new table is tested without a change here."""

from datetime import date

import sqlalchemy as sa

from gpudesk.app.schema import whole_schema

AWKWARD = "Zoë 李 🙂 '\"; -- \\ %s\n"


def _value(column, number):
    if column.foreign_keys:
        return _value(next(iter(column.foreign_keys)).column, number)
    if column.nullable and number == 1:
        return sa.null()
    kind = column.type
    if isinstance(kind, sa.JSON):
        return [None, 17, "17", {"text": AWKWARD, "list": [1.5, None]}][number - 1]
    if isinstance(kind, sa.Text):
        return AWKWARD * 4000 if number == 2 else AWKWARD
    if isinstance(kind, sa.String):
        return ["ada", "Ada", "ada ", "äda🙂"][number - 1]
    if isinstance(kind, sa.Date):
        return date(2026, 1, number)
    if isinstance(kind, sa.Boolean):
        return number % 2 == 0
    if isinstance(kind, sa.Integer):
        return number + (2**40 if isinstance(kind, sa.BigInteger) else 0)
    assert isinstance(kind, sa.Float), f"no example for {column}: {kind}"
    return 1798273475.123456 + number


def fill(engine):
    with engine.begin() as connection:
        for table in whole_schema().sorted_tables:
            for number in range(1, 5):
                connection.execute(table.insert().values({c.name: _value(c, number) for c in table.c}))


def rows_in(engine):
    with engine.connect() as connection:
        return {
            table.name: sorted(map(tuple, connection.execute(table.select())), key=repr)
            for table in whole_schema().sorted_tables
        }
