"""What an enrolled machine knows about FreeIPA without a password: its files, and NSS."""

import configparser
import contextlib
import grp
import os
import pwd
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

from gpudesk.core.errors import Refusal

ETC = Path("/etc")


def servers() -> list[str]:
    """The one that this machine enrolled with, then any others that SSSD is told of."""
    path = ETC / "ipa/default.conf"
    enrolment = _read(path)
    uri = enrolment.get("global", "xmlrpc_uri", fallback="")
    if not (first := enrolment.get("global", "server", fallback=urlsplit(uri).hostname)):
        raise Refusal(f"{path} names no FreeIPA server.", "Enrol this machine with `ipa-client-install`.")
    sssd, domain = _read(ETC / "sssd/sssd.conf"), enrolment.get("global", "domain", fallback="")
    listed = [sssd.get(f"domain/{domain}", key, fallback="") for key in ("ipa_server", "ipa_backup_server")]
    return list(
        dict.fromkeys([first, *(n for n in " ".join(listed).replace(",", " ").split() if n != "_srv_")])
    )


def _read(path: Path) -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read(path)
    except (configparser.Error, UnicodeError) as error:
        raise Refusal(f"Cannot read {path}: {type(error).__name__}.", "Mend that file.") from None
    return parser


class Directory:
    """The users and POSIX groups that NSS has, less those in this machine's own files."""

    def __init__(self) -> None:
        self._local_users, self._local_groups = (
            {line.partition(":")[0] for line in (ETC / name).read_text(errors="replace").splitlines()}
            for name in ("passwd", "group")
        )

    def is_local(self, user: str) -> bool:
        return user in self._local_users

    def groups_of(self, user: str) -> set[str] | None:
        """None for a user that FreeIPA does not have."""
        try:
            gids = os.getgrouplist(user, pwd.getpwnam(user).pw_gid)
        except KeyError:
            return None
        names = set()
        for gid in gids:
            with contextlib.suppress(KeyError):
                names.add(grp.getgrgid(gid).gr_name)
        return names - self._local_groups - {user}

    def members_of(self, group: str) -> set[str] | None:
        with contextlib.suppress(KeyError):
            return None if group in self._local_groups else set(grp.getgrnam(group).gr_mem)
        return None

    def homes_of(self, users: Iterable[str]) -> list[str]:
        return [pwd.getpwnam(user).pw_dir for user in users]

    def owners_of_homes(self) -> list[str]:
        return sorted(path.name for path in Path("/home").glob("*"))
