"""Makes gpudesk's own accounts in FreeIPA, as one of its administrators. These calls block."""

from python_freeipa.exceptions import FreeIPAError

from gpudesk.adapters.freeipa.connection import Connection, Servers, failures_as_unreachable
from gpudesk.adapters.freeipa.password_policy import ensure_policy_reader
from gpudesk.adapters.freeipa.session import ALREADY_EXISTS, NOTHING_TO_CHANGE, command
from gpudesk.adapters.freeipa.worker_role import ensure_role
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.access import FreeIpa
from gpudesk.core.settings.site import BaseSite

# A person waits for these, and a server that has just started is slow.
WAIT_SECONDS = 120
FULL_NAME = {"givenname": "gpudesk", "sn": "Service"}
NEVER = {"__datetime__": "20991231000000Z"}


def log_in(settings: FreeIpa, name: str, password: str) -> Connection | None:
    """None if FreeIPA does not accept the password."""
    try:
        return Servers(settings, WAIT_SECONDS).connect(lambda connection: connection.login(name, password))
    except FreeIPAError:
        return None
    except OSError as error:
        raise Refusal(
            f"FreeIPA on {settings.server} cannot be reached ({str(error)[:200]}).",
            "Check [freeipa] in the site file.",
        ) from None


def as_admin(settings: FreeIpa, name: str, password: str) -> Connection:
    if connection := log_in(settings, name, password):
        return connection
    raise Refusal(f"FreeIPA did not let {name} in.", "Check the password, or name another with --admin.")


def ensure_account(admin: Connection, name: str, password: str) -> None:
    """An account that exists keeps its password: another hub may be using it."""
    entry = {**FULL_NAME, "loginshell": "/usr/sbin/nologin"}
    calls = [
        command("user_add", name, userpassword=password, **entry),
        # Set by an administrator, a password would have to be changed at the first login.
        command("user_mod", name, krbpasswordexpiration=NEVER),
    ]
    with failures_as_unreachable():
        replies = admin.call("batch", *calls)["results"]
    errors = [reply for reply in replies if reply.get("error")]
    if any(reply["error_code"] not in (ALREADY_EXISTS, NOTHING_TO_CHANGE) for reply in errors):
        first = errors[0]["error"]
        raise Refusal(
            f"FreeIPA did not make the account {name}: {first.rstrip('.')}.",
            "Use a member of FreeIPA's group admins, or choose another name under [freeipa] in the site file.",
        )


def ensure_worker_role(admin: Connection, site: BaseSite) -> list[str]:
    """And the role of the account that only reads. Returns what it changed."""
    courses = site.courses
    students_group = courses.students_group if courses else None
    changes = ensure_role(
        admin, site.freeipa.worker_account, students_group, bool(courses and courses.new_accounts)
    )
    return changes + ensure_policy_reader(admin, site.freeipa.account)
