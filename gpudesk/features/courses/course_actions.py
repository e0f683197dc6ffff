"""Creating and changing a course, within what the site file lets an instructor grant."""

import hashlib
from collections.abc import Callable
from datetime import date, datetime
from typing import Any

from sqlalchemy import Connection

from gpudesk.adapters.freeipa.accounts import Account
from gpudesk.adapters.storage import images
from gpudesk.core import names
from gpudesk.core.database import events
from gpudesk.core.durations import local
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.forms import Form, Line, Names, PlainName, Title, end_of_day
from gpudesk.core.settings.site import Courses
from gpudesk.core.shared_folder import read_shared
from gpudesk.core.wording import count
from gpudesk.features.courses import repository
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.store import CourseRow
from gpudesk.policy.choice import titles_of
from gpudesk.policy.records import Lab
from gpudesk.runtime.hand_over import HandOver, record, successor
from gpudesk.runtime.worker import Actor, Worker
from gpudesk.runtime.worker_client import Answer

OPEN_PER_OWNER = 20
MAX_ASSISTANTS = 20
MOST_LABS_NAMED = 20


class Which(Form):
    name: PlainName


class Settings(Which):
    title: Title
    last_day: date
    profiles: Names = []  # noqa: RUF012 - pydantic copies it
    assistants: Names = []  # noqa: RUF012
    gpu_hours: int
    image: Line = ""
    material: Line = ""
    material_token: Line = ""
    material_is_right: bool = False
    """Though the hub cannot reach it."""


class New(Settings):
    owner: Line = ""


class Change(Settings):
    cancel_labs: Line = ""
    """From the answer that named the labs which these settings cancel."""


def allowance(worker: Worker) -> Courses:
    if not worker.site.courses:
        raise NotAllowed("This site has no courses.", "Its site file needs a table [courses].")
    return worker.site.courses


async def own_course(worker: Worker, actor: Actor, form: Which, assistants_too: bool = False) -> CourseRow:
    course, is_instructor = (
        await worker.db(courses.get, form.name),
        actor.groups & set(allowance(worker).instructors),
    )
    course = None if course and course.is_deleted else course
    if course and (actor.is_admin or (actor.name == course.owner and is_instructor)):
        return course
    if course and actor.name in course.assistants:
        if assistants_too:
            return course
        raise NotAllowed("An assistant cannot do this.", f"Ask {course.owner}.")
    raise NotAllowed(f"You have no course {form.name}.", "The page Courses lists yours.")


async def is_courses_alone(worker: Worker, course: CourseRow, account: Account) -> bool:
    """Only then may its instructor give an account a password or an address."""
    is_staff = any(account.name in other.staff for other in await worker.db(courses.every))
    return account.is_only_in(course.name, allowance(worker).students_group) and not is_staff


async def create(worker: Worker, actor: Actor, form: New) -> str:
    await add(worker, actor, form, lambda connection: None)
    return "The course is created. Its roster comes next."


async def add(
    worker: Worker,
    actor: Actor,
    form: New,
    along_with: Callable[[Connection], None],
    like: CourseRow | None = None,
) -> None:
    if form.owner and not actor.is_admin:
        raise NotAllowed("You can create courses only for yourself.", "Leave the owner out.")
    (owner,) = await worker.accounts_of([form.owner.lower() or actor.name])
    _require_instructor(worker, owner)
    existing = await worker.db(courses.every)
    if any(course.name == form.name and course.is_deleted for course in existing):
        raise Refusal(f"A deleted course still has the name {form.name}, for its folder.", "Choose another.")
    if any(course.name == form.name for course in existing):
        raise Refusal(
            f"There is a course {form.name} already.", "Choose another name, perhaps with the term."
        )
    if sum(course.owner == owner.name and course.phase == "open" for course in existing) >= OPEN_PER_OWNER:
        raise NotAllowed(f"{owner.name} has {OPEN_PER_OWNER} open courses.", "Wait until one has ended.")
    values = await _checked(worker, form, owner.name, like)
    # Now, so that a name which somebody else's group has is refused here.
    await worker.provisioning.ensure_group(names.course_group(form.name))

    def write(connection: Connection) -> None:
        courses.add(connection, name=form.name, owner=owner.name, **values)
        staff = ", ".join([owner.name, *values["assistants"]])
        text = f"{actor.name} created the course {form.name}, with the staff {staff}."
        events.record(connection, actor.name, "course created", text, tell=values["assistants"])
        along_with(connection)

    await worker.db(write)


async def change(worker: Worker, actor: Actor, form: Change) -> str | Answer:
    course = await own_course(worker, actor, form)
    values = await _checked(worker, form, course.owner, course, course.ends_at)
    lost = [
        lab
        for lab in await worker.db(courses.labs, worker.clock.time())
        if lab.course == course.name and (lab.profile not in form.profiles or lab.start >= values["ends_at"])
    ]
    # The consent is to these very labs, and not to one that is booked in between.
    consent = hashlib.sha256(repr(lost).encode()).hexdigest()[:16]
    if lost and form.cancel_labs != consent:
        return Answer(409, f"Nothing is saved yet. {_what_is_lost(worker, lost, form)}", consent)
    leaving = [name for name in course.assistants if name not in values["assistants"]]
    joining = [name for name in values["assistants"] if name not in course.assistants]
    effects = [
        *([f"{count(len(lost), 'lab')} cancelled."] if lost else []),
        *([f"No longer on the staff: {', '.join(leaving)}."] if leaving else []),
        *([f"New on the staff: {', '.join(joining)}."] if joining else []),
    ]

    def write(connection: Connection) -> None:
        courses.revise(connection, course.name, **values)
        courses.remove_labs(connection, lost)
        changed = ", ".join(key for key, value in values.items() if value != getattr(course, key))
        text = " ".join([f"{actor.name} changed the course {course.name}: {changed or 'nothing'}.", *effects])
        events.record(connection, actor.name, "course changed", text, tell=[*leaving, *joining])

    await worker.db(write)
    await repository.forget_unused(worker, course.repository)
    return " ".join(["The settings are saved.", *effects])


async def hand_over(worker: Worker, actor: Actor, form: HandOver) -> str:
    course = await worker.db(courses.get, form.name)
    new = await successor(worker, actor, form, course.owner if course and not course.is_deleted else None)
    assert course
    _require_instructor(worker, new)
    if new.name in await worker.db(courses.enrolled, course.name):
        raise Refusal(f"{new.name} is a student in this course.", "Drop them from its roster first.")

    def write(connection: Connection) -> str:
        assistants = [name for name in course.assistants if name != new.name]
        courses.revise(connection, course.name, owner=new.name, assistants=assistants)
        return record(connection, actor, f"the course {course.name}", course.owner, new)

    return await worker.db(write)


def _require_instructor(worker: Worker, owner: Account) -> None:
    if not owner.groups & set(allowance(worker).instructors):
        raise NotAllowed(
            f"{owner.name} is not an instructor.", "The administrator can add them to such a group."
        )


def _what_is_lost(worker: Worker, lost: list[Lab], form: Settings) -> str:
    times = [local(worker.site.zone, lab.start) for lab in lost]
    if len(times) > MOST_LABS_NAMED:
        times[MOST_LABS_NAMED:] = [f"and {len(times) - MOST_LABS_NAMED} more"]
    causes = {
        "after the last day" if lab.profile in form.profiles else "on a card that is taken away"
        for lab in lost
    }
    return (
        f"These settings cancel {count(len(lost), 'lab')} ({' or '.join(sorted(causes))}): {', '.join(times)}. "
        "Notebooks that run in such a lab, or wait for it, are stopped."
    )


async def _checked(
    worker: Worker, form: Settings, owner: str, old: CourseRow | None, old_end: float = 0
) -> dict[str, Any]:
    """`old` is the course itself, or the one that it is a copy of."""
    allowed = allowance(worker)
    if not form.profiles or set(form.profiles) - set(allowed.profiles):
        raise NotAllowed(
            "A course needs one or more of the site's cards for courses.",
            f"Choose from: {titles_of(worker.site, allowed.profiles)}.",
        )
    if not 1 <= form.gpu_hours <= allowed.max_gpu_hours:
        raise NotAllowed(
            f"You cannot give each student {form.gpu_hours} GPU hours.", f"Give 1 to {allowed.max_gpu_hours}."
        )
    usable = [name for name in await read_shared(images.installed, worker.site) if name in allowed.images]
    if form.image and form.image not in usable:
        raise NotAllowed(
            f'There is no image "{form.image}" for courses.',
            f"Choose from: {', '.join(usable)}." if usable else "Choose none.",
        )
    if len(form.assistants) > MAX_ASSISTANTS:
        raise NotAllowed(f"A course has {MAX_ASSISTANTS} assistants at most.", "Name fewer.")
    is_same_end = old_end and datetime.fromtimestamp(old_end, worker.site.zone).date() == form.last_day
    return form.model_dump(include={"title", "profiles", "gpu_hours", "image", "material"}) | {
        "ends_at": old_end
        if is_same_end
        else end_of_day(worker.site, worker.clock, form.last_day, allowed.max_days),
        "assistants": [
            account.name for account in await worker.accounts_of(form.assistants) if account.name != owner
        ],
        "repository": await repository.checked(
            worker.site, old, form.material, form.material_token, form.material_is_right
        ),
    }
