"""What a student asks for, from a notebook or a command. None of it needs FreeIPA or Slurm."""

import asyncio
import base64
import hashlib
from datetime import datetime
from typing import Any

from pydantic import Base64Bytes
from sqlalchemy import Connection

from gpudesk.core import database
from gpudesk.core.durations import local
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.forms import Form, PlainName
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.wording import count
from gpudesk.features.courses import announcements, bundles, kept_files
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.assignments import store
from gpudesk.features.courses.assignments.store import Submission, Work
from gpudesk.runtime.worker import Actor, Worker
from gpudesk.runtime.worker_client import Answer

WORK_LOCK = "work in {name}"
MOST_VERSIONS = 100
MOST_BYTES_IN_ALL = 100_000_000


class Wanted(Form):
    course: PlainName
    assignment: PlainName


class HandIn(Wanted):
    files: Base64Bytes


def own_work(connection: Connection, login: str) -> list[Work]:
    """On all that is released."""
    found = store.of_courses(connection, [course.name for course in courses.courses_of(connection, login)])
    return [
        store.work_of(connection, one, login) for one in found if one.release_at <= database.now(connection)
    ]


def overview(connection: Connection, site: BaseSite, login: str) -> dict[str, Any]:
    names = [course.name for course in courses.courses_of(connection, login)]
    return {
        "assignments": [
            _as_json(site, work, database.now(connection)) for work in own_work(connection, login)
        ],
        "announcements": [one._asdict() for one in announcements.latest(connection, names)],
    }


def _as_json(site: BaseSite, work: Work, now: float) -> dict[str, Any]:
    assignment, due_at = work.assignment, work.due_at
    feedback = {"points": work.final_points, "of": assignment.most_points, "comment": work.comment}
    return {
        "course": assignment.course,
        "name": assignment.name,
        "title": assignment.title,
        "checksum": assignment.checksum,
        "due": due_at and _stamp(site, due_at),
        "can_hand_in": bool(due_at and (now <= due_at or assignment.takes_late_work)),
        "state": work.state if due_at else "material",
        "receipts": [_receipt(site, work, one) for one in work.submissions],
        "feedback": feedback if work.released_at else None,
    }


def _stamp(site: BaseSite, moment: float) -> str:
    return datetime.fromtimestamp(int(moment), site.zone).isoformat()


def _receipt(site: BaseSite, work: Work, one: Submission) -> dict[str, Any]:
    is_late = bool(work.days_late(one.at))
    return {
        "version": one.version,
        "at": _stamp(site, one.at),
        "sha256": one.checksum,
        "files": one.files,
        "late": is_late,
    }


def _work(connection: Connection, login: str, form: Wanted) -> Work:
    is_in = any(course.name == form.course for course in courses.courses_of(connection, login))
    assignment = store.get(connection, form.course, form.assignment)
    if not (is_in and assignment and assignment.release_at <= database.now(connection)):
        raise NotAllowed(
            f"You have no assignment {form.course}/{form.assignment}.",
            "`gpudesk assignment list` names yours.",
        )
    return store.work_of(connection, assignment, login)


async def list_own(worker: Worker, actor: Actor, form: Form) -> Answer:
    return Answer(200, "", await worker.db(overview, worker.site, actor.name))


async def answer_with_files(worker: Worker, checksum: str) -> Answer:
    packed = await asyncio.to_thread(kept_files.read, worker.site, checksum)
    return Answer(200, "", base64.b64encode(packed).decode())


async def fetch(worker: Worker, actor: Actor, form: Wanted) -> Answer:
    work = await worker.db(_work, actor.name, form)
    answer = await answer_with_files(worker, work.assignment.checksum)
    if not work.fetched_at:
        await worker.db(store.note, work.assignment, actor.name, fetched_at=worker.clock.time())
    return answer


async def hand_in(worker: Worker, actor: Actor, form: HandIn) -> Answer:
    """Its time is that of its arrival, however long others' take before it."""
    site = worker.site
    async with worker.lock(f"hand-in of {actor.name}"):
        work = await worker.db(_work, actor.name, form)
        checksum = hashlib.sha256(form.files).hexdigest()
        repeated = work.latest if work.latest and work.latest.checksum == checksum else None
        submission = repeated or await _add_version(worker, work, form, checksum, actor.asked_at)
    late = f" It is {count(days, 'day')} late." if (days := work.days_late(submission.at)) else ""
    text = (
        f"{'Nothing has changed since version' if repeated else 'Handed in as version'} {submission.version} "
        f"of {work.assignment.full_name}, with {count(submission.files, 'file')}, "
        f"at {datetime.fromtimestamp(submission.at, site.zone):%Y-%m-%d %H:%M:%S %Z}.{late} "
        f"Its SHA-256 is {submission.checksum}"
    )
    return Answer(200, text, _receipt(site, work, submission))


async def _add_version(worker: Worker, work: Work, form: HandIn, checksum: str, at: float) -> Submission:
    site, handed_out = worker.site, work.assignment.checksum
    _require_open(site, work, at)
    _require_room(work, len(form.files), await asyncio.to_thread(kept_files.size, site, handed_out))
    if checksum == handed_out:
        raise Refusal(
            "Nothing was handed in: the files are just as they were handed out.",
            "Save your work in the assignment's folder first.",
        )
    files = len(await asyncio.to_thread(bundles.unpack, form.files))
    await asyncio.to_thread(kept_files.keep, site, form.files)
    submission = Submission(len(work.submissions) + 1, at, checksum, len(form.files), files)
    # The assignment may have been deleted meanwhile.
    async with worker.lock(WORK_LOCK.format(name=form.course)):
        await worker.db(lambda db: store.add_submission(db, _work(db, work.login, form), submission))
    return submission


def _require_open(site: BaseSite, work: Work, now: float) -> None:
    if not work.due_at:
        raise Refusal(f"{work.assignment.full_name} is material.", "It is not handed in.")
    if now > work.due_at and not work.assignment.takes_late_work:
        raise NotAllowed(
            f"It was due at {local(site.zone, work.due_at)}, and takes no late work.",
            "Ask the instructor for more time.",
        )


def _require_room(work: Work, size: int, handed_out: int) -> None:
    own = sum(max(0, each - handed_out) for each in (size, *(one.size for one in work.submissions)))
    if len(work.submissions) >= MOST_VERSIONS or own > MOST_BYTES_IN_ALL:
        raise NotAllowed(
            f"You can hand in {MOST_VERSIONS} versions, with {MOST_BYTES_IN_ALL // 10**6} MB of your own in all.",
            "Your last one counts. Put another into the course's hand-in folder, and tell the instructor.",
        )
