"""What a course's staff do from the class page."""

import asyncio
import secrets
import time
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection

from gpudesk.adapters.freeipa.accounts import new_password
from gpudesk.adapters.slurm import control
from gpudesk.core import deployment
from gpudesk.core.database import events
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.forms import Form
from gpudesk.core.wording import count
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.class_status import (
    editor_of,
    is_notebook,
    jobs_in,
    take_password_sheet,
)
from gpudesk.features.courses.course_actions import Which, allowance, is_courses_alone, own_course
from gpudesk.features.courses.store import CourseRow, StudentRow
from gpudesk.runtime.slurm_accounts import tell_slurm
from gpudesk.runtime.worker import Actor, Worker
from gpudesk.runtime.worker_client import Answer

OPEN_WITHIN_SECONDS = 30
KEEP_DOWNLOADS_SECONDS = 3600

RESETTABLE_SECONDS = 300


class Whom(Which):
    student: str


class Stop(Whom):
    job: str = ""
    """The one that the page showed, so that a second click does not end the student's next."""


class Hours(Whom):
    hours: int
    """Below zero, added ones are taken back."""


class Renewal(Which):
    passwords: Literal["mail", "sheet"] = "sheet"


class Sheet(Which):
    again: bool = False


async def stop(worker: Worker, actor: Actor, form: Stop) -> str:
    course = await own_course(worker, actor, form, assistants_too=True)
    student = await _student(worker, course, form)
    own = jobs_in(worker.site, course.name, student.uid, await worker.snapshot())
    jobs = [editor_of(job, own) or job for job in own if form.job in ("", job.id)]
    if not jobs:
        which = "no such job" if form.job else "no job"
        raise Refusal(f"{student.login} has {which} in this course.", "It may just have ended.")
    await control.cancel(worker.slurm, jobs[0].id)
    text = f"{actor.name} stopped job {jobs[0].id} of {student.login}, in the course {course.name}."
    kind = "notebook stopped" if is_notebook(jobs[0]) else "job cancelled"
    await worker.db(events.record, actor.name, kind, text, tell=[student.login])
    is_open = is_notebook(jobs[0]) and not jobs[0].is_waiting
    return (
        f"The notebook of {student.login} saves its open files and stops."
        if is_open
        else f"Job {jobs[0].id} of {student.login} is cancelled."
    )


async def add_hours(worker: Worker, actor: Actor, form: Hours) -> str:
    course = await own_course(worker, actor, form, assistants_too=True)
    student, most = await _student(worker, course, form), allowance(worker).max_gpu_hours
    if not form.hours or student.extra_hours + form.hours < 0:
        cause = f"{student.login} has {count(student.extra_hours, 'added hour')}."
        raise Refusal(cause, "Give a number to add, or one with a minus to take back some of those.")
    if (total := course.gpu_hours + student.extra_hours + form.hours) > most and form.hours > 0:
        raise NotAllowed(
            f"That would make {total} GPU hours, and a course may give {most}.",
            "Add fewer, or ask the administrator.",
        )
    done = f"{student.login} now has {min(total, most)} GPU hours a {worker.site.scheduling.period} in {course.name}."

    def write(connection: Connection) -> None:
        courses.change_student(connection, student, extra_hours=student.extra_hours + form.hours)
        events.record(
            connection,
            actor.name,
            "hours added" if form.hours > 0 else "hours taken back",
            done,
            tell=[student.login],
        )

    await worker.db(write)
    return await tell_slurm(worker, done)


async def reset_password(worker: Worker, actor: Actor, form: Whom) -> Answer:
    course = await own_course(worker, actor, form)
    student = await _student(worker, course, form)
    account = (await worker.provisioning.accounts([student.login])).get(student.login)
    if not account or account.made_for != course.name:
        raise NotAllowed(f"This course did not make the account {student.login}.", "Ask the administrator.")
    if not await is_courses_alone(worker, course, account):
        raise NotAllowed(
            f"The account {student.login} holds rights beyond this course.", "Ask the administrator."
        )
    await worker.provisioning.reset_password(student.login, password := new_password())

    def write(connection: Connection) -> None:
        courses.change_student(
            connection, student, password=password, by_mail=False, password_given_at=worker.clock.time()
        )
        text = f"{actor.name} reset the password of {student.login}."
        events.record(connection, actor.name, "password reset", text, tell=[student.login])

    await worker.db(write)
    return Answer(200, f"The one-time password of {student.login} is:", password)


class Resettable:
    """A live page asks every few seconds, and FreeIPA takes as long for a class."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._found: dict[str, tuple[object, list[str]]] = {}

    async def of(self, course: CourseRow) -> list[str]:
        worker = self._worker
        async with worker.lock(f"accounts of {course.name}"):
            logins = [row.login for row in await worker.db(courses.students, course.name) if row.is_made_here]
            groups_of = worker.applied.groups_of if worker.applied else {}
            state = (
                [(login, groups_of.get(login)) for login in logins],
                worker.clock.time() // RESETTABLE_SECONDS,
            )
            if self._found.get(course.name, [None])[0] != state:
                accounts = (await worker.provisioning.accounts(logins)).values()
                alone = [one.name for one in accounts if await is_courses_alone(worker, course, one)]
                self._found[course.name] = state, alone
            return self._found[course.name][1]


async def list_resettable(worker: Worker, actor: Actor, form: Which) -> Answer:
    return Answer(200, "", await worker.state(Resettable).of(await own_course(worker, actor, form)))


async def renew_passwords(worker: Worker, actor: Actor, form: Renewal) -> str:
    """For a sheet that is lost, or has got into the wrong hands. Whoever has chosen their own keeps it."""
    course = await own_course(worker, actor, form)
    rows = [row for row in await worker.db(courses.students, course.name) if row.is_in and row.is_made_here]
    accounts = await worker.provisioning.accounts([row.login for row in rows])
    unused = [
        row
        for row in rows
        if (account := accounts.get(row.login)) and account.has_one_time_password
        if await is_courses_alone(worker, course, account)
    ]
    if not unused:
        raise Refusal(
            "No account of this course's own still has a one-time password.", "Reset single ones in the list."
        )

    def write(connection: Connection) -> None:
        for row in unused:
            by_mail = bool(form.passwords == "mail" and worker.site.mail and row.email)
            fresh = {"password": new_password(), "password_given_at": None, "by_mail": by_mail}
            courses.change_student(connection, row, state="waiting", **fresh)
        courses.revise(connection, course.name)
        text = f"{actor.name} renewed {count(len(unused), 'one-time password')} in {course.name}."
        events.record(connection, actor.name, "passwords renewed", text)

    await worker.db(write)
    return (
        f"{count(len(unused), 'account')} without a password of their own will get a new one-time password."
    )


async def take_passwords(worker: Worker, actor: Actor, form: Sheet) -> Answer:
    course = await own_course(worker, actor, form)
    sheet = await worker.db(take_password_sheet, course.name, actor.name, form.again)
    return Answer(200, "", sheet.decode())


async def forget_own_password(worker: Worker, actor: Actor, form: Form) -> str:
    await worker.db(courses.forget_password, actor.name)
    return ""


async def pack_hand_ins(worker: Worker, actor: Actor, form: Which) -> Answer:
    """Whoever asked opens the file at once, and can go on reading it after it is deleted."""
    course = await own_course(worker, actor, form, assistants_too=True)
    target = await asyncio.to_thread(_new_download, deployment.folder_of(worker.site, "worker"))
    await worker.storage.pack_hand_ins(course.name, target)
    await asyncio.to_thread(target.chmod, 0o640)
    asyncio.get_running_loop().call_later(OPEN_WITHIN_SECONDS, target.unlink, True)
    return Answer(200, "The hand-ins are packed.", target.name)


def _new_download(folder: Path) -> Path:
    for left_over in folder.glob("*hand-ins-*"):
        if time.time() - left_over.stat().st_mtime > KEEP_DOWNLOADS_SECONDS:
            left_over.unlink()
    return folder / f"hand-ins-{secrets.token_hex(8)}.zip"


async def _student(worker: Worker, course: CourseRow, form: Whom) -> StudentRow:
    for student in await worker.db(courses.students, course.name):
        if (student.login, student.state) == (form.student.lower(), "enrolled"):
            return student
    raise NotAllowed(f"{form.student[:40]} is not in the course {course.name}.", "Check the login.")
