"""A course's roster, as its platform has it. Students who were added by hand are never dropped by this."""

import asyncio
from collections import Counter
from typing import Any

from sqlalchemy import Connection

from gpudesk.core.database import events
from gpudesk.core.errors import Refusal
from gpudesk.core.wording import count, one_line
from gpudesk.features.courses import platform_store as store
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.lti.services import Member, Services
from gpudesk.features.courses.platform_store import LinkedCourse
from gpudesk.features.courses.roster_actions import Upload, apply_draft, draft_of
from gpudesk.features.courses.store import CourseRow
from gpudesk.rosters import MAX_ROWS, Student
from gpudesk.rosters.cells import ADDRESS, given_and_family
from gpudesk.runtime.worker import Worker

# More than both of these wait for the instructor.
FEW, SMALL_PART = 2, 0.1
WAITS = "waits for you"


async def students_of(worker: Worker, linked: LinkedCourse) -> list[Member]:
    services = await Services.of(worker, linked.platform)
    if not linked.services.get("members"):
        raise Refusal(
            f"{services.name} does not share this roster.",
            "Switch Names and Roles on there, and link it again.",
        )
    members = await asyncio.to_thread(services.members, linked.services["members"])
    return list({member.user_id: member for member in members if member.is_student}.values())[: MAX_ROWS + 1]


def _as_student(member: Member, login: str | None) -> Student | None:
    """Whoever is known keeps their account, whatever address and name the platform has for them now."""
    if login:
        return Student(login, None, None, None)
    if not ADDRESS.fullmatch(email := (member.email or "").strip().lower()):
        return None
    names = (
        (member.given_name, member.family_name) if member.family_name else given_and_family(member.name or "")
    )
    return Student(None, email, *(one_line(name or "")[:100] or None for name in names))


async def draft_for(
    worker: Worker, course: CourseRow, linked: LinkedCourse, members: list[Member]
) -> dict[str, Any]:
    known = (linked.members or {}) | await worker.db(store.proved_logins, linked.platform)
    listed = {member.user_id: _as_student(member, known.get(member.user_id)) for member in members}
    students = {subject: student for subject, student in listed.items() if student}
    form = Upload.model_construct(
        name=course.name, students=list(students.values()), skipped=[], flawed=[], only_add=True
    )
    draft, directory = await draft_of(worker, course, form, leaving=set((linked.members or {}).values()))
    staying = [entry for entry in draft["entries"] if entry.change != "dropped"]
    by_email = {entry.email: entry.login for entry in staying if entry.change == "new"}
    by_email |= {email: found[0].name for email, found in directory.by_email.items() if len(found) == 1}
    logins = {subject: student.login or by_email.get(student.email) for subject, student in students.items()}
    claims, in_course = Counter(logins.values()), {entry.login for entry in staying}
    # Where two claim one account, neither gets its grades until one has proved the link.
    sure = {
        s: login for s, login in logins.items() if login in in_course and (claims[login] == 1 or s in known)
    }
    why = "The platform gives no e-mail address. They are added once they have opened a link, and signed in."
    draft["left_out"] += [
        [one_line(m.name or m.user_id)[:100], why] for m in members if not listed[m.user_id]
    ]
    return draft | {"members": sure}


async def sync(worker: Worker, linked: LinkedCourse) -> None:
    members = await students_of(worker, linked)
    async with worker.lock(f"course {linked.course}"):
        course = await worker.db(courses.get, linked.course)
        now = await worker.db(store.linked, course=linked.course, context=linked.context)
        # A preview that is open holds only as long as nothing changes.
        if course and now and not course.draft:
            await worker.db(_apply, worker, course, now, await draft_for(worker, course, now, members))


def _apply(
    connection: Connection, worker: Worker, course: CourseRow, linked: LinkedCourse, draft: dict[str, Any]
) -> None:
    before, problem = linked.members or {}, ""
    dropped = {entry.login for entry in draft["entries"] if entry.change == "dropped"}
    if len(dropped) > max(FEW, SMALL_PART * len(before)):
        problem = f"A sync would drop {count(len(dropped), 'student')}, and {WAITS}."
        if WAITS not in linked.roster_problem:
            text = f"In {course.title}: {problem} The class page has its preview."
            events.record(connection, events.GPUDESK, "roster waits", text, [course.owner])
        draft["entries"] = [entry for entry in draft["entries"] if entry.login not in dropped]
        draft["members"] |= {subject: login for subject, login in before.items() if login in dropped}
    elif draft["left_out"]:
        problem = f"The last sync left {len(draft['left_out'])} out. Its preview says why."
    if any(entry.change != "stays" for entry in draft["entries"]):
        apply_draft(connection, worker.site, events.GPUDESK, course.name, draft, mail=True)
    store.note(connection, course.name, members=draft["members"], roster_problem=problem)
