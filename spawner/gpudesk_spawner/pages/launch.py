"""The launch page's addresses. launch_cards.py makes what it shows."""

import asyncio
from typing import ClassVar
from weakref import WeakValueDictionary

from jupyterhub.handlers.pages import SpawnHandler
from tornado import web

from gpudesk_spawner import hub_internals
from gpudesk_spawner.pages.base import HubPage
from gpudesk_spawner.pages.launch_cards import launch_form


class LaunchPage(HubPage, SpawnHandler):
    _starting: ClassVar[WeakValueDictionary[tuple[str, str], asyncio.Lock]] = WeakValueDictionary()

    @web.authenticated
    async def get(self, *where: str, **named: str) -> None:
        if not await self.redirect_to_rules() and (answering := super().get(*where, **named)):
            await answering

    @web.authenticated
    async def post(self, user_name: str | None = None, server_name: str = "", display_name: str = "") -> None:
        """A double click or a second tab leads to the notebook that the first one asked for."""
        name = user_name or self.current_user.name
        # The hub marks a server as starting only some steps after it has checked that it is not.
        async with self._starting.setdefault((name, server_name), asyncio.Lock()):
            user = self.find_user(name)
            spawner = user and user.spawners.get(server_name)
            if spawner and spawner.active and (user is self.current_user or self.current_user.admin):
                self.redirect(hub_internals.queue_page_url(self, user, server_name))
            else:
                await super().post(user_name, server_name, display_name)


class ChosenCard(HubPage):
    """The page with another choice on one card, from which launch.js takes that card's wait."""

    @web.authenticated
    async def get(self) -> None:
        user, choice = self.current_user, {name: self.get_argument(name) for name in self.request.arguments}
        form = await launch_form(self.manager, user.name, choice)
        self.finish(await self.render_template("cards.html", spawner_options_form=form, only_last=True))
