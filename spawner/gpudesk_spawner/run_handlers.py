"""The page for applications. It is the hub's, which alone can submit a job as a user."""

import asyncio
from datetime import datetime
from typing import Any

from tornado import web
from tornado.httputil import url_concat

from gpudesk.core.data_sets import pick, usable
from gpudesk.core.errors import Refusal
from gpudesk.core.shared_folder import read_shared
from gpudesk.features.images.catalogue import applications
from gpudesk.policy.choice import gpu_minutes_left
from gpudesk.policy.runs import plan_run
from gpudesk_spawner.desk import the_desk
from gpudesk_spawner.form_page import FormPage
from gpudesk_spawner.refusals import as_error_page

PARAMETER = "parameter."


class ApplicationsPage(FormPage):
    @web.authenticated
    async def get(self) -> None:
        with as_error_page():
            if await the_desk().rules_to_accept(self.current_user.name):
                self.redirect(url_concat(f"{self.hub.base_url}rules", {"next": self.request.uri}))
            else:
                await self._draw()

    @web.authenticated
    async def post(self) -> None:
        fields = {name: self.get_body_argument(name) for name in self.request.body_arguments}
        try:
            if "cancel" in fields:
                await the_desk().cluster.as_user.cancel_run(self.current_user.name, fields["cancel"])
            else:
                await self._start(fields)
        except Refusal as refusal:
            self.set_status(refusal.status)
            with as_error_page():
                await self._draw(error=str(refusal), typed=fields)
        else:
            self.redirect(f"{self.request.path}#runs", status=303)

    async def _start(self, fields: dict[str, str]) -> None:
        desk, name, data_set = the_desk(), fields.get("application", ""), fields.get("data", "")
        (person, limits), shelf = await asyncio.gather(desk.admit(self.current_user.name), desk.shelf())
        application = (await read_shared(applications, desk.site)).get(name)
        if not application:
            raise Refusal(f'There is no application "{name[:80]}".', "Reload the page.")
        data = pick(shelf.data_sets, person.name, person.groups, [data_set])
        if not any((one.name, one.kind) == (data_set, application.data_kind) for one in shelf.data_sets):
            raise Refusal(
                f"{application.title} takes data of the kind {application.data_kind}.",
                "Choose such a data set.",
            )
        values = {
            key.removeprefix(PARAMETER): text for key, text in fields.items() if key.startswith(PARAMETER)
        }
        options = {key: fields[key] for key in ("profile", "hours") if fields.get(key)}
        request = plan_run(
            desk.site,
            desk.offers_for(person),
            {**options, "image": application.image},
            gpu_minutes_left(limits, person.name),
            images=shelf.images,
            data=data,
            command=application.argv(data_set, values),
            folder=f"runs/{name}-{datetime.now(desk.site.zone):%Y%m%d-%H%M%S}",
        )
        await desk.cluster.as_user.start_run(person.name, *request)

    async def _draw(self, **more: Any) -> None:
        desk = the_desk()
        (person, _), shelf = await asyncio.gather(desk.admit(self.current_user.name), desk.shelf())
        try:
            runs, problem = await desk.cluster.as_user.runs(person.name), ""
        except Refusal as refusal:
            runs, problem = [], str(refusal)
        page = await self.render_template(
            "applications.html",
            applications=await read_shared(applications, desk.site),
            images=shelf.images,
            data_sets=usable(shelf.data_sets, person.name, person.groups),
            offers=sorted(desk.offers_for(person).values(), key=lambda offer: not offer.profile.gpu),
            runs=runs,
            problem=problem,
            **{"typed": {}, **more},
        )
        self.finish(page)


HANDLERS: list[tuple[str, type]] = [("/applications", ApplicationsPage)]
