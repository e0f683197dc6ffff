"""GPU use that Slurm's accounting does not see. What is recorded here counts in the usage reports."""

from typing import NamedTuple

import sqlalchemy as sa

from gpudesk.core.database.tables import OUTSIDE_USE, insert_unless_there


class Use(NamedTuple):
    source: str
    key: str
    """Unique within its source. It outlives the user's name, so it must not contain it."""
    user: str
    gpu: str
    gpus: int
    start: float
    end: float
    """While it runs, the latest that it can end. A use that nobody closes then still stops counting."""
    account: str = ""
    """The Slurm account that it would have had, which gives its group, course or project."""
    waited: int = 0
    given_back: int = 0
    """The seconds that an idle notebook had left when it ended itself."""


def record(connection: sa.Connection, use: Use) -> None:
    """Replaces what was recorded under the same source and key, so it is safe to repeat."""
    same = (OUTSIDE_USE.c.source == use.source) & (OUTSIDE_USE.c["key"] == use.key)
    if not connection.execute(OUTSIDE_USE.update().where(same).values(use._asdict())).rowcount:
        connection.execute(insert_unless_there(OUTSIDE_USE).values(use._asdict()))


def close(connection: sa.Connection, source: str, key: str, end: float, given_back: int = 0) -> None:
    """Brings the end forward. A later call, or one for a use that never began, changes nothing."""
    same = (OUTSIDE_USE.c.source == source) & (OUTSIDE_USE.c["key"] == key) & (OUTSIDE_USE.c.end > end)
    connection.execute(OUTSIDE_USE.update().where(same).values(end=end, given_back=given_back))


def move_ends(connection: sa.Connection, source: str, key_start: str, end: float) -> None:
    """Either way, for all the uses whose keys begin so."""
    same = (OUTSIDE_USE.c.source == source) & OUTSIDE_USE.c["key"].startswith(key_start, autoescape=True)
    connection.execute(OUTSIDE_USE.update().where(same).values(end=end))


def between(connection: sa.Connection, start: float, end: float, user: str | None = None) -> list[Use]:
    query = OUTSIDE_USE.select().where(OUTSIDE_USE.c.end >= start, OUTSIDE_USE.c.start < end)
    rows = connection.execute(query if user is None else query.where(OUTSIDE_USE.c.user == user))
    return [Use(*row) for row in rows]


def forget_people(connection: sa.Connection, before: float, nobody: str) -> None:
    old = (OUTSIDE_USE.c.end <= before) & (OUTSIDE_USE.c.user != nobody)
    connection.execute(OUTSIDE_USE.update().where(old).values(user=nobody))
