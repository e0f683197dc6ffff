"""Checks and changes passwords, through FreeIPA's HTTP endpoints.

An LDAP bind would not do: it accepts an expired password, and a password without its one-time code.
"""

import asyncio
import html
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from python_freeipa import exceptions

from gpudesk.adapters.freeipa.connection import Connect, Connection, Servers, failures_as_unreachable
from gpudesk.adapters.freeipa.password_policy import AgainstPolicy
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.settings.access import FreeIpa

MAX_LENGTH = 1000
NO_TRUSTED_ACCOUNTS = "Accounts from Active Directory cannot sign in here"


class WrongLogin(NotAllowed):
    """One wording for every case, because FreeIPA's own answers tell which accounts exist."""

    def __init__(self, has_trust: bool = False) -> None:
        # SSSD may know a trusted domain's people by short names, and FreeIPA takes those for unknown ones.
        or_trusted = f" {NO_TRUSTED_ACCOUNTS}, whatever their password." if has_trust else ""
        super().__init__(
            "The user name, password or authenticator code is wrong, or the account is locked or not active."
            + or_trusted,
            "Repeated failures lock an account for a while, and then even the right password is refused. "
            "Check what you typed. After several failures, wait a quarter of an hour or ask the administrator.",
        )


class TrustedAccount(NotAllowed):
    """Said of a whole domain, or after the right password, so it does not tell which accounts exist."""

    def __init__(self) -> None:
        super().__init__(
            f"{NO_TRUSTED_ACCOUNTS}: gpudesk knows only FreeIPA's own users, and not those of a trusted domain.",
            "Your password is not the cause. Ask the administrator for an account in FreeIPA.",
        )


class NotACode(NotAllowed):
    def __init__(self) -> None:
        super().__init__(
            "The authenticator code is only for the 6 or 8 digits of two-factor sign-in.",
            "Leave it empty if you have not set that up. A one-time password goes into the password field.",
        )


class PasswordExpired(NotAllowed):
    def __init__(self) -> None:
        super().__init__("Your password has expired, or was set for you.", "Choose a new one.")


class Passwords:
    def __init__(self, settings: FreeIpa, connect: Connect = Connection) -> None:
        self._servers = Servers(settings, connect=connect)
        self._threads = ThreadPoolExecutor(16, "freeipa-login")

    async def log_in(self, name: str, password: str, code: str = "") -> str:
        """Returns the account's one true name, however it was spelled."""
        _check_form(name, password, code)
        return await asyncio.wrap_future(self._threads.submit(self._log_in, name, password + code))

    async def change(self, name: str, old: str, new: str, code: str = "") -> None:
        _check_form(name, old, code)
        if not new or len(new) > MAX_LENGTH or "\0" in new:
            raise Refusal("That will not do as a password.", f"Choose one of 1 to {MAX_LENGTH} characters.")
        # The change itself is an LDAP bind with both joined, which would let a required code be left out.
        if code and not re.fullmatch(r"[0-9]{6}|[0-9]{8}", code):
            raise NotACode
        if not code:
            with suppress(PasswordExpired):
                await self.log_in(name, old)
        await asyncio.wrap_future(self._threads.submit(self._change, name, old, new, code))

    def _log_in(self, name: str, secret: str) -> str:
        with failures_as_unreachable():
            try:
                connection = self._servers.connect(lambda new: new.login(name, secret))
            except exceptions.PasswordExpired:
                raise PasswordExpired from None
            except exceptions.FreeIPAError:
                raise WrongLogin from None
            with closing(connection):
                try:
                    who = connection.call("whoami")
                except exceptions.Unauthorized:
                    # Kerberos has taken the password, but without an ID override LDAP knows nobody by that name.
                    if "@" in name:
                        raise TrustedAccount from None
                    raise
            if who["object"] == "idoverrideuser":
                raise TrustedAccount
            if who["object"] != "user":
                raise WrongLogin
            return str(who["arguments"][0])

    def _change(self, name: str, old: str, new: str, code: str) -> None:
        with failures_as_unreachable():
            try:
                self._servers.connect(lambda server: server.change_password(name, new, old, code)).close()
            except exceptions.PWChangePolicyError as error:
                why = html.unescape(error.policy_error).removeprefix("Constraint violation: ")
                raise AgainstPolicy(why.strip().rstrip("."), len(new)) from None
            except exceptions.FreeIPAError:
                raise WrongLogin from None


def _check_form(name: str, password: str, code: str) -> None:
    if code and password in ("", code):
        raise NotACode
    # FreeIPA hands these to kinit, which would read a name with a dash as an option and stop at a line break.
    fields = name + password + code
    is_unsafe = name.startswith("-") or len(fields) > MAX_LENGTH or set(fields) & set("\0\r\n")
    if not name or not password or is_unsafe:
        raise WrongLogin
