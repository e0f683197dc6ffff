"""The page for applications. It is the hub's, which alone can submit a job as a user."""

import asyncio
from datetime import datetime
from typing import Any

from tornado import web

from gpudesk.core.data_sets import pick, usable
from gpudesk.core.errors import Refusal
from gpudesk.core.shared_folder import read_shared
from gpudesk.features.images.catalogue import applications
from gpudesk.policy.choice import gpu_minutes_left
from gpudesk.policy.offers import Offer
from gpudesk.policy.runs import plan_run
from gpudesk.runtime.homes import ensure_home
from gpudesk_spawner.error_page import as_error_page
from gpudesk_spawner.pages.base import FormPage

PARAMETER = "parameter."


class ApplicationsPage(FormPage):
    @web.authenticated
    async def get(self) -> None:
        if not await self.redirect_to_rules():
            with as_error_page():
                await self._draw()

    @web.authenticated
    async def post(self) -> None:
        fields = {name: self.get_body_argument(name) for name in self.request.body_arguments}
        try:
            job_id = await self._start(fields)
        except Refusal as refusal:
            self.set_status(refusal.status)
            with as_error_page():
                await self._draw(error=str(refusal), typed=fields)
        else:
            self.redirect(f"{self.hub.base_url}runs/{job_id}", status=303)

    async def _start(self, fields: dict[str, str]) -> str:
        manager, name, data_set = self.manager, fields.get("application", ""), fields.get("data", "")
        (person, limits), catalogue = await asyncio.gather(
            manager.admit(self.current_user.name), manager.storage_catalogue()
        )
        application = (await read_shared(applications, manager.site)).get(name)
        if not application:
            raise Refusal(f'There is no application "{name[:80]}".', "Reload the page.")
        data = pick(catalogue.data_sets, person.name, person.groups, [data_set])
        if not any((one.name, one.kind) == (data_set, application.data_kind) for one in catalogue.data_sets):
            raise Refusal(
                f"{application.title} takes data of the kind {application.data_kind}.",
                "Choose such a data set.",
            )
        values = {
            key.removeprefix(PARAMETER): text for key, text in fields.items() if key.startswith(PARAMETER)
        }
        options = {key: fields[key] for key in ("profile", "hours") if fields.get(key)}
        request = plan_run(
            manager.site,
            manager.offers_for(person),
            {**options, "image": application.image},
            gpu_minutes_left(limits, person.name),
            images=catalogue.images,
            data=data,
            command=application.argv(data_set, values),
            folder=f"runs/{name}-{datetime.fromtimestamp(manager.clock.time(), manager.site.zone):%Y%m%d-%H%M%S}",
            clock=manager.clock,
        )
        await ensure_home(manager.site, manager.adapters.accounts, person.name)
        return await manager.launcher.start_run(person.name, *request)

    def _suits_a_run(self, offer: Offer) -> bool:
        """A run holds its GPU throughout. A course may grant no other card."""
        return offer.name != self.manager.site.editor and bool(offer.course or not offer.profile.on_demand)

    async def _draw(self, **more: Any) -> None:
        manager = self.manager
        (person, _), catalogue = await asyncio.gather(
            manager.admit(self.current_user.name), manager.storage_catalogue()
        )
        page = await self.render_template(
            "applications.html",
            applications=await read_shared(applications, manager.site),
            images=catalogue.images,
            data_sets=usable(catalogue.data_sets, person.name, person.groups),
            offers=sorted(
                filter(self._suits_a_run, manager.offers_for(person).values()),
                key=lambda offer: not offer.profile.gpu,
            ),
            **{"typed": {}, **more},
        )
        self.finish(page)
