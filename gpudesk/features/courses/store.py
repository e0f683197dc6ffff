"""Courses, their rosters and their labs. A roster is what the instructor wants, and FreeIPA has what came of it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from gpudesk.core import database
from gpudesk.core.database.tables import insert_unless_there
from gpudesk.features.courses.tables import ASSIGNMENTS, COURSES, LABS, LOGINS, STUDENTS
from gpudesk.policy.records import Course, Lab, Records

FETCH_FILES_SECONDS = 30 * 86400
# A download can break off, and the server cannot tell.
KEEP_GIVEN_PASSWORD_SECONDS = 3600
# Grading jobs count as their owner's, who so gets as many hours as a course may give.
ALL_HOURS = 10**6


class CourseRow(NamedTuple):
    name: str
    title: str
    owner: str
    assistants: list[str]
    profiles: list[str]
    image: str
    gpu_hours: int
    material: str
    ends_at: float
    draft: dict[str, Any] | None
    """The preview of a roster that is not confirmed yet."""
    revision: int
    applied: str
    """The `version` that FreeIPA, Slurm and the folders were last brought to."""
    percent: int
    problem: str
    is_deleted: bool = False
    """Its row stays, as its name is still that of a group and a folder."""
    environment: dict[str, Any] | None = None
    """The last good build's "folder", and the "image" that it is for."""
    repository: dict[str, Any] | None = None
    """For private material: the checksum of its "credential", the "commit" that is handed out, and any "problem"."""
    phase: Literal["open", "ended", "over"] = "open"
    """When it was read."""

    @property
    def staff(self) -> list[str]:
        return [self.owner, *self.assistants]

    @property
    def version(self) -> str:
        return f"{self.revision} {self.phase}"


class StudentRow(NamedTuple):
    course: str
    login: str
    email: str | None
    given_name: str
    family_name: str
    state: str = "waiting"
    """waiting, then enrolled or failed; or dropped."""
    problem: str = ""
    uid: int | None = None
    is_made_here: bool = False
    password: str | None = None
    """Kept from before the account is made until it is surely handed out, so that none is lost."""
    by_mail: bool = False
    extra_hours: int = 0
    password_given_at: float | None = None
    """When it was mailed, downloaded or shown. None if the student cannot know it."""

    @property
    def is_in(self) -> bool:
        """Also while a correction of their name or address is being applied."""
        return self.state == "enrolled" or (self.state == "waiting" and self.uid is not None)


def _course(row: Sequence[Any], now: float) -> CourseRow:
    course = CourseRow(*row)
    late = now - course.ends_at
    return course._replace(phase="open" if late < 0 else "ended" if late < FETCH_FILES_SECONDS else "over")


def every(connection: sa.Connection) -> list[CourseRow]:
    """Without their drafts, which can be large."""
    columns = [sa.null() if column.name == "draft" else column for column in COURSES.c]
    query = sa.select(*columns).order_by(COURSES.c.ends_at.desc(), COURSES.c.name)
    return [_course(row, database.now(connection)) for row in connection.execute(query)]


def get(connection: sa.Connection, name: str) -> CourseRow | None:
    row = connection.execute(COURSES.select().where(COURSES.c.name == name)).first()
    return _course(row, database.now(connection)) if row else None


def add(connection: sa.Connection, /, **values: object) -> None:
    connection.execute(COURSES.insert().values(**values, revision=1, applied="", percent=0, problem=""))


def note(connection: sa.Connection, name: str, /, **values: object) -> None:
    connection.execute(COURSES.update().where(COURSES.c.name == name).values(**values))


def revise(connection: sa.Connection, name: str, /, **values: object) -> None:
    """A change that the worker has to apply."""
    note(connection, name, **values, revision=COURSES.c.revision + 1, percent=0)


def _students(connection: sa.Connection, wanted: sa.ColumnElement[bool]) -> list[StudentRow]:
    query = STUDENTS.select().where(wanted).order_by(STUDENTS.c.family_name, STUDENTS.c.login)
    return [StudentRow(*row) for row in connection.execute(query)]


def students(connection: sa.Connection, course: str) -> list[StudentRow]:
    return _students(connection, STUDENTS.c.course == course)


def enrolled(connection: sa.Connection, course: str) -> list[str]:
    return [row.login for row in students(connection, course) if row.is_in]


def courses_of(connection: sa.Connection, login: str) -> list[CourseRow]:
    """Those that are not over, with this person on their roster or staff. Staff see what their students see."""
    rows = _students(connection, STUDENTS.c.login == login)
    names = {row.course for row in rows if row.is_in}
    return [
        one for one in every(connection) if one.phase != "over" and (one.name in names or login in one.staff)
    ]


def save_student(connection: sa.Connection, student: StudentRow) -> None:
    connection.execute(
        STUDENTS.delete().where(STUDENTS.c.course == student.course, STUDENTS.c.login == student.login)
    )
    connection.execute(STUDENTS.insert().values(student._asdict()))


def change_student(connection: sa.Connection, student: StudentRow, /, **values: object) -> None:
    """A new state is set only if no later roster has changed the old one."""
    this = STUDENTS.update().where(STUDENTS.c.course == student.course, STUDENTS.c.login == student.login)
    if state := values.pop("state", None):
        connection.execute(this.where(STUDENTS.c.state == student.state).values(state=state))
    if values:
        connection.execute(this.values(**values))


def passwords_to_mail(connection: sa.Connection) -> list[StudentRow]:
    return _students(
        connection, STUDENTS.c.password.is_not(None) & STUDENTS.c.by_mail & (STUDENTS.c.state == "enrolled")
    )


def mark_password_mailed(connection: sa.Connection, student: StudentRow) -> None:
    """Unless a roster has corrected the address meanwhile."""
    unchanged = STUDENTS.update().filter_by(course=student.course, login=student.login, email=student.email)
    connection.execute(unchanged.values(password=None, password_given_at=database.now(connection)))


def take_passwords(connection: sa.Connection, course: str, again: bool = False) -> list[StudentRow]:
    """Those of working accounts that nobody has been given. With `again`, those given lately too."""
    held = (STUDENTS.c.course == course) & STUDENTS.c.password.is_not(None) & (STUDENTS.c.state == "enrolled")
    is_new, now = STUDENTS.c.password_given_at.is_(None), database.now(connection)
    # The write comes first, so that of two who ask at once only one finds them new.
    connection.execute(STUDENTS.update().where(held & is_new).values(by_mail=False, password_given_at=now))
    return _students(connection, held if again else held & (STUDENTS.c.password_given_at == now))


def forget_old_passwords(connection: sa.Connection) -> None:
    now = database.now(connection)
    over = sa.select(COURSES.c.name).where(COURSES.c.ends_at < now - FETCH_FILES_SECONDS)
    is_old = (STUDENTS.c.password_given_at < now - KEEP_GIVEN_PASSWORD_SECONDS) | STUDENTS.c.course.in_(over)
    # Looked for first, as a write takes SQLite's one lock.
    if _students(connection, due := STUDENTS.c.password.is_not(None) & is_old):
        connection.execute(STUDENTS.update().where(due).values(password=None))


def last_ends(connection: sa.Connection) -> dict[str, float]:
    """For everyone on a roster or a staff, when their last course ends."""
    query = sa.select(STUDENTS.c.login, sa.func.max(COURSES.c.ends_at)).join_from(STUDENTS, COURSES)
    ends = {login: end for login, end in connection.execute(query.group_by(STUDENTS.c.login))}  # noqa: C416
    for course in every(connection):
        ends |= {login: max(course.ends_at, ends.get(login, 0)) for login in course.staff}
    return ends


def labs(connection: sa.Connection, since: float) -> list[Lab]:
    rows = connection.execute(LABS.select().where(LABS.c.end > since).order_by(LABS.c.start))
    return [Lab(row.course, row.start, row.end, row.profile, tuple(row.nodes)) for row in rows]


def add_labs(connection: sa.Connection, new: Collection[Lab]) -> None:
    for lab in new:
        connection.execute(LABS.insert().values(vars(lab)))


def remove_labs(connection: sa.Connection, old: Collection[Lab]) -> None:
    for lab in old:
        connection.execute(LABS.delete().where(LABS.c.course == lab.course, LABS.c.start == lab.start))


def add_records(connection: sa.Connection, records: Records) -> Records:
    return replace(records, courses=as_records(connection))


def as_records(connection: sa.Connection) -> tuple[Course, ...]:
    coming, rows = labs(connection, database.now(connection)), every(connection)
    extra_hours: dict[str, dict[str, int]] = {row.name: {} for row in rows}
    for student in _students(connection, STUDENTS.c.extra_hours > 0):
        extra_hours[student.course][student.login] = student.extra_hours
    gradings = connection.execute(sa.select(ASSIGNMENTS.c.course, ASSIGNMENTS.c.autograding))
    grade_on_gpus = {course for course, grading in gradings if grading and grading["profile"]}
    return tuple(
        Course(
            *(row.name, row.title, row.owner, tuple(row.profiles), row.gpu_hours),
            is_open=row.phase == "open",
            assistants=tuple(row.assistants),
            extra_hours=extra_hours[row.name] | ({row.owner: ALL_HOURS} if row.name in grade_on_gpus else {}),
            labs=tuple(lab for lab in coming if lab.course == row.name and lab.start < row.ends_at),
            material=row.material,
            image=row.image,
            environment=row.environment["folder"] if row.environment else "",
            environment_image=row.environment["image"] if row.environment else "",
            is_material_private=bool(row.repository),
            is_deleted=row.is_deleted,
        )
        for row in rows
    )


def forget_password(connection: sa.Connection, user: str) -> None:
    """Whoever signs in has chosen a password of their own."""
    is_used = (STUDENTS.c.login == user) & (STUDENTS.c.state == "enrolled") & STUDENTS.c.password.is_not(None)
    connection.execute(STUDENTS.update().where(is_used).values(password=None))


def note_login(connection: sa.Connection, user: str) -> None:
    if not connection.execute(
        LOGINS.update().where(LOGINS.c.user == user).values(at=database.now(connection))
    ).rowcount:
        connection.execute(insert_unless_there(LOGINS).values(user=user, at=database.now(connection)))


def logins(connection: sa.Connection, course: str) -> dict[str, float]:
    query = (
        LOGINS.select().join(STUDENTS, STUDENTS.c.login == LOGINS.c.user).where(STUDENTS.c.course == course)
    )
    return {row.user: row.at for row in connection.execute(query)}
