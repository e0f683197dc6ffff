"""Checks a learning platform's launches. Each begins here, in one browser, and counts once."""

import asyncio
import secrets
from collections.abc import Mapping
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

from pylti1p3.cookie import CookieService
from pylti1p3.exception import LtiKeyException
from pylti1p3.message_launch import MessageLaunch
from pylti1p3.oidc_login import OIDCLogin
from pylti1p3.request import Request
from pylti1p3.session import SessionService

from gpudesk.core.clock import Clock
from gpudesk.core.errors import NotAllowed
from gpudesk.core.wording import one_line
from gpudesk.features.courses import platform_store as store
from gpudesk.features.courses.lti import connection
from gpudesk.features.courses.lti.settings import Platform

T = TypeVar("T")
CLAIM = "https://purl.imsglobal.org/spec/lti/claim/"
SERVICES = {
    "members": "https://purl.imsglobal.org/spec/lti-nrps/claim/namesroleservice",
    "grades": "https://purl.imsglobal.org/spec/lti-ags/claim/endpoint",
}
# A launch may have to outlast a first sign-in, with its change of password.
ATTEMPT_SECONDS, LAUNCH_SECONDS, KEYS_SECONDS = 300, 1800, 60
MOST_KEPT = 20_000
AGAIN = "Open the link in your learning platform again."


class Launch(NamedTuple):
    platform: str
    browser: str
    subject: str
    person: str
    """As the platform names them."""
    is_instructor: bool
    context: str
    title: str
    link: str
    services: dict[str, Any]


class Recent(Generic[T]):
    def __init__(self, clock: Clock, seconds: float) -> None:
        self._clock, self._seconds = clock, seconds
        self._values: dict[str, tuple[float, T]] = {}

    def put(self, key: str, value: T) -> None:
        for oldest in list(islice(self._values, 2)):
            if len(self._values) >= MOST_KEPT or not self.get(oldest):
                self._values.pop(oldest, None)
        self._values[key] = self._clock.monotonic(), value

    def get(self, key: str) -> T | None:
        at, value = self._values.get(key, (0, None))
        return value if self._clock.monotonic() - at < self._seconds else None

    def take(self, key: str) -> T | None:
        value = self.get(key)
        self._values.pop(key, None)
        return value


class Attempt(Request, CookieService):
    """What PyLTI1p3 would keep in cookies, which browsers leave out of the platform's POST."""

    def __init__(self, platform: str, browser: str, fields: Mapping[str, str]) -> None:
        self.platform, self.browser, self.fields, self.state = platform, browser, fields, ""
        self._session: dict[str, Any] = {}

    @property
    def session(self) -> dict[str, Any]:
        return self._session

    def is_secure(self) -> bool:
        return True

    def get_param(self, key: str) -> str:
        return self.fields.get(key, "")

    def get_cookie(self, name: str) -> str:
        return self.state

    def set_cookie(self, name: str, value: str | int, exp: int | None = None) -> None:
        self.state = name


class Login(OIDCLogin[Any, Any, Any, Any, Any]):
    def get_redirect(self, url: str) -> Any:
        return url


class Message(MessageLaunch[Any, Any, Any, Any]):
    keys: Recent[Any]

    def _get_request_param(self, key: str) -> str:
        return str(self._request.get_param(key))

    def fetch_public_key(self, key_set_url: str) -> Any:
        if not (found := self.keys.get(key_set_url)):
            found = super().fetch_public_key(key_set_url)
            self.keys.put(key_set_url, found)
        return found


class Launches:
    def __init__(self, platforms: Mapping[str, Platform], clock: Clock) -> None:
        self.platforms = platforms
        self.checked = Recent[Launch](clock, LAUNCH_SECONDS)
        self._attempts = Recent[Attempt](clock, ATTEMPT_SECONDS)
        self._keys = {name: Recent[Any](clock, KEYS_SECONDS) for name in platforms}

    def begin(self, fields: Mapping[str, str], browser: str, launch_url: str) -> str:
        """Returns the platform's address to send the browser to."""
        names = (
            name
            for name, one in self.platforms.items()
            if (fields.get("iss"), fields.get("client_id") or one.client_id) == (one.issuer, one.client_id)
        )
        if not ((name := next(names, None)) and fields.get("login_hint")):
            who = (
                f"issuer {fields.get('iss', '')[:200]!r} and client id {fields.get('client_id', '')[:100]!r}"
            )
            raise NotAllowed(
                f"This hub knows no platform with the {who}.", "Ask the administrator to register it."
            )
        attempt, configuration = (
            Attempt(name, browser, fields),
            connection.configuration(self.platforms[name]),
        )
        login = Login(attempt, configuration, session_service=SessionService(attempt), cookie_service=attempt)
        address, attempt.fields = str(login.get_redirect_object(launch_url)), {}
        self._attempts.put(attempt.state, attempt)
        return address

    async def check(self, fields: Mapping[str, str]) -> str:
        """Returns its key in `checked`."""
        if not (attempt := self._attempts.take(fields.get("state", ""))):
            raise NotAllowed("This launch has been used, is too old, or did not begin here.", AGAIN)
        attempt.fields, platform = fields, self.platforms[attempt.platform]
        try:
            launch = await asyncio.to_thread(self._validated, attempt, platform)
        except Exception as error:  # A token can be anything, and the library trusts its shape.
            why = "its key is unknown, or cannot be fetched" if isinstance(error, LtiKeyException) else error
            cause = f"The launch from {platform.name} is not valid: {one_line(str(why))[:200].rstrip('.')}."
            raise NotAllowed(cause, f"{AGAIN} If that does not help, tell the administrator.") from None
        self.checked.put(key := secrets.token_urlsafe(16), launch)
        return key

    def _validated(self, attempt: Attempt, platform: Platform) -> Launch:
        with connection.Session() as session:
            parts: dict[str, Any] = {"session_service": SessionService(attempt), "cookie_service": attempt}
            message = Message(attempt, connection.configuration(platform), **parts, requests_session=session)
            message.keys = self._keys[attempt.platform]
            # The library checks the audience itself. A platform whose clock is a second ahead issues in the future.
            message.set_jwt_verify_options({"verify_aud": False, "verify_iat": False, "require": ["exp"]})
            claims: Any = message.validate().get_launch_data()
        if not (message.is_resource_launch() and claims.get(f"{CLAIM}context", {}).get("id")):
            raise ValueError("it is not a plain link in a course")
        if claims.get("azp", platform.client_id) != platform.client_id:
            raise ValueError("it is meant for another tool")
        context = claims[f"{CLAIM}context"]
        return Launch(
            *(attempt.platform, attempt.browser, str(claims["sub"])),
            person=one_line(", ".join(str(claims[key]) for key in ("name", "email") if claims.get(key)))[
                :200
            ],
            is_instructor=connection.has_role(claims[f"{CLAIM}roles"], "Instructor", "Administrator"),
            context=store.digest(str(claims[f"{CLAIM}deployment_id"]), str(context["id"])),
            title=one_line(str(context.get("title") or context.get("label") or "the course"))[:200],
            link=store.digest(str(claims[f"{CLAIM}resource_link"]["id"])),
            services={name: claims.get(claim) for name, claim in SERVICES.items()},
        )
