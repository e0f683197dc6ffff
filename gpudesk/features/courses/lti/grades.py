"""Sends a course's released grades to its platform, each until the platform has taken it."""

import asyncio
from typing import Any

from sqlalchemy import Connection

from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.features.courses import platform_store as store
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.assignments import store as assignments
from gpudesk.features.courses.assignments.store import Assignment, Work
from gpudesk.features.courses.lti.services import CREATE_COLUMNS, Services
from gpudesk.features.courses.platform_store import LinkedCourse
from gpudesk.runtime.worker import Worker

MOST_NAMED = 5


def _subjects(connection: Connection, linked: LinkedCourse) -> dict[str, str]:
    """The platform's ids by login. A proved link counts before an address that has matched."""
    proved = store.proved_logins(connection, linked.platform)
    matched = {login: subject for subject, login in (linked.members or {}).items() if subject not in proved}
    return matched | {login: subject for subject, login in proved.items()}


def _claim_for(connection: Connection, linked: LinkedCourse, assignment: Assignment) -> Any:
    """That of a link to the assignment which has a column, or else the course's if columns may be made."""
    own = (
        one.services.get("grades")
        for one in store.links(connection, linked.course).values()
        if one.assignment == assignment.name
    )
    of_course = {
        key: value for key, value in (linked.services.get("grades") or {}).items() if key != "lineitem"
    }
    may_create = CREATE_COLUMNS in of_course.get("scope", ())
    return next(
        (claim for claim in own if claim and claim.get("lineitem")), of_course if may_create else None
    )


def _stamp(work: Work, subject: str | None, claim: Any) -> str:
    column = claim and (claim.get("lineitem") or claim.get("lineitems"))
    return store.digest(*map(str, (work.final_points, work.assignment.most_points, subject, column)))[:16]


def _unsent(
    connection: Connection, linked: LinkedCourse
) -> list[tuple[Assignment, Any, list[tuple[Work, str | None]]]]:
    subjects, students = _subjects(connection, linked), set(courses.enrolled(connection, linked.course))
    found = []
    for assignment in assignments.of_courses(connection, [linked.course]):
        claim = _claim_for(connection, linked, assignment)
        due = [
            (work, subjects.get(login))
            for login, work in assignments.work_on(connection, assignment).items()
            if work.released_at and login in students and (work.points is not None or work.sent_stamp)
            if work.sent_stamp != _stamp(work, subjects.get(login), claim)
        ]
        found += [(assignment, claim, due)] if due and assignment.most_points else []
    return found


async def send(worker: Worker, linked: LinkedCourse) -> str:
    """Returns what the platform has not got. One grade that it refuses holds no other up."""
    if not (unsent := await worker.db(_unsent, linked)):
        return ""
    services, problems, unknown = await Services.of(worker, linked.platform), [], set()
    for assignment, claim, due in unsent:
        unknown |= {work.login for work, subject in due if not subject}
        if not claim:
            problems.append(
                f"{services.name} has no column for {assignment.title}. Add a graded link to it there."
            )
            continue
        column: Any = None
        for work, subject in ((work, subject) for work, subject in due if subject):
            try:
                column = column or await asyncio.to_thread(services.column_for, claim, assignment)
                await asyncio.to_thread(
                    services.put_grade, claim, column, subject, work.final_points, assignment.most_points
                )
            except Unavailable:
                raise
            except Refusal as refusal:
                problems.append(f"{assignment.title}{f' of {work.login}' if column else ''}: {refusal.cause}")
                if not column:
                    break
            else:
                await worker.db(
                    assignments.note, assignment, work.login, sent_stamp=_stamp(work, subject, claim)
                )
    if unknown:
        problems.append(f"{services.name} does not list these students: {', '.join(sorted(unknown)[:20])}.")
    return " ".join(problems[:MOST_NAMED])
