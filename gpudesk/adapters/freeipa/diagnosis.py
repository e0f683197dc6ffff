"""Asks one FreeIPA server, and says which step fails. For `gpudesk doctor`. These calls block."""

import http.client
import socket
import ssl
import time
from contextlib import closing
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from python_freeipa import exceptions

from gpudesk.adapters.freeipa.accounts import memberships, read_time, values
from gpudesk.adapters.freeipa.connection import (
    ANSWER_SECONDS,
    CONNECT_SECONDS,
    Connection,
    failures_as_unreachable,
)
from gpudesk.adapters.freeipa.worker_role import PERMISSION_PREFIX, STOCK_FOR_NEW_ACCOUNTS, permissions
from gpudesk.core.deployment import read_secret
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.access import FreeIpa

# OpenSSL's reasons for refusing a certificate.
NOT_YET_VALID, EXPIRED, WRONG_NAME = 9, 10, 62


class Greeting(NamedTuple):
    certificate_ends: float
    seconds_ahead: float
    """Of its clock against this machine's, to within a second."""


class Rights(NamedTuple):
    groups: frozenset[str]
    roles: frozenset[str]
    permissions: frozenset[str]
    password_ends: float | None


def without_replicas(settings: FreeIpa, server: str) -> FreeIpa:
    return settings.model_copy(update={"server": server, "replicas": []})


def greet(settings: FreeIpa) -> Greeting:
    server, ca_file = settings.server, settings.ca_file
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise Refusal(
            f"Cannot read a certificate from {ca_file}: {error.strerror}.",
            "Enrol this machine with `ipa-client-install`, or correct freeipa.ca_file.",
        ) from None
    try:
        with closing(http.client.HTTPSConnection(server, timeout=CONNECT_SECONDS, context=context)) as https:
            https.connect()
            https.sock.settimeout(ANSWER_SECONDS)
            ends = ssl.cert_time_to_seconds(str((https.sock.getpeercert() or {})["notAfter"]))
            # The first answer may wait for a process of FreeIPA's to start, which is no skew.
            for _ in range(2):
                https.request("GET", "/ipa/session/json")
                answer, now = https.getresponse(), time.time()
                answer.read()
    except ssl.SSLCertVerificationError as error:
        mends = {
            NOT_YET_VALID: "Set this machine's clock.",
            EXPIRED: f"Renew it on {server}: `getcert list` there shows what is stuck.",
            WRONG_NAME: "Use the server's full name, as its certificate has it, in [freeipa].",
        }
        raise Refusal(
            f"The certificate of {server} is refused: {error.verify_message.rstrip('.')}.",
            mends.get(error.verify_code, f"Copy /etc/ipa/ca.crt from {server} to {ca_file}."),
        ) from None
    except socket.gaierror as error:
        raise Refusal(
            f"The name {server} does not resolve: {error.strerror}.",
            "Correct it in [freeipa], or mend this machine's DNS.",
        ) from None
    except (OSError, http.client.HTTPException) as error:
        raise Refusal(
            f"{server} does not answer on port 443: {getattr(error, 'strerror', None) or error}.",
            "Run `ipactl status` and `ipactl start` there, and let this machine through its firewall.",
        ) from None
    if answer.status != http.HTTPStatus.UNAUTHORIZED:
        raise Refusal(
            f"{server} answers {answer.status} {answer.reason} where FreeIPA would ask for a login.",
            "Check that [freeipa] names a FreeIPA server, and run `ipactl status` there.",
        )
    return Greeting(ends, parsedate_to_datetime(answer.headers["Date"]).timestamp() + 0.5 - now)


def rights_of(settings: FreeIpa, account: str, password_file: str) -> Rights:
    """Logs in once, so that a wrong password does not lock the account."""
    password = read_secret(password_file)
    with failures_as_unreachable(), closing(Connection(settings)) as connection:
        try:
            connection.login(account, password)
        except exceptions.PasswordExpired:
            raise Refusal(
                f"The password of {account} has expired.", how_to_extend_password(account)
            ) from None
        except exceptions.KrbPrincipalExpired:
            raise Refusal(
                f"The account {account} has expired.",
                f"Run `ipa user-mod {account} --principal-expiration=`.",
            ) from None
        except exceptions.Unauthorized:
            raise Refusal(
                f"{settings.server} does not let {account} in.",
                f"Put its password into {password_file}. `ipa user-status {account}` shows whether it is "
                "missing, disabled or locked, and `ipactl status` whether the server's KDC runs.",
            ) from None
        entry = connection.call("user_show", account, all=True, raw=True)["result"]
    ends = values(entry, "krbpasswordexpiration")
    return Rights(
        memberships(entry, "cn=groups,cn=accounts"),
        memberships(entry, "cn=roles,cn=accounts"),
        memberships(entry, "cn=permissions,cn=pbac"),
        read_time(ends[0]).timestamp() if ends else None,
    )


def how_to_extend_password(account: str) -> str:
    return f"Run `ipa user-mod {account} --password-expiration=20991231000000Z`."


def missing_permissions(rights: Rights, students_group: str | None, new_accounts: bool) -> list[str]:
    """Of the permissions that `gpudesk policy worker-role` gives. Only an administrator may read their content."""
    wanted = [PERMISSION_PREFIX + each.name for each in permissions("", students_group, new_accounts)]
    wanted += STOCK_FOR_NEW_ACCOUNTS if new_accounts else ()
    return [name for name in wanted if name.lower() not in rights.permissions]
