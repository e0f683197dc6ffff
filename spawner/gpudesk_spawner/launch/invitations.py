"""An invitation to a course's staff or to a member of a common project, which is a share of the running server."""

import contextlib
from collections.abc import Collection, Iterable
from typing import Any

from jupyterhub import orm

from gpudesk.adapters.freeipa.connection import Unreachable
from gpudesk.adapters.freeipa.people import Person
from gpudesk.core.database import directory_cache, transact
from gpudesk.core.errors import Unavailable
from gpudesk.core.periodic import Duty
from gpudesk.policy.records import NO_RECORDS, Course
from gpudesk_spawner.launch.manager import GROUPS_SECONDS, NotebookManager

CHECK_SECONDS = 3


def duty(app: Any, manager: NotebookManager) -> Duty:
    return Duty("end lapsed invitations", lambda: _end_lapsed(app, manager), CHECK_SECONDS)


async def present_staff(manager: NotebookManager, course: Course) -> set[str]:
    """Without a disabled account, or an owner who no longer teaches. Only a definite answer rules anyone out."""
    if not (course.is_open and manager.site.courses):
        return set()
    with contextlib.suppress(Unreachable):
        await manager.people.get_many(course.staff, max_age=GROUPS_SECONDS)
    present = set()
    for name in course.staff:
        is_known, person = manager.people.last_known(name)
        has_role = person and (name != course.owner or person.groups & set(manager.site.courses.instructors))
        if not is_known or (person and person.is_active and has_role):
            present.add(name)
    return present


async def colleagues_of(manager: NotebookManager, user: str) -> list[str]:
    """By the worker's copy, which will do for a list to choose from."""
    if manager.site.projects and manager.records.projects:
        with contextlib.suppress(Unavailable):
            members = await transact(manager.engine, directory_cache.read, "members")
            teams = (members.get(project.name, ()) for project in manager.records.projects if project.is_open)
            return sorted({name for team in teams if user in team for name in team} - {user})
    return []


def share_a_project(manager: NotebookManager, owner: Person | None, guest: Person | None) -> bool:
    common = owner.groups & guest.groups if owner and guest and guest.is_active else frozenset()
    return bool(manager.site.projects and manager.records.projects_of(common))


async def _present_colleagues(manager: NotebookManager, owner: str, guests: Collection[str]) -> set[str]:
    """Only a definite answer rules anyone out."""
    with contextlib.suppress(Unreachable):
        await manager.people.get_many([owner, *guests], max_age=GROUPS_SECONDS)
    knows_owner, host = manager.people.last_known(owner)
    known = {name: manager.people.last_known(name) for name in guests}
    return {
        name
        for name, (is_known, guest) in known.items()
        if not (knows_owner and is_known) or share_a_project(manager, host, guest)
    }


async def _end_lapsed(app: Any, manager: NotebookManager) -> None:
    """An invitation ends for whoever is neither among the course's staff nor in a project with the owner."""
    shared = {(share.owner.name, share.spawner.name) for share in app.db.query(orm.Share)}
    if shared:
        await manager.read_records()
    # Until the database has answered once, nobody would count as staff or colleague.
    for owner, server in () if manager.records is NO_RECORDS else shared:
        if not (spawner := app.users[owner].spawners.get(server)):
            continue
        course, guests = manager.course_of(spawner.notebook), guests_of(spawner.orm_spawner)
        staff = await present_staff(manager, course) if course else set()
        if manager.site.projects:
            guests -= await _present_colleagues(manager, owner, guests - staff)
        if course or manager.site.projects:
            end_invitations(spawner, guests - staff)


def guests_of(row: Any) -> set[str]:
    return {share.user.name for share in row.shares if share.user}


def end_invitations(spawner: Any, guests: Collection[str] | None = None) -> None:
    """Without names, all."""
    shares = spawner.orm_spawner.shares
    _withdraw(spawner, (one for one in shares if guests is None or (one.user and one.user.name in guests)))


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
