"""Brings a database's tables to those that this gpudesk uses. Alembic is slow to import, so it comes late."""

import logging
from pathlib import Path

import sqlalchemy as sa

from gpudesk.core.errors import Refusal

SCRIPTS = Path(__file__).parent / "migrations"
logging.getLogger("alembic.runtime.plugins").setLevel(logging.WARNING)


def revisions() -> list[str]:
    """The newest first."""
    from alembic.script import ScriptDirectory

    return [script.revision for script in ScriptDirectory(SCRIPTS).walk_revisions()]


def revision_of(connection: sa.Connection) -> str | None:
    """None for a database without tables."""
    from alembic.migration import MigrationContext

    revision = MigrationContext.configure(connection).get_current_revision()
    if revision and revision not in revisions():
        raise Refusal(
            f"The database is at revision {revision}, which only a newer gpudesk knows.",
            'Install that version again, or see "Going back" in docs/administer/upgrade.md.',
        )
    return revision


def migrate(engine: sa.Engine, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(SCRIPTS))
    with engine.begin() as connection:
        if engine.name == "sqlite":
            # Python's driver begins no transaction for CREATE TABLE, so a failure would leave half a migration.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            # `hub prepare` and the worker may come at once. The lock ends with the connection.
            connection.detach()  # So that it is closed, and not kept with its lock.
            connection.exec_driver_sql("DO GET_LOCK(CONCAT(DATABASE(), '.migration'), 3600)")
        if revision_of(connection) is None and engine.name == "mariadb":
            # The server's default may hold only Latin-1, and takes "Ada" and "ada " for the same name.
            connection.exec_driver_sql("ALTER DATABASE CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin")
        config.attributes["connection"] = connection
        command.upgrade(config, revision)
