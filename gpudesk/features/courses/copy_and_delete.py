"""Making next term's course from this one, and deleting one that was a mistake."""

from datetime import date, datetime, timedelta

from sqlalchemy import Connection

from gpudesk.core.database import events
from gpudesk.core.errors import Refusal
from gpudesk.core.forms import PlainName, Title
from gpudesk.core.wording import count
from gpudesk.features.courses import course_actions, environment, repository
from gpudesk.features.courses import platform_store as platforms
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.assignments import store as assignments
from gpudesk.features.courses.assignments.staff_actions import try_solution
from gpudesk.features.courses.course_actions import New, Which, own_course
from gpudesk.features.courses.jobs import store as jobs
from gpudesk.features.courses.store import FETCH_FILES_SECONDS
from gpudesk.runtime.worker import Actor, Worker


class Copy(Which):
    short_name: PlainName
    title: Title
    last_day: date


async def copy(worker: Worker, actor: Actor, form: Copy) -> str:
    """Every date moves by as many whole weeks as the last day does, and so keeps its weekday and its time."""
    old, zone = await own_course(worker, actor, form), worker.site.zone
    weeks = (form.last_day - datetime.fromtimestamp(old.ends_at, zone).date()).days // 7

    def moved(moment: float) -> float:
        return (datetime.fromtimestamp(moment, zone) + timedelta(weeks=weeks)).timestamp()

    kept = {key: getattr(old, key) for key in ("profiles", "gpu_hours", "image", "material")}
    owner = "" if old.owner == actor.name else old.owner
    new = New(name=form.short_name, title=form.title, last_day=form.last_day, owner=owner, **kept)
    found = await worker.db(assignments.of_courses, [old.name])

    def add_assignments(connection: Connection) -> None:
        if packages := environment.last_good_text(connection, old):
            environment.want(connection, worker.site, new.name, packages)
        for one in found:
            times = {"release_at": moved(one.release_at), "due_at": one.due_at and moved(one.due_at)}
            values = {key: value for key, value in one._asdict().items() if key != "id"}
            assignments.add(connection, **values | times | {"course": new.name})
            try_solution(connection, new.name, one.name)

    await course_actions.add(worker, actor, new, add_assignments, like=old)
    return (
        f"The course is copied, with {count(len(found), 'assignment')} moved by {count(weeks, 'week')}. "
        "Its roster, assistants and labs come next."
    )


async def delete(worker: Worker, actor: Actor, form: Which) -> str:
    """It is made one that ended long ago and has nobody in it, which takes every right away."""
    course = await own_course(worker, actor, form)

    def write(connection: Connection) -> None:
        found = assignments.of_courses(connection, [course.name])
        if any(assignments.has_students_work(connection, one) for one in found):
            raise Refusal(
                "Work has been handed in, so the course cannot be deleted.", "Move its last day to today."
            )
        if any(
            row.password and not row.password_given_at for row in courses.students(connection, course.name)
        ):
            raise Refusal(
                "Some of its new accounts have not got their passwords, and no other course could give them any.",
                "Download the passwords first, or wait until they are sent.",
            )
        told = [*courses.enrolled(connection, course.name), *course.staff]
        for student in courses.students(connection, course.name):
            courses.change_student(connection, student, state="dropped", password=None)
        courses.remove_labs(
            connection, [lab for lab in courses.labs(connection, 0) if lab.course == course.name]
        )
        jobs.remove(connection, *(job for job in jobs.unfinished(connection) if job.course == course.name))
        platforms.unlink(connection, course.name)
        long_ago = worker.clock.time() - FETCH_FILES_SECONDS - 1
        courses.revise(
            connection,
            course.name,
            is_deleted=True,
            ends_at=long_ago,
            assistants=[],
            draft=None,
            repository=None,
        )
        events.record(
            connection, actor.name, "course deleted", f"{actor.name} deleted the course {course.name}.", told
        )

    await worker.db(write)
    await repository.forget_unused(worker, course.repository)
    return f"The course {course.name} is deleted."
