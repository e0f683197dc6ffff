"""From a roster to its preview, and from the instructor's confirmation to what is to be applied."""

import asyncio
import contextlib
import secrets
from collections import Counter
from collections.abc import Collection
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import Connection

from gpudesk.adapters import storage
from gpudesk.adapters.freeipa.accounts import new_password
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.adapters.storage.requests import HAND_IN
from gpudesk.core.database import events
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.courses import platform_store as platforms
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.class_status import is_notebook, jobs_in
from gpudesk.features.courses.course_actions import Which, allowance, own_course
from gpudesk.features.courses.roster_preview import Directory, Entry, compare, wished_login
from gpudesk.features.courses.store import CourseRow, StudentRow
from gpudesk.rosters import MAX_ROWS, Skipped, Student
from gpudesk.runtime.worker import Actor, Worker
from gpudesk.runtime.worker_client import Answer

SNAPSHOT_SECONDS = 2
IS_A_PREVIEW = "This is a preview. Nothing changes until you confirm it."


class Upload(Which):
    students: list[Student] = Field(max_length=MAX_ROWS)
    skipped: list[Skipped]
    flawed: list[Student] = []  # noqa: RUF012 - pydantic copies it
    only_add: bool = False
    to_confirm: bool = True


class Confirmation(Which):
    draft: str
    passwords: Literal["mail", "sheet"] = "sheet"


async def preview(worker: Worker, actor: Actor, form: Upload) -> Answer:
    course = await own_course(worker, actor, form)
    draft, _ = await draft_of(worker, course, form)
    if form.to_confirm:
        await worker.db(courses.note, course.name, draft=draft)
    return Answer(200, IS_A_PREVIEW, draft)


async def draft_of(
    worker: Worker, course: CourseRow, form: Upload, leaving: Collection[str] = ()
) -> tuple[dict[str, Any], Directory]:
    """Those who are `leaving` are dropped even with `only_add`, unless the roster names them."""
    most = allowance(worker).max_students
    too_many = NotAllowed(f"A course may have {most} students.", "Split it, or ask the administrator.")
    if course.phase != "open":
        raise Refusal("The course has ended.", "Move its last day first.")
    if len(form.students) > most:
        raise too_many
    known = await worker.db(courses.students, course.name)
    present = {row.login: row for row in known if row.state != "dropped"}
    directory = Directory(
        await worker.provisioning.accounts({*present, *map(wished_login, form.students)}),
        await worker.provisioning.accounts_by_email(
            [student.email for student in form.students if student.email]
        ),
    )
    unknown = set(map(wished_login, form.students)) - directory.by_login.keys()
    directory = directory._replace(local_logins=await worker.unix_accounts.local(unknown))
    entries, left_out = await asyncio.to_thread(
        compare, worker.site, form.students, directory, known, course.staff, form.flawed, form.only_add
    )
    gone = (present.keys() & leaving) - {entry.login for entry in entries}
    entries += [Entry("dropped", *present[login][1:5]) for login in sorted(gone)]
    if any(entry.change == "dropped" for entry in entries):
        with contextlib.suppress(Refusal):  # The preview says in general what becomes of their jobs.
            snapshot = await worker.snapshot(SNAPSHOT_SECONDS)
            entries = [
                entry._replace(note=_what_ends(worker, present[entry.login], snapshot))
                if entry.change == "dropped"
                else entry
                for entry in entries
            ]
    if form.only_add and len({*present, *(entry.login for entry in entries)} - gone) > most:
        raise too_many
    skipped = [[f"Row {row}: {text}", why] for row, text, why in form.skipped]
    return {"id": secrets.token_hex(8), "entries": entries, "left_out": [*skipped, *left_out]}, directory


def _what_ends(worker: Worker, student: StudentRow, snapshot: Snapshot) -> str:
    jobs = jobs_in(worker.site, student.course, student.uid, snapshot)
    ends = {
        "Their notebook is running now, and will end.": any(
            is_notebook(j) and not j.is_waiting for j in jobs
        ),
        "What they have waiting is cancelled.": any(job.is_waiting for job in jobs),
    }
    return " ".join(words for words, is_so in ends.items() if is_so)


async def confirm(worker: Worker, actor: Actor, form: Confirmation) -> str:
    course = await own_course(worker, actor, form)
    if not course.draft or course.draft["id"] != form.draft:
        raise Refusal(
            "This preview is no longer the latest, or is confirmed already.",
            "Look at the course as it stands.",
        )
    await worker.db(apply_draft, worker.site, actor.name, course.name, course.draft, form.passwords == "mail")
    return "The roster is confirmed. You need not keep this page open."


def apply_draft(
    connection: Connection, site: BaseSite, actor: str, course: str, draft: dict[str, Any], mail: bool
) -> None:
    entries = [Entry(*entry) for entry in draft["entries"]]
    counts = Counter(entry.change for entry in entries)
    known = {row.login: row for row in courses.students(connection, course)}
    for entry in entries:
        if row := _after(entry, course, known.get(entry.login), bool(mail and site.mail and entry.email)):
            courses.save_student(connection, row)
    courses.revise(connection, course, draft=None)
    if "members" in draft:
        platforms.note(connection, course, members=draft["members"], roster_problem="")
    if leaving := [e.login for e in entries if e.change == "dropped" and known[e.login].uid]:
        text = (
            f"You are no longer in the course {course}, and a notebook of yours in it ends. "
            f"You keep your home, and the folder under your login in {storage.course_folder(site, course) / HAND_IN}."
        )
        events.record(connection, actor, "dropped from a course", text, tell=leaving)
    if back := [e.login for e in entries if e.change != "dropped" and _was_dropped(known.get(e.login))]:
        events.record(
            connection, actor, "enrolled in a course", f"You are in the course {course} again.", tell=back
        )
    text = f"{counts['new']} new accounts, {counts['joins']} others added, {counts['dropped']} dropped"
    text += f", {counts['corrected']} corrected" if counts["corrected"] else ""
    events.record(connection, actor, "roster", f"{actor} confirmed a roster of {course}: {text}.")


def _was_dropped(row: StudentRow | None) -> bool:
    return bool(row and row.state == "dropped" and row.uid)


def _after(entry: Entry, course: str, old: StudentRow | None, by_mail: bool) -> StudentRow | None:
    """The student's row as the entry leaves it. None if it stays as it is."""
    fresh = StudentRow(course, entry.login, entry.email, entry.given_name, entry.family_name)
    row = old or fresh
    if entry.change == "dropped":
        return row._replace(state="dropped", password=None)
    if entry.change == "new":
        # An earlier roster, which is still being applied, may have made the account with its password.
        password = row.password or new_password()
        return None if row.state == "enrolled" else fresh._replace(password=password, by_mail=by_mail)
    if entry.change == "stays" and row.state == "enrolled":
        return None
    if entry.change != "stays":
        row = row._replace(email=entry.email, given_name=entry.given_name, family_name=entry.family_name)
    if entry.needs_password:
        row = row._replace(password=new_password(), password_given_at=None)
    if entry.needs_password or entry.change == "corrected":
        row = row._replace(is_made_here=True, by_mail=by_mail if row.password else row.by_mail)
    return row._replace(state="waiting", problem="")


async def discard(worker: Worker, actor: Actor, form: Which) -> str:
    await worker.db(courses.note, (await own_course(worker, actor, form)).name, draft=None)
    return "The preview is discarded."


async def try_again(worker: Worker, actor: Actor, form: Which) -> str:
    course = await own_course(worker, actor, form)

    def write(connection: Connection) -> None:
        for row in courses.students(connection, course.name):
            if row.problem and row.state != "dropped":
                courses.change_student(connection, row, state="waiting", problem="")
        courses.revise(connection, course.name)

    await worker.db(write)
    return "What failed is tried again."
