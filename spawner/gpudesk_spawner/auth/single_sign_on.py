"""An OIDC provider says who someone is. FreeIPA still says whether they may come in, and in which groups."""

import json
from typing import Any

from oauthenticator.generic import GenericOAuthenticator
from oauthenticator.oauth2 import OAuthCallbackHandler, OAuthLoginHandler
from tornado.httpclient import HTTPClientError

from gpudesk.adapters.freeipa.passwords import TrustedAccount
from gpudesk.core import deployment
from gpudesk.core.errors import NotAllowed, Unavailable
from gpudesk_spawner.auth.authenticator import FreeIpaAuthenticator
from gpudesk_spawner.error_page import as_error_page

PROVIDER_FAILURES = (OSError, HTTPClientError, json.JSONDecodeError, KeyError)


class ProviderLogin(OAuthLoginHandler):
    async def get(self) -> None:
        with as_error_page():
            await self.authenticator.discover()
        super().get()


class ProviderCallback(OAuthCallbackHandler):
    async def get(self) -> None:
        with as_error_page():
            await self.authenticator.discover()
        await super().get()


class SingleSignOnAuthenticator(FreeIpaAuthenticator, GenericOAuthenticator):
    scope: list[str]
    authorize_url: str

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        assert self.manager.site.sso
        self.sso = self.manager.site.sso
        self.takes_passwords = self.sso.passwords_too
        self.client_id = self.sso.client_id
        self.client_secret = deployment.read_secret(self.sso.secret_file)
        self.username_claim = self.sso.username_claim
        self.oauth_callback_url = f"{self.manager.site.hub.public_url}/hub/oauth_callback"
        self.scope = self.scope or ["openid", "profile"]
        self.basic_auth = True
        self.login_service = ""

    def login_url(self, base_url: str) -> str:
        return f"{base_url}login"

    def get_handlers(self, app: Any) -> list[tuple[str, type]]:
        return [
            ("/oauth_login", ProviderLogin),
            ("/oauth_callback", ProviderCallback),
            *super().get_handlers(app),
        ]

    async def discover(self) -> None:
        """At the first login and not at boot: notebooks must not depend on the provider being up."""
        if self.authorize_url:
            return
        try:
            found = await self.httpfetch(f"{self.sso.issuer.rstrip('/')}/.well-known/openid-configuration")
            self.token_url, self.userdata_url = found["token_endpoint"], found["userinfo_endpoint"]
            self.authorize_url = found["authorization_endpoint"]
        except PROVIDER_FAILURES as error:
            raise self._no_answer(error) from None

    async def prove_name(self, handler: Any, data: dict[str, str] | None) -> str:
        if not isinstance(handler, ProviderCallback):
            return await super().prove_name(handler, data)
        try:
            token = await self.get_token_info(handler, self.build_access_tokens_request_params(handler))
            claims = await self.token_to_user(token)
        except PROVIDER_FAILURES as error:
            raise self._no_answer(error) from None
        name = claims.get(self.sso.username_claim)
        if not name or not isinstance(name, str):
            raise NotAllowed(
                f'The answer from {self.sso.name} has no "{self.sso.username_claim}".',
                "Ask the administrator to check sso.username_claim in the site file.",
            )
        if await self.manager.people.is_from_trusted_domain(name):
            raise TrustedAccount
        # Nothing after an @ is cut off: another organisation may have someone of the same name.
        person = await self.manager.people.get(name.lower())
        if person is None or not person.is_active:
            raise NotAllowed(
                f'You signed in as "{name[:100]}", but this cluster has no active account of that name.',
                "Ask the administrator for one.",
            )
        return person.name

    def _no_answer(self, error: Exception) -> Unavailable:
        self.log.warning("Single sign-on at %s failed: %r", self.sso.issuer, error)
        return Unavailable(
            f"The hub got no usable answer from {self.sso.name}.",
            "Try again. If it lasts, ask the administrator to look at the hub's log.",
        )
