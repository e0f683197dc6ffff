"""A student's side of a course: its link, and the invitation to its staff."""

import contextlib
from collections.abc import Iterable
from typing import Any

from jupyterhub import orm
from jupyterhub.handlers import BaseHandler
from tornado import web
from tornado.httputil import url_concat

from gpudesk.adapters.freeipa.connection import Unreachable
from gpudesk.core import names
from gpudesk.policy.records import Course
from gpudesk_spawner.cards import GROUPS_SECONDS
from gpudesk_spawner.desk import the_desk
from gpudesk_spawner.refusals import as_error_page

INVITATIONS_SECONDS = 3


def course_of(spawner: Any) -> Course | None:
    """The course that a notebook is charged to."""
    resources = spawner.notebook and spawner.notebook.launch.resources
    courses = the_desk().records.courses
    return next((c for c in courses if resources and names.course_account(c.name) == resources.account), None)


class CourseLink(BaseHandler):
    """Leads to the course's cards and, once the notebook runs, to its material."""

    @web.authenticated
    async def get(self, name: str) -> None:
        desk, base = the_desk(), self.hub.base_url
        await desk.read_records()
        with as_error_page():
            person = await desk.people.get(self.current_user.name, max_age=GROUPS_SECONDS)
        course = next(
            (c for c in desk.records.courses_of(person.groups if person else ()) if c.name == name), None
        )
        if not course:
            raise web.HTTPError(403, "You are not in this course, or it has ended. Ask its instructor.")
        folder = course.material.rstrip("/").rpartition("/")[2].removesuffix(".git")
        pull = {"repo": course.material, "targetpath": folder, "urlpath": f"lab/tree/{folder}"}
        onward = {"next": url_concat(f"{base}user-redirect/git-pull", pull)} if course.material else {}
        self.redirect(f"{url_concat(f'{base}spawn', onward)}#course-{name}")


class Invitation(BaseHandler):
    """Shares a running notebook with its course's staff, until it ends or its owner takes that back."""

    @web.authenticated
    async def post(self) -> None:
        await the_desk().read_records()
        spawner = self.current_user.spawners.get(self.get_body_argument("server", ""))
        if self.get_body_argument("invite", ""):
            course = spawner and course_of(spawner)
            staff = await _present_staff(course) if course else set()
            if not course or not spawner.ready:
                raise web.HTTPError(400, "Only a running notebook of a course can be shared. Start it first.")
            if not course.is_open:
                raise web.HTTPError(400, "The course has ended, so its staff can no longer be invited.")
            for name in staff - {self.current_user.name}:
                orm.Share.grant(self.db, spawner.orm_spawner, self.user_from_username(name).orm_user)
        elif spawner:
            end_invitations(spawner)
        self.redirect(f"{self.hub.base_url}home")


async def _present_staff(course: Course) -> set[str]:
    """Without a disabled account, or an owner who no longer teaches. Only a definite answer rules anyone out."""
    desk = the_desk()
    if not (course.is_open and desk.site.courses):
        return set()
    with contextlib.suppress(Unreachable):
        await desk.people.get_many(course.staff, max_age=GROUPS_SECONDS)
    present = set()
    for name in course.staff:
        is_known, person = desk.people.last_known(name)
        has_role = person and (name != course.owner or person.groups & set(desk.site.courses.instructors))
        if not is_known or (person and person.is_active and has_role):
            present.add(name)
    return present


async def end_lapsed_invitations(app: Any) -> None:
    """An invitation is to the staff, so it ends for whoever is no longer one of them."""
    shared = {(share.owner.name, share.spawner.name) for share in app.db.query(orm.Share)}
    if shared:
        await the_desk().read_records()
    for owner, server in shared:
        spawner = app.users[owner].spawners.get(server)
        if spawner and (course := course_of(spawner)):
            staff = await _present_staff(course)
            _withdraw(spawner, (s for s in spawner.orm_spawner.shares if s.user and s.user.name not in staff))


def end_invitations(spawner: Any) -> None:
    _withdraw(spawner, spawner.orm_spawner.shares)


def _withdraw(spawner: Any, shares: Iterable[Any]) -> None:
    """A guest who is inside has a token for this server, which goes too."""
    if not (ending := list(shares)):
        return
    db = spawner.user.db
    for share in ending:
        for token in list(share.user.api_tokens) if share.user else ():
            if token.client_id == spawner.oauth_client_id:
                db.delete(token)
        db.delete(share)
    db.commit()
    db.expire(spawner.orm_spawner, ["shares"])
