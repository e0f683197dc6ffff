"""Where a learning platform's links lead. A launch signs in only a student who has proved the link before."""

import secrets
from typing import Any

from pylti1p3.registration import Registration
from sqlalchemy import Connection
from tornado import web
from tornado.httputil import url_concat

from gpudesk.app.pages import PORTAL
from gpudesk.core.database import transact
from gpudesk.core.errors import NotAllowed, Refusal, Unavailable
from gpudesk.core.names import course_group
from gpudesk.features.courses import platform_store as store
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.assignments import store as assignments
from gpudesk.features.courses.lti import keys
from gpudesk.policy.offers import is_staff
from gpudesk.runtime.worker_client import ask_worker
from gpudesk_spawner.auth.lti import AGAIN, Launch, Launches
from gpudesk_spawner.error_page import as_error_page
from gpudesk_spawner.launch.access import has_access
from gpudesk_spawner.pages.base import FormPage, HubPage

MOST_BYTES = 100_000


class PlatformPage(HubPage):
    @property
    def launches(self) -> Launches:
        launches: Launches = self.settings["launches"]
        return launches

    @property
    def cookie_name(self) -> str:
        return f"{'__Host-' * self.manager.site.hub.has_host_cookies}gpudesk-lti"

    @property
    def fields(self) -> dict[str, str]:
        if len(self.request.body) > MOST_BYTES:
            raise web.HTTPError(413, "This is too large for a launch.")
        return {name: self.get_argument(name) for name in self.request.arguments}


class FromPlatform(PlatformPage):
    def check_xsrf_cookie(self) -> None:
        """These come from the platform's site, and LTI's state and nonce take this one's place."""


class KeysPage(PlatformPage):
    async def get(self) -> None:
        with as_error_page():
            if not (key := await transact(self.manager.engine, keys.public_key)):
                raise Unavailable("The worker has not made the key yet.", "Start it.")
        self.finish({"keys": [Registration.get_jwk(key)]})


class LoginPage(FromPlatform):
    async def get(self) -> None:
        if self.request.headers.get("Sec-Fetch-Dest") == "iframe":
            # The hub's other pages refuse to be framed, and browsers keep its cookies from a frame.
            self.set_header("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
            self.finish(await self.render_template("lti_new_tab.html", fields=self.fields))
            return
        browser = (self.get_cookie(self.cookie_name) or secrets.token_urlsafe(16))[:64]
        with as_error_page():
            address = self.launches.begin(
                self.fields, browser, f"{self.manager.site.hub.public_url}/hub/lti/launch"
            )
        self._set_cookie(self.cookie_name, browser, encrypted=False, path=self.hub.base_url, samesite="Lax")
        self.redirect(address)

    post = get


class LaunchPage(FromPlatform):
    async def post(self) -> None:
        with as_error_page():
            key = await self.launches.check(self.fields)
        # With that request the browser sends its cookies.
        self.redirect(url_concat(f"{self.hub.base_url}lti/link", {"launch": key}), status=303)


class LinkPage(FormPage, PlatformPage):
    def _launch(self) -> Launch:
        launch = self.launches.checked.get(self.get_query_argument("launch", ""))
        if not (
            launch
            and secrets.compare_digest(
                launch.browser.encode(), (self.get_cookie(self.cookie_name) or "").encode()
            )
        ):
            raise NotAllowed("This launch has been used, is too old, or began in another browser.", AGAIN)
        return launch

    async def get(self) -> None:
        with as_error_page():
            launch, engine = self._launch(), self.manager.engine
            await self.manager.read_records()
            linked = await transact(engine, store.linked, platform=launch.platform, context=launch.context)
            if not (linked or launch.is_instructor):
                raise Refusal(f"{launch.title} is not linked to a course here yet.", "Tell its instructor.")
            proved = await transact(engine, store.account_of, launch.platform, launch.subject)
            if linked and proved and not launch.is_instructor:
                await self._sign_in(*proved, linked.course)
            if not self.current_user:
                self.redirect(url_concat(self.settings["login_url"], {"next": self.request.uri}))
            elif launch.is_instructor:
                await self._offer_targets(launch, linked)
            elif linked and proved and proved[0] == self.current_user.name:
                await self._go_on(launch, linked.course)
            else:
                await self._show("lti_account.html", launch)

    async def _sign_in(self, login: str, uid: int, course: str) -> None:
        """An account that was made anew under the same name has proved nothing."""
        site, person = self.manager.site, await self.manager.people.get(login)
        if not (
            person
            and person.uid == uid
            and has_access(site, person)
            and course_group(course) in person.groups
        ):
            return
        is_there = self.current_user and self.current_user.name == login
        if not (is_there or is_staff(site, self.manager.records, login, person.groups)):
            if self.current_user:
                self.clear_login_cookie()
            await self.authenticator.sign_in_from_platform(self, person)

    async def _go_on(self, launch: Launch, course: str) -> None:
        self.launches.checked.take(self.get_query_argument("launch"))
        link = (await transact(self.manager.engine, store.links, course)).get(launch.link)
        self.redirect(
            f"{self.hub.base_url}course/{course}/{link.assignment if link else ''}".rstrip("/"), status=303
        )

    async def _offer_targets(self, launch: Launch, linked: store.LinkedCourse | None) -> None:
        name = self.current_user.name

        def read(connection: Connection) -> dict[str, Any]:
            own = [c for c in courses.every(connection) if c.owner == name and c.phase == "open"]
            taken = {one.course for one in store.linked_courses(connection) if one != linked}
            offered = [c for c in own if (c.name == linked.course if linked else c.name not in taken)]
            link = store.links(connection, linked.course).get(launch.link) if linked else None
            return {
                "courses": offered,
                "assignments": assignments.of_courses(connection, [course.name for course in offered]),
                "chosen": f"{link.course}/{link.assignment}" if link else "",
            }

        facts = await transact(self.manager.engine, read)
        if linked and not facts["courses"]:
            self.redirect(f"{PORTAL}courses/{linked.course}")
        else:
            await self._show("lti_course.html", launch, **facts)

    async def _show(self, template: str, launch: Launch, **facts: Any) -> None:
        platform = self.launches.platforms[launch.platform].name
        self.finish(
            await self.render_template(template, launch=launch, platform=platform, portal=PORTAL, **facts)
        )

    @web.authenticated
    async def post(self) -> None:
        launch = self._launch()
        if self.get_auth_token():
            raise NotAllowed("A token cannot make a link.", "Sign in.")
        course, _, assignment = self.get_body_argument("target", "").partition("/")
        where = {"platform": launch.platform, "context": launch.context}
        if launch.is_instructor:
            own = {"name": course, "assignment": assignment, "title": launch.title, "link": launch.link}
            action, fields = "link-platform", where | own | {"services": launch.services}
        else:
            action, fields = "link-account", {**where, "subject": launch.subject}
        answer = await ask_worker(self.manager.site, action, fields, self.current_user.name)
        if answer.status != 200:
            raise web.HTTPError(answer.status, "%s", answer.message)
        self.redirect(
            f"{PORTAL}courses/{course}#platform" if launch.is_instructor else self.request.uri, status=303
        )
