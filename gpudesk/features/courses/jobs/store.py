"""A course's jobs: the latest grading of each submission, and the builds of its environment."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from gpudesk.core import database
from gpudesk.features.courses.tables import COURSE_JOBS

UNFINISHED = ("wanted", "started")
OWN_SOLUTION = ""
"""In the place of a student's login."""


class CourseJob(NamedTuple):
    id: int
    course: str
    assignment: int | None
    """None for a build."""
    login: str
    wish: dict[str, Any]
    at: float
    state: str
    """wanted, started, and then done or failed."""
    user: str
    """Whose it is in Slurm."""
    launch: str
    job_id: str
    note: str
    """Why it waits, or why it has failed."""
    log: str
    result: dict[str, Any] | None

    @property
    def is_unfinished(self) -> bool:
        return self.state in UNFINISHED


def _jobs(connection: sa.Connection, wanted: sa.ColumnElement[bool]) -> list[CourseJob]:
    return [CourseJob(*row) for row in connection.execute(COURSE_JOBS.select().where(wanted).order_by("id"))]


def unfinished(connection: sa.Connection) -> list[CourseJob]:
    return _jobs(connection, COURSE_JOBS.c.state.in_(UNFINISHED))


def builds(connection: sa.Connection, course: str) -> list[CourseJob]:
    """Oldest first."""
    return _jobs(connection, (COURSE_JOBS.c.course == course) & COURSE_JOBS.c.assignment.is_(None))


def gradings(connection: sa.Connection, assignment: int, login: str | None = None) -> dict[str, CourseJob]:
    """By login."""
    whose = sa.true() if login is None else COURSE_JOBS.c.login == login
    return {job.login: job for job in _jobs(connection, (COURSE_JOBS.c.assignment == assignment) & whose)}


def add(
    connection: sa.Connection, course: str, assignment: int | None, login: str, wish: dict[str, Any]
) -> None:
    empty = dict.fromkeys(("user", "launch", "job_id", "note", "log"), "")
    whose = {"course": course, "assignment": assignment, "login": login}
    connection.execute(
        COURSE_JOBS.insert().values(**whose, **empty, wish=wish, at=database.now(connection), state="wanted")
    )


def change(connection: sa.Connection, job: CourseJob, /, **values: object) -> bool:
    """False if it has been stopped or replaced since it was read. SQLite gives a deleted row's id out again."""
    this = COURSE_JOBS.update().filter_by(
        id=job.id, at=job.at, login=job.login, launch=job.launch, state=job.state
    )
    return bool(connection.execute(this.values(**values)).rowcount)


def remove(connection: sa.Connection, *jobs: CourseJob) -> None:
    """The worker then cancels those that are in Slurm."""
    for job in jobs:
        connection.execute(COURSE_JOBS.delete().filter_by(id=job.id))
