"""Handing assignments out, and grading them."""

import asyncio
import re
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Base64Bytes, BeforeValidator, Field, NaiveDatetime
from sqlalchemy import Connection

from gpudesk.core.database import events
from gpudesk.core.durations import local
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.forms import Line, PlainName, Title
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.wording import count
from gpudesk.features.courses import kept_files, repository
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.assignments import grading, store
from gpudesk.features.courses.assignments.store import Assignment, Work
from gpudesk.features.courses.assignments.student_actions import answer_with_files
from gpudesk.features.courses.autograder.release import release_of
from gpudesk.features.courses.course_actions import Which, own_course
from gpudesk.features.courses.jobs import store as jobs
from gpudesk.features.courses.jobs.store import OWN_SOLUTION
from gpudesk.features.courses.store import FETCH_FILES_SECONDS, CourseRow
from gpudesk.runtime.worker import Actor, Worker
from gpudesk.runtime.worker_client import Answer

MOST_IN_A_COURSE = 200
MOST_GRADING_MINUTES = 600
MOST_BYTES_TO_HAND_BACK = 7_000_000
EMPTY_IS_NONE = BeforeValidator(lambda value: None if value == "" else value)
# "1,5" is how half of Europe writes it. "1,000" could be either, and is refused.
DECIMAL_COMMA = BeforeValidator(lambda value: re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", str(value).strip()))
Points = Annotated[float, Field(ge=0, le=100_000), DECIMAL_COMMA]
Moment = Annotated[NaiveDatetime | None, EMPTY_IS_NONE]


class One(Which):
    assignment: PlainName


class Settings(One):
    title: Title
    release: Moment = None
    deadline: Moment = None
    late_work: Literal["refused", "accepted"] = "accepted"
    late_percent: int = Field(default=0, ge=0, le=100)
    points: Points = 10
    files: Base64Bytes = b""
    grading_card: Line = ""
    grading_minutes: int = Field(default=10, ge=1, le=MOST_GRADING_MINUTES)
    own_files: Line = ""


class Files(One):
    for_students: bool = False


class Whose(One):
    student: str = Field(max_length=255)


class Extension(Whose):
    deadline: Moment


class Grade(Whose):
    version: int = Field(ge=0)
    points: Annotated[Points | None, EMPTY_IS_NONE]
    comment: str = Field(default="", max_length=10_000)
    seen: str | None = None
    """The stamp of the grade that the form showed."""


class Version(Whose):
    version: int


async def own_assignment(
    worker: Worker, actor: Actor, form: One, assistants_too: bool
) -> tuple[CourseRow, Assignment]:
    course = await own_course(worker, actor, form, assistants_too)
    if not (assignment := await worker.db(store.get, course.name, form.assignment)):
        raise Refusal(f"The course has no assignment {form.assignment}.", "Its page lists those that it has.")
    return course, assignment


async def _work(worker: Worker, assignment: Assignment, login: str) -> Work:
    """Of a dropped student too, if they have any."""
    found = await worker.db(store.work_on, assignment, login)
    if not (found or login in await worker.db(courses.enrolled, assignment.course)):
        raise NotAllowed(f"{login[:40]} is not in the course {assignment.course}.", "Check the login.")
    return found.get(login, Work(assignment, login))


def _moment(site: BaseSite, course: CourseRow, typed: datetime, is_deadline: bool = False) -> float:
    """A deadline of 23:59 holds through that minute. Where the clocks show a time twice, it is the later."""
    last = course.ends_at + FETCH_FILES_SECONDS
    if not 2000 < typed.year < 3000 or typed.replace(tzinfo=site.zone).timestamp() > last:
        raise Refusal(
            f"{typed:%Y-%m-%d} is outside the course.", f"Choose a time before {local(site.zone, last)}."
        )
    typed = typed.replace(second=0, microsecond=0, tzinfo=site.zone)
    return (
        max(typed.timestamp(), typed.replace(fold=1).timestamp()) + 59.999
        if is_deadline
        else typed.timestamp()
    )


async def _values(
    worker: Worker, course: CourseRow, form: Settings, old: Assignment | None = None
) -> dict[str, Any]:
    if form.deadline and len(form.files) > MOST_BYTES_TO_HAND_BACK:
        raise Refusal(
            f"Students hand these back with their outputs, so they may have {MOST_BYTES_TO_HAND_BACK // 10**6} MB.",
            "Add the large ones as material, without a deadline, or share a data set.",
        )
    release_at = _moment(worker.site, course, form.release) if form.release else worker.clock.time()
    due_at = form.deadline and _moment(worker.site, course, form.deadline, is_deadline=True)
    if due_at and due_at < release_at:
        raise Refusal(
            "The deadline comes before the release.", "Change one of them. An empty release is now."
        )
    values = {"title": form.title, "release_at": release_at, "due_at": due_at, "most_points": form.points}
    values |= {"takes_late_work": form.late_work == "accepted", "late_percent": form.late_percent}
    if form.grading_card not in ("", *course.profiles):
        raise Refusal("The course has no such card.", "Choose one of its own for the autograder, or no GPU.")
    autograding = old and old.autograding
    if form.files:
        release = await release_of(form.files)
        values["checksum"] = await asyncio.to_thread(kept_files.keep, worker.site, release.files)
        autograding = None
        if release.points or release.has_solutions:
            source = await asyncio.to_thread(kept_files.keep, worker.site, form.files)
            autograding = {"source": source, "has_solutions": release.has_solutions, "points": release.points}
    if autograding:
        own_files = [name.strip() for name in form.own_files.split(",") if name.strip()]
        autograding = autograding | {
            "profile": form.grading_card,
            "minutes": form.grading_minutes,
            "own_files": own_files,
        }
        values["most_points"] = autograding["points"] or form.points
    return values | {"autograding": autograding}


def try_solution(connection: Connection, course: str, name: str) -> None:
    """So that the instructor learns before the class does whether the tests pass in the sandbox."""
    assignment = store.get(connection, course, name)
    if (
        assignment
        and assignment.due_at
        and assignment.autograding
        and assignment.autograding["has_solutions"]
    ):
        earlier = jobs.gradings(connection, assignment.id, OWN_SOLUTION).get(OWN_SOLUTION)
        if not earlier or earlier.wish != grading.wish_for(assignment, None):
            grading.want(connection, assignment, None)


async def create(worker: Worker, actor: Actor, form: Settings) -> str:
    course = await own_course(worker, actor, form)
    existing = await worker.db(store.of_courses, [course.name])
    if form.assignment == repository.MATERIAL or any(one.name == form.assignment for one in existing):
        raise Refusal(f"The short name {form.assignment} is taken in this course already.", "Choose another.")
    if len(existing) >= MOST_IN_A_COURSE:
        raise NotAllowed(f"A course may have {MOST_IN_A_COURSE} assignments.", "Delete one.")
    if not form.files:
        raise Refusal("There are no files.", "Choose a notebook, several files, or a zip file.")
    values = await _values(worker, course, form)

    def write(connection: Connection) -> None:
        store.add(connection, course=course.name, name=form.assignment, **values)
        try_solution(connection, course.name, form.assignment)
        events.record(
            connection, actor.name, "assignment", f"{actor.name} added {course.name}/{form.assignment}."
        )

    await worker.db(write)
    without = ", without solutions and hidden tests" * bool(values["autograding"])
    return f"Students have it from {local(worker.site.zone, values['release_at'])}{without}."


async def change(worker: Worker, actor: Actor, form: Settings) -> str:
    course, assignment = await own_assignment(worker, actor, form, assistants_too=False)
    values = await _values(worker, course, form, assignment)
    is_released = assignment.release_at <= worker.clock.time()
    if not values["due_at"] and await worker.db(store.has_students_work, assignment):
        raise Refusal("Work has been handed in or graded, so it needs a deadline.", "Give one.")
    news = ["It has new files, which you can fetch."] * (
        values.get("checksum", assignment.checksum) != assignment.checksum
    )
    if values["due_at"] and values["due_at"] != assignment.due_at:
        news.append(f"It is now due at {local(worker.site.zone, values['due_at'])}.")

    def write(connection: Connection) -> None:
        store.change(connection, assignment, **values)
        try_solution(connection, course.name, assignment.name)
        told = courses.enrolled(connection, course.name) if news and is_released else []
        text = " ".join([f"{actor.name} changed {assignment.full_name}.", *news])
        events.record(connection, actor.name, "assignment changed", text, told)

    await worker.db(write)
    return "It is saved." + " The class is told." * bool(news and is_released)


async def delete(worker: Worker, actor: Actor, form: One) -> str:
    _, assignment = await own_assignment(worker, actor, form, assistants_too=False)
    if await worker.db(store.has_students_work, assignment):
        raise Refusal(
            "Work has been handed in or graded, and would be lost.", "Change the assignment instead."
        )

    def write(connection: Connection) -> None:
        store.remove(connection, assignment)
        events.record(
            connection, actor.name, "assignment deleted", f"{actor.name} deleted {assignment.full_name}."
        )

    await worker.db(write)
    return f"{assignment.title} is deleted."


async def give_time(worker: Worker, actor: Actor, form: Extension) -> str:
    course, assignment = await own_assignment(worker, actor, form, assistants_too=True)
    work = await _work(worker, assignment, form.student)
    own = form.deadline and _moment(worker.site, course, form.deadline, is_deadline=True)
    if not assignment.due_at or (own and own <= assignment.due_at):
        raise Refusal(
            "That is no later than the class's deadline.", "Give a later time, or none for the class's."
        )
    text = f"For {work.login}, {assignment.full_name} is due at {local(worker.site.zone, own or assignment.due_at)}."

    def write(connection: Connection) -> None:
        store.note(connection, assignment, work.login, due_at=own)
        events.record(connection, actor.name, "deadline", text, [work.login])

    await worker.db(write)
    return text


async def grade(worker: Worker, actor: Actor, form: Grade) -> str:
    _, assignment = await own_assignment(worker, actor, form, assistants_too=True)
    work = await _work(worker, assignment, form.student)
    if (
        not assignment.due_at
        or form.version > len(work.submissions)
        or (work.submissions and not form.version)
    ):
        raise Refusal("That is not a version of theirs, or one has come since.", "Open their work again.")
    comment = form.comment.replace("\r\n", "\n")
    version = None if form.points is None and not comment else form.version
    if (version, form.points, comment) == (work.graded_version, work.points, work.comment or ""):
        return "Nothing has changed."
    if form.seen not in (None, work.grade_stamp):
        points = "no points" if work.points is None else f"{work.points:g} points"
        raise Refusal(
            f'Somebody has graded this meanwhile, with {points} and the comment "{(work.comment or "")[:300]}".',
            "Save again to put yours in its place.",
        )

    def write(connection: Connection) -> None:
        values = {"graded_version": version, "points": form.points, "comment": comment, "released_at": None}
        store.note(connection, assignment, work.login, **values, is_automatic=False)
        # Without the points: admins read the audit trail.
        events.record(
            connection, actor.name, "graded", f"{actor.name} graded {assignment.full_name} of {work.login}."
        )

    await worker.db(write)
    more = f" That is more than the {assignment.most_points:g} points that it has." * (
        (form.points or 0) > assignment.most_points
    )
    return f"It is saved.{more} {work.login} sees it once you release the feedback."


async def release(worker: Worker, actor: Actor, form: One) -> str:
    _, assignment = await own_assignment(worker, actor, form, assistants_too=True)

    def write(connection: Connection) -> int:
        found = store.work_on(connection, assignment).values()
        graded = [work.login for work in found if work.graded_version is not None and not work.released_at]
        for login in graded:
            store.note(connection, assignment, login, released_at=worker.clock.time())
        if graded:
            text = f"There is feedback on {assignment.full_name}. The hub's page Assignments has yours."
            events.record(connection, actor.name, "feedback", text, graded)
        return len(graded)

    return f"The feedback of {count(await worker.db(write), 'student')} is released."


async def read_submission(worker: Worker, actor: Actor, form: Version) -> Answer:
    """For its student, or for the staff."""
    if form.student != actor.name:
        await own_course(worker, actor, form, assistants_too=True)
    assignment = await worker.db(store.get, form.name, form.assignment)
    work = await worker.db(store.work_of, assignment, form.student) if assignment else None
    if not (work and 1 <= form.version <= len(work.submissions)):
        raise Refusal("There is no such version.", "Open the assignment's page again.")
    return await answer_with_files(worker, work.submissions[form.version - 1].checksum)


async def read_files(worker: Worker, actor: Actor, form: Files) -> Answer:
    _, assignment = await own_assignment(worker, actor, form, assistants_too=True)
    source = assignment.autograding["source"] if assignment.autograding and not form.for_students else None
    return await answer_with_files(worker, source or assignment.checksum)
