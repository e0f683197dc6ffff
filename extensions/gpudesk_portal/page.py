"""A page of the portal: drawn in the hub's frame, with forms that the worker carries out."""

from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar
from urllib.parse import quote, unquote

import jinja2
from jupyterhub._data import DATA_FILES_PATH
from tornado import web

from gpudesk.app import pages
from gpudesk.app.pages.submissions import FORM_ID, new_form_id
from gpudesk.app.site import Site
from gpudesk.core.durations import in_words
from gpudesk.core.errors import NotAllowed
from gpudesk.policy.records import NO_RECORDS
from gpudesk.runtime.records import read_records
from gpudesk_portal.charts import axis
from gpudesk_portal.handler import PortalHandler

DONE_COOKIE = "gpudesk-done"


def templates(site: Site) -> jinja2.Environment:
    hubs = jinja2.FileSystemLoader(Path(DATA_FILES_PATH, "templates"))
    own = jinja2.FileSystemLoader([Path(__file__).parent / "templates", pages.TEMPLATES])
    loader = jinja2.ChoiceLoader([jinja2.PrefixLoader({"templates": hubs}), own])
    environment = jinja2.Environment(loader=loader, autoescape=True)
    environment.filters["local"] = lambda moment, form="%a %Y-%m-%d %H:%M": format(
        datetime.fromtimestamp(moment, site.zone), form
    )
    environment.globals.update(
        site=site,
        site_name=site.name,
        look=site.pages,
        portal=pages.PORTAL,
        in_words=in_words,
        axis=axis,
        # What JupyterHub's own frame needs.
        base_url="/hub/",
        prefix="/",
        logout_url="/hub/logout",
        no_spawner_check=True,
        static_url=lambda path, **_: f"/hub/static/{path}",
    )
    return environment


class Page(PortalHandler):
    section: ClassVar[str]
    template: ClassVar[str]
    actions: tuple[str, ...] = ()
    fetch_mode = "navigate"
    records = NO_RECORDS

    async def prepare(self) -> None:
        await super().prepare()
        self.set_header("Content-Security-Policy", "frame-ancestors 'none'; frame-src 'self'")
        if self.current_user:
            # Any code that runs in a notebook has its server's token, a student's hand-in too.
            is_full_token = {"tokens", f"tokens!user={self.name}"} & set(self.current_user["scopes"])
            if self.hub_auth.get_token(self, in_cookie=False) and not is_full_token:
                raise NotAllowed("This token reaches only the status API.", "Open the page in your browser.")
            self.records = await self.db(read_records, self.site)
            if self.section not in pages.portal_pages(self.site, self.name, self.groups, self.records):
                raise NotAllowed("This page is not open to you.", "The links above lead to those that are.")

    async def facts(self) -> dict[str, Any]:
        """What the template shows."""
        raise NotImplementedError

    async def get(self, **_: str) -> None:
        # A live page fetches itself, which must not use the message up.
        done = None if "X-XSRFToken" in self.request.headers else self.get_signed_cookie(DONE_COOKIE)
        if done:
            self.clear_cookie(DONE_COOKIE, path=pages.PORTAL)
        self.draw(self.template, done=done and unquote(done.decode()), **await self.facts())

    def fields(self) -> dict[str, Any]:
        names = self.request.body_arguments.keys() - {"_xsrf", FORM_ID, "action"}
        return {name: " ".join(self.get_body_arguments(name)) for name in names}

    async def post(self, **where: str) -> None:
        action = self.get_body_argument("action", "")
        if action not in self.actions:
            raise web.HTTPError(400, "This page has no such form. Reload it.")
        answer = await self.ask_worker(action, {**self.fields(), **where})
        if answer.status == 200:
            self.succeed(answer.message)
        else:
            await self.fail(answer.status, answer.message)

    def page_after_success(self) -> str:
        return self.request.path

    def succeed(self, message: str) -> None:
        self.set_signed_cookie(
            DONE_COOKIE, quote(message[:900]), expires_days=None, path=pages.PORTAL, httponly=True
        )
        self.redirect(self.page_after_success(), status=303)

    async def fail(self, status: int, message: str) -> None:
        """What was typed stays in its form."""
        self.set_status(status)
        typed = {**self.fields(), "action": self.get_body_argument("action", "")}
        self.draw(self.template, error=message, typed=typed, **await self.facts())

    def draw(self, template: str, **facts: Any) -> None:
        known = self.current_user and self.current_user["kind"] == "user"
        frame = {
            "user": known and SimpleNamespace(name=self.name),
            "gpudesk_menu": pages.menu(self.site, self.name, self.groups, self.records) if known else {},
            "gpudesk_notices": pages.notices_in_words(self.site, self.records, self.portal.clock.time()),
            "hub_url": self.site.hub.public_url or f"{self.request.protocol}://{self.request.host}",
            "login_url": "/hub/login",
            "xsrf": self.xsrf_token.decode(),
            "form_id": new_form_id(),
            "typed": {},
        }
        self.finish(self.settings["templates"].get_template(template).render(frame | facts))

    def write_error(self, status_code: int, **details: Any) -> None:
        self.draw("portal.html", error=self.problem(details))


def routes_of(*kinds: type[Page]) -> list[tuple[str, type[Page]]]:
    return [(pages.PORTAL + page.section, page) for page in kinds]
