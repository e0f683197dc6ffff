"""Copies a database as of one moment. A copy is always an SQLite file, so it restores into either kind."""

import sqlite3
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from gpudesk.core import deployment
from gpudesk.core.database import engines
from gpudesk.core.database.migrating import migrate, revision_of
from gpudesk.core.errors import Refusal

WAIT_FOR_WRITER_SECONDS = 30
ROWS_AT_ONCE = 1000


def copy_sqlite(source: Path, service: str, target: Path) -> None:
    try:
        with deployment.acting_as(service):
            live = sqlite3.connect(f"{source.as_uri()}?mode=rw", WAIT_FOR_WRITER_SECONDS, uri=True)
            # Takes the read lock, which backup() would wait for without end.
            live.execute("BEGIN")
            live.execute("SELECT count(*) FROM sqlite_master")
        with closing(live), closing(sqlite3.connect(target)) as copy:
            live.backup(copy)
    except sqlite3.Error as error:
        raise Refusal(
            f"Cannot copy {source}: {error}.",
            "If it is missing, run `gpudesk hub prepare`. If it is damaged, restore an earlier backup.",
        ) from None
    check_sqlite(target, str(source))


def check_sqlite(path: Path, called: str) -> None:
    try:
        with closing(sqlite3.connect(path)) as connection:
            (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.Error as error:
        verdict = str(error)
    if verdict != "ok":
        raise Refusal(f"{called} is damaged ({' '.join(verdict.split())}).", "Restore an earlier backup.")


def copy_mariadb(source: sa.Engine, target: Path) -> None:
    """At the revision that the database has, which just after an upgrade is not yet the newest."""
    target.touch(0o600)
    with source.connect().execution_options(isolation_level="REPEATABLE READ") as live:
        if revision := revision_of(live):
            copy = engines.sqlite(target)
            migrate(copy, revision)
            with copy.begin() as writing:
                _replace_rows(_tables_of(writing), live, writing)


def fill_mariadb(source: Path, target: sa.Engine) -> None:
    """In one transaction, so a failure leaves the old rows."""
    migrate(target)
    with engines.sqlite(source).connect() as reading, target.begin() as live:
        _replace_rows(_tables_of(reading), reading, live)


def _tables_of(connection: sa.Connection) -> list[sa.Table]:
    found = sa.MetaData()
    found.reflect(connection, only=lambda name, _: name != "alembic_version")
    return found.sorted_tables


def _replace_rows(tables: list[sa.Table], source: sa.Connection, target: sa.Connection) -> None:
    for table in reversed(tables):
        target.execute(table.delete())
    for table in tables:
        # JSON passes as text, since its type would turn NULL into null.
        columns = (sa.column(c.name, None if isinstance(c.type, sa.JSON) else c.type) for c in table.c)
        plain = sa.table(table.name, *columns)
        rows = source.execute(plain.select().execution_options(yield_per=ROWS_AT_ONCE))
        for some in rows.mappings().partitions():
            target.execute(plain.insert(), [dict(row) for row in some])
