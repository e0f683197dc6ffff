"""Inviting a member of a common project into a running notebook, and taking that back."""

import contextlib

from jupyterhub import orm
from tornado import web

from gpudesk.core.database import events, transact
from gpudesk.core.errors import Unavailable
from gpudesk_spawner.error_page import as_error_page
from gpudesk_spawner.launch import invitations
from gpudesk_spawner.launch.manager import GROUPS_SECONDS
from gpudesk_spawner.launch.on_demand import is_gpu_server
from gpudesk_spawner.pages.base import HubPage


class GuestsPage(HubPage):
    @web.authenticated
    async def post(self) -> None:
        server, guest = self.get_body_argument("server", ""), self.get_body_argument("guest", "")
        if self.get_body_argument("invite", ""):
            await self._invite(server, guest)
        elif spawner := self.current_user.spawners.get(server):
            invitations.end_invitations(spawner, [guest])
        self.redirect(f"{self.hub.base_url}home")

    async def _invite(self, server: str, guest: str) -> None:
        manager, owner = self.manager, self.current_user.name
        await manager.read_records()
        with as_error_page():
            people = await manager.people.get_many([owner, guest or owner], max_age=GROUPS_SECONDS)
        person = people.get(guest)
        is_other = person and person.name == guest != owner
        if not (is_other and invitations.share_a_project(manager, people[owner], person)):
            raise web.HTTPError(403, "You can invite only someone who is in an open project with you.")
        spawner = self.current_user.spawners.get(server)
        if not (spawner and spawner.ready) or is_gpu_server(server):
            raise web.HTTPError(400, "Only a running notebook can be shared. Start it first.")
        if guest in invitations.guests_of(spawner.orm_spawner):
            return
        orm.Share.grant(self.db, spawner.orm_spawner, self.user_from_username(guest).orm_user)
        text = f"{owner} invited {guest} into their notebook. The hub's Home page has the link."
        with contextlib.suppress(Unavailable):
            await transact(manager.engine, events.record, owner, "invitation", text, [guest])
