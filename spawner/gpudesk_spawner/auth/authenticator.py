"""Lets people in through FreeIPA, and keeps asking it whether they still may."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

import traitlets
from jupyterhub.auth import Authenticator
from tornado import web

from gpudesk.adapters.freeipa.connection import Unreachable
from gpudesk.adapters.freeipa.passwords import PasswordExpired, Passwords, TrustedAccount, WrongLogin
from gpudesk.adapters.freeipa.people import Person
from gpudesk.adapters.freeipa.worker_role import GROUP_PREFIXES
from gpudesk.core.database import transact
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.features.courses import store as courses
from gpudesk.policy.offers import is_staff, may_log_in
from gpudesk.runtime.worker_client import ask_worker
from gpudesk_spawner import hub_internals
from gpudesk_spawner.auth.login_throttle import LoginThrottle, address_of
from gpudesk_spawner.launch.access import RECHECK_PEOPLE_SECONDS, has_access
from gpudesk_spawner.launch.manager import NotebookManager

# How long a page waits for FreeIPA before it goes on with what was last known.
REFRESH_PATIENCE = 2
FROM_PLATFORM = "gpudesk_from_platform"
"""Such a sign-in ends when its student becomes one of the staff."""


class MustChangePassword(web.HTTPError):
    pass


class FreeIpaAuthenticator(Authenticator):
    # `authenticate` itself turns away those who are in no group of the site's.
    allow_all = True
    any_allow_config = True
    manage_groups = True
    auth_refresh_strict = True
    auth_refresh_age = RECHECK_PEOPLE_SECONDS // 2
    request_otp = True
    otp_prompt = "Authenticator code, only for two-factor sign-in:"

    manager = traitlets.Instance(NotebookManager).tag(config=True)
    extend_hub = traitlets.Callable(help="Takes the application, and returns the routes to add.").tag(
        config=True
    )

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.passwords = Passwords(self.manager.site.freeipa, self.manager.adapters.freeipa)
        self.takes_passwords = True
        self._throttle = LoginThrottle(self.manager.clock)

    def get_handlers(self, app: Any) -> list[tuple[str, type]]:
        # This is the one hook that gets the application before it restores its servers.
        return list(self.extend_hub(app))

    async def prove_name(self, handler: Any, data: dict[str, str] | None) -> str:
        name, password, code = (str((data or {}).get(field, "")) for field in ("username", "password", "otp"))
        async with self.password_attempt(handler, name):
            return await self.passwords.log_in(name, password, "".join(code.split()))

    @contextlib.asynccontextmanager
    async def password_attempt(self, handler: Any, name: str) -> AsyncIterator[None]:
        if not self.takes_passwords:
            raise NotAllowed("This hub takes no passwords.", "Use the button on the sign-in page.")
        people = self.manager.people
        # Before the password is tried: failures here must not lock someone out of their own domain.
        if await people.is_from_trusted_domain(name):
            raise TrustedAccount
        async with self._throttle.attempt(
            address_of(handler.request.headers.get("X-Forwarded-For", "")), name
        ):
            try:
                yield
            except WrongLogin:
                raise WrongLogin(has_trust=bool(await people.trusted_domains())) from None

    async def authenticate(self, handler: Any, data: dict[str, str] | None) -> dict[str, Any]:
        try:
            name = await self.prove_name(handler, data)
            person = await self.manager.people.get(name)
            if person is None or not person.is_active:
                raise WrongLogin
            if not may_log_in(self.manager.site, person.groups):
                raise NotAllowed(
                    "You are in no group that may use this cluster.",
                    "Ask the administrator to add you to one.",
                )
        except Refusal as refusal:
            detail = refusal.detail if isinstance(refusal, Unreachable) else type(refusal).__name__
            self.log.warning(
                "Refused the login of %r: %s", str((data or {}).get("username", ""))[:40], detail
            )
            kind = MustChangePassword if isinstance(refusal, PasswordExpired) else web.HTTPError
            raise kind(refusal.status, "%s", refusal) from None
        if self.manager.site.courses:
            self.manager.tasks.start(self._note_login(person.name))
        return self._user_model(person)

    async def sign_in_from_platform(self, handler: Any, person: Person) -> None:
        user = await handler.auth_to_user(self._user_model(person))
        user.orm_user.state = {**(user.orm_user.state or {}), FROM_PLATFORM: True}
        user.db.commit()
        handler.set_login_cookie(user)
        self.log.info("A learning platform has signed %s in", person.name)
        self.manager.tasks.start(self._note_login(person.name))

    async def _note_login(self, name: str) -> None:
        """For the class page."""
        with contextlib.suppress(Refusal):
            await transact(self.manager.engine, courses.note_login, name)
        await ask_worker(self.manager.site, "signed-in", {}, name)

    async def refresh_user(self, user: Any, handler: Any = None) -> dict[str, Any] | bool:
        lookup = self.manager.tasks.start(self._look_up_again(user.name))
        await asyncio.wait([lookup], timeout=REFRESH_PATIENCE)
        # Running notebooks go on while FreeIPA is down, except for those already known to be out.
        known, person = self.manager.people.last_known(user.name)
        if not known:
            return True
        if not (person and has_access(self.manager.site, person)):
            return False
        manager, state = self.manager, user.orm_user.state or {}
        if state.get(FROM_PLATFORM) and is_staff(manager.site, manager.records, person.name, person.groups):
            user.orm_user.state = {**state, FROM_PLATFORM: False}
            hub_internals.sign_out_everywhere(user)
            return False
        model = self._user_model(person)
        unchanged = (
            user.admin == model["admin"] and sorted(group.name for group in user.groups) == model["groups"]
        )
        return unchanged or model

    async def _look_up_again(self, name: str) -> None:
        with contextlib.suppress(Unreachable):
            await self.manager.people.get(name, max_age=RECHECK_PEOPLE_SECONDS * 1.5)

    def _user_model(self, person: Person) -> dict[str, Any]:
        site = self.manager.site
        named = {*site.login_groups, *(group for data in site.data_sets() for group in data.groups or ())}
        return {
            "name": person.name,
            "admin": site.is_admin(person.groups),
            "groups": sorted(g for g in person.groups if g in named or g.startswith(GROUP_PREFIXES)),
        }
