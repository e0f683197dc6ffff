"""Assignments, and each student's versions, deadline and grade."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from gpudesk.core.database.tables import insert_unless_there
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.tables import ASSIGNMENT_STUDENTS, ASSIGNMENTS, COURSE_JOBS, SUBMISSIONS

DAY = 86400


class Assignment(NamedTuple):
    id: int
    course: str
    name: str
    title: str
    checksum: str
    release_at: float
    due_at: float | None
    """None for material, which is not handed in."""
    takes_late_work: bool
    late_percent: int
    """Of the points, for each 24 hours that have begun."""
    most_points: float
    autograding: dict[str, Any] | None = None
    """With nbgrader's cells: the checksum of the "source", whether that "has_solutions", and the jobs' "profile",
    "minutes" and "own_files"."""

    def __hash__(self) -> int:
        return self.id

    @property
    def full_name(self) -> str:
        return f"{self.course}/{self.name}"


class Submission(NamedTuple):
    version: int
    at: float
    checksum: str
    size: int
    files: int


class Work(NamedTuple):
    """One student's on one assignment. Lateness is worked out anew, so a later deadline mends it."""

    assignment: Assignment
    login: str
    submissions: Sequence[Submission] = ()
    fetched_at: float | None = None
    own_due_at: float | None = None
    graded_version: int | None = None
    """0 for a grade without a submission."""
    points: float | None = None
    comment: str | None = None
    released_at: float | None = None
    is_automatic: bool = False
    """The points are the autograder's, and nobody has saved them since."""
    sent_stamp: str | None = None
    """Of the grade that the learning platform has."""

    @property
    def due_at(self) -> float | None:
        return self.assignment.due_at and max(self.assignment.due_at, self.own_due_at or 0)

    @property
    def latest(self) -> Submission | None:
        return self.submissions[-1] if self.submissions else None

    def days_late(self, at: float) -> int:
        return max(0, math.ceil((at - self.due_at) / DAY)) if self.due_at else 0

    @property
    def penalty_percent(self) -> int:
        graded = next((one for one in self.submissions if one.version == self.graded_version), None)
        return min(100, self.days_late(graded.at) * self.assignment.late_percent) if graded else 0

    @property
    def final_points(self) -> float | None:
        return None if self.points is None else round(self.points * (100 - self.penalty_percent) / 100, 2)

    @property
    def grade_stamp(self) -> str:
        """It changes with the grade."""
        return hashlib.sha256(repr((self.graded_version, self.points, self.comment)).encode()).hexdigest()[
            :16
        ]

    @property
    def has_newer_version(self) -> bool:
        """Than the graded one."""
        return self.graded_version is not None and len(self.submissions) > self.graded_version

    @property
    def state(self) -> str:
        if self.latest:
            return "late" if self.days_late(self.latest.at) else "handed in"
        return "started" if self.fetched_at else "not started"


def of_courses(connection: sa.Connection, courses: Sequence[str]) -> list[Assignment]:
    query = ASSIGNMENTS.select().where(ASSIGNMENTS.c.course.in_(courses))
    found = (Assignment(*row) for row in connection.execute(query))
    return sorted(found, key=lambda one: (one.due_at or one.release_at, one.course, one.name))


def get(connection: sa.Connection, course: str, name: str) -> Assignment | None:
    row = connection.execute(ASSIGNMENTS.select().filter_by(course=course, name=name)).first()
    return Assignment(*row) if row else None


def add(connection: sa.Connection, /, **values: object) -> None:
    connection.execute(ASSIGNMENTS.insert().values(**values))


def change(connection: sa.Connection, assignment: Assignment, /, **values: object) -> None:
    connection.execute(ASSIGNMENTS.update().filter_by(id=assignment.id).values(**values))


def remove(connection: sa.Connection, assignment: Assignment) -> None:
    for table in (COURSE_JOBS, SUBMISSIONS, ASSIGNMENT_STUDENTS):
        connection.execute(table.delete().filter_by(assignment=assignment.id))
    connection.execute(ASSIGNMENTS.delete().filter_by(id=assignment.id))


def work_on(connection: sa.Connection, assignment: Assignment, login: str | None = None) -> dict[str, Work]:
    """By login, of those who have any."""
    whose = {"assignment": assignment.id} | ({} if login is None else {"login": login})
    versions = defaultdict(list)
    for _, name, *row in connection.execute(
        SUBMISSIONS.select().filter_by(**whose).order_by(SUBMISSIONS.c.version)
    ):
        versions[name].append(Submission(*row))
    rows = connection.execute(ASSIGNMENT_STUDENTS.select().filter_by(**whose))
    return {name: Work(assignment, name, versions[name], *row) for _, name, *row in rows}


def work_of(connection: sa.Connection, assignment: Assignment, login: str) -> Work:
    return work_on(connection, assignment, login).get(login, Work(assignment, login))


def has_students_work(connection: sa.Connection, assignment: Assignment) -> bool:
    """What the staff hand in is only a trial."""
    students = {row.login for row in courses.students(connection, assignment.course)}
    found = (work for login, work in work_on(connection, assignment).items() if login in students)
    return any(work.submissions or work.graded_version is not None for work in found)


def note(connection: sa.Connection, assignment: Assignment, login: str, /, **values: object) -> None:
    whose = {"assignment": assignment.id, "login": login}
    connection.execute(insert_unless_there(ASSIGNMENT_STUDENTS).values(whose))
    connection.execute(ASSIGNMENT_STUDENTS.update().filter_by(**whose).values(**values))


def add_submission(connection: sa.Connection, work: Work, submission: Submission) -> None:
    note(connection, work.assignment, work.login, fetched_at=work.fetched_at or submission.at)
    connection.execute(SUBMISSIONS.insert().values((work.assignment.id, work.login, *submission)))
