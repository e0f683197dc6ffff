"""What a course's staff tell the whole class."""

from typing import Annotated, NamedTuple

import sqlalchemy as sa
from pydantic import Field

from gpudesk.core import database
from gpudesk.core.database import events
from gpudesk.core.wording import count
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.course_actions import Which, own_course
from gpudesk.features.courses.tables import ANNOUNCEMENTS
from gpudesk.runtime.worker import Actor, Worker

SHOWN = 20


class Announcement(NamedTuple):
    id: int
    course: str
    at: float
    text: str


class Text(Which):
    text: Annotated[str, Field(min_length=1, max_length=5000)]


async def announce(worker: Worker, actor: Actor, form: Text) -> str:
    course = await own_course(worker, actor, form, assistants_too=True)

    def write(connection: sa.Connection) -> int:
        text = form.text.replace("\r\n", "\n")
        connection.execute(
            ANNOUNCEMENTS.insert().values(course=course.name, at=database.now(connection), text=text)
        )
        students = courses.enrolled(connection, course.name)
        events.record(
            connection, actor.name, "announcement", f"{actor.name}, in {course.title}:\n\n{text}", students
        )
        return len(students)

    return f"It is on its way to {count(await worker.db(write), 'student')}."


def latest(connection: sa.Connection, names: list[str]) -> list[Announcement]:
    """Of these courses, newest first."""
    query = (
        ANNOUNCEMENTS.select().where(ANNOUNCEMENTS.c.course.in_(names)).order_by(ANNOUNCEMENTS.c.id.desc())
    )
    return [Announcement(*row) for row in connection.execute(query.limit(SHOWN))]
