"""A student's side of a course: what is due, its link, and the invitation to its staff."""

import contextlib
from typing import Any

from jupyterhub import orm
from sqlalchemy import Connection
from tornado import web
from tornado.httputil import url_concat

from gpudesk.core import database
from gpudesk.core.durations import local
from gpudesk.core.errors import Unavailable
from gpudesk.features.courses import repository
from gpudesk.features.courses.assignments import store
from gpudesk_spawner.error_page import as_error_page
from gpudesk_spawner.launch.invitations import end_invitations, present_staff
from gpudesk_spawner.launch.manager import GROUPS_SECONDS, NotebookManager
from gpudesk_spawner.pages.base import HubPage

MOST_DUE = 3


def _due(connection: Connection, user: str, courses: list[str]) -> list[tuple[store.Assignment, float]]:
    now = database.now(connection)
    set_work = (one for one in store.of_courses(connection, courses) if one.due_at and one.release_at <= now)
    works = (store.work_of(connection, one, user) for one in set_work)
    deadlines = ((work.assignment, work.due_at or 0) for work in works if not work.submissions)
    return [(assignment, due_at) for assignment, due_at in deadlines if due_at > now][:MOST_DUE]


async def what_is_due(manager: NotebookManager, user: Any) -> list[tuple[store.Assignment, str]]:
    """Not handed in yet, with the deadline."""
    own = manager.records.courses_of({group.name for group in user.groups})
    with contextlib.suppress(Unavailable):
        if courses := [course.name for course in own if user.name not in course.staff]:
            due = await database.transact(manager.engine, _due, user.name, courses)
            return [(assignment, local(manager.site.zone, due_at)) for assignment, due_at in due]
    return []


class CourseLink(HubPage):
    """Leads to the course's cards and, once the notebook runs, to an assignment or its material."""

    @web.authenticated
    async def get(self, name: str, assignment: str | None) -> None:
        manager, base = self.manager, self.hub.base_url
        await manager.read_records()
        with as_error_page():
            person = await manager.people.get(self.current_user.name, max_age=GROUPS_SECONDS)
        course = next(
            (c for c in manager.records.courses_of(person.groups if person else ()) if c.name == name), None
        )
        if not course:
            raise web.HTTPError(
                403,
                "You are not in this course, or it has ended. "
                "If you have just joined it, try again in a few minutes. Otherwise ask its instructor.",
            )
        folder = course.material.rstrip("/").rpartition("/")[2].removesuffix(".git")
        pull = {"repo": course.material, "targetpath": folder, "urlpath": f"lab/tree/{folder}"}
        onward = {"next": url_concat(f"{base}user-redirect/git-pull", pull)} if course.material else {}
        if assignment := assignment or (repository.MATERIAL if course.is_material_private else None):
            onward = {"next": f"{base}user-redirect/gpudesk/assignment/{name}/{assignment}"}
        self.redirect(f"{url_concat(f'{base}spawn', onward)}#course-{name}")


class Invitation(HubPage):
    """Shares a running notebook with its course's staff, until it ends or its owner takes that back."""

    @web.authenticated
    async def post(self) -> None:
        await self.manager.read_records()
        spawner = self.current_user.spawners.get(self.get_body_argument("server", ""))
        if self.get_body_argument("invite", ""):
            course = spawner and self.manager.course_of(spawner.notebook)
            staff = await present_staff(self.manager, course) if course else set()
            if not course or not spawner.ready:
                raise web.HTTPError(400, "Only a running notebook of a course can be shared. Start it first.")
            if not course.is_open:
                raise web.HTTPError(400, "The course has ended, so its staff can no longer be invited.")
            for name in staff - {self.current_user.name}:
                orm.Share.grant(self.db, spawner.orm_spawner, self.user_from_username(name).orm_user)
        elif spawner and (course := self.manager.course_of(spawner.notebook)):
            end_invitations(spawner, course.staff)
        self.redirect(f"{self.hub.base_url}home")
