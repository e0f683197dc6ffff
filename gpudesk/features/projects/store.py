"""The projects' records."""

from dataclasses import asdict, replace

import sqlalchemy as sa

from gpudesk.features.projects.tables import PROJECTS
from gpudesk.policy.records import Project, Records


def add(connection: sa.Connection, project: Project) -> None:
    connection.execute(PROJECTS.insert().values(asdict(project)))


def change(connection: sa.Connection, name: str, /, **values: object) -> None:
    connection.execute(PROJECTS.update().where(PROJECTS.c.name == name).values(**values))


def add_records(connection: sa.Connection, records: Records) -> Records:
    rows = connection.execute(PROJECTS.select().order_by(PROJECTS.c.name))
    return replace(records, projects=tuple(Project(*row) for row in rows))
