"""A student's invitation to a course's staff, which is a share of the running server."""

import contextlib
from collections.abc import Iterable
from typing import Any

from jupyterhub import orm

from gpudesk.adapters.freeipa.connection import Unreachable
from gpudesk.core.periodic import Duty
from gpudesk.policy.records import Course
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


async def _end_lapsed(app: Any, manager: NotebookManager) -> None:
    """An invitation is to the staff, so it ends for whoever is no longer one of them."""
    shared = {(share.owner.name, share.spawner.name) for share in app.db.query(orm.Share)}
    if shared:
        await manager.read_records()
    for owner, server in shared:
        spawner = app.users[owner].spawners.get(server)
        if spawner and (course := manager.course_of(spawner.notebook)):
            staff = await present_staff(manager, course)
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
