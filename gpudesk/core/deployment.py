"""The accounts of gpudesk's services, and the private files that each holds."""

import grp
import os
import pwd
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.settings.site import BaseSite

SERVICES = ("hub", "proxy", "portal", "worker")
DATABASE_GROUP = "gpudesk-database"
DATABASE_USERS = ("hub", "portal", "worker")
WAITING_SERVER = "waiting"
PORTAL_SERVICE = "gpudesk"
CLOUD_STOP = "/etc/gpudesk/cloud-stop"
MAX_SECRET_BYTES = 65536
HEARTBEAT_SECONDS = 10


def account_of(service: str) -> str:
    return f"gpudesk-{service}"


def folder_of(site: BaseSite, service: str) -> Path:
    return Path(site.hub.state_folder, service)


def database_file(site: BaseSite) -> Path:
    return folder_of(site, "worker") / "gpudesk.sqlite"


def kept_files(site: BaseSite) -> Path:
    """Those that the database names by their checksums."""
    return folder_of(site, "worker") / "files"


def hub_database_file(site: BaseSite) -> Path:
    return folder_of(site, "hub") / "jupyterhub.sqlite"


def socket_folder(site: BaseSite) -> Path:
    """The worker's own, which every user may enter."""
    return Path(site.hub.state_folder, "socket")


def heartbeat_file(site: BaseSite) -> Path:
    return folder_of(site, "worker") / "heartbeat"


def portal_url(site: BaseSite) -> str:
    return f"https://{site.hub.host}:{site.hub.portal_port}"


def hub_url(site: BaseSite) -> str:
    return f"https://{site.hub.host}:{site.hub.api_port}"


def read_secret(path: Path | str) -> str:
    """The text of a file that only its owner can open."""
    return _read(Path(path), "Put the secret there, with mode 600, owned by the account that uses it.")


def service_secret(site: BaseSite, service: str, name: str) -> str:
    """A secret that `gpudesk hub prepare` has made."""
    next_step = f"Run `gpudesk hub prepare` as root, and run the {service} as {account_of(service)}."
    return _read(folder_of(site, service) / name, next_step)


def _read(path: Path, next_step: str) -> str:
    try:
        with path.open("rb") as file:
            mode = stat.S_IMODE(os.fstat(file.fileno()).st_mode)
            content = file.read(MAX_SECRET_BYTES + 1)
        secret = content.decode("utf-8-sig").strip()
    except OSError as error:
        raise Unavailable(f"Cannot read {path}: {error.strerror}.", next_step) from None
    except UnicodeDecodeError:
        raise Unavailable(f"{path} is not text in UTF-8.", next_step) from None
    if mode & 0o077:
        raise Unavailable(
            f"{path} holds a secret, but its mode {mode:03o} lets others at it.",
            f"Run `chmod 600 {path}`, and change the secret if anyone may have read it.",
        )
    if not secret or len(content) > MAX_SECRET_BYTES:
        raise Unavailable(f"{path} is {'larger than 64 KB' if secret else 'empty'}.", next_step)
    return secret


def system_account(service: str) -> pwd.struct_passwd:
    name = account_of(service)
    try:
        return pwd.getpwnam(name)
    except KeyError:
        raise Refusal(f"There is no account {name}.", f"Make it with `useradd --system {name}`.") from None


def command_lines_of(service: str) -> Iterator[bytes]:
    """Of the processes under its account, whichever way they were started. Empty for one that has exited."""
    uid = system_account(service).pw_uid
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            if process.stat().st_uid == uid:
                yield (process / "cmdline").read_bytes()


class ServiceProcess(NamedTuple):
    started_at: float
    command: list[str]
    environment: dict[str, str]


def process_of(service: str) -> ServiceProcess | None:
    """The oldest under its account that was given a site file. Needs root."""
    import psutil

    try:
        found, uid = [], system_account(service).pw_uid
    except Refusal:
        return None
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.uids().real == uid and "GPUDESK_SITE" in (environment := process.environ()):
                # psutil counts from a boot time in whole seconds.
                booted_at = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
                started_at = process.create_time() - psutil.boot_time() + booted_at
                found.append(ServiceProcess(started_at, process.cmdline(), environment))
    return min(found, key=lambda process: process.started_at, default=None)


def database_group() -> int:
    try:
        return grp.getgrnam(DATABASE_GROUP).gr_gid
    except KeyError:
        users = ",".join(map(account_of, DATABASE_USERS))
        next_step = f"Make it with `groupadd --system --users {users} {DATABASE_GROUP}`."
        raise Refusal(f"There is no group {DATABASE_GROUP}.", next_step) from None


def require_root() -> None:
    if os.geteuid():
        raise Refusal(
            "This handles the files of the services' accounts, which needs root.", "Run it with sudo."
        )


@contextmanager
def acting_as(service: str) -> Iterator[None]:
    """Root never follows a link that a service has left in its own folder."""
    account = system_account(service)
    mask = os.umask(0o077)
    os.setegid(account.pw_gid)
    os.seteuid(account.pw_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.umask(mask)
