"""The accounts and groups that this machine knows. SSSD may hang, so the services ask off the event loop."""

import asyncio
import contextlib
import grp
import os
import pwd
from collections.abc import Iterable
from pathlib import Path


class UnixAccounts:
    """The three plain look-ups block, and raise KeyError."""

    def by_name(self, name: str) -> pwd.struct_passwd:
        return pwd.getpwnam(name)

    def by_uid(self, uid: int) -> pwd.struct_passwd:
        return pwd.getpwuid(uid)

    def gid_of(self, group: str) -> int:
        return grp.getgrnam(group).gr_gid

    async def known(self, names: Iterable[str]) -> dict[str, pwd.struct_passwd]:
        def look_up() -> dict[str, pwd.struct_passwd]:
            found = {}
            for name in names:
                with contextlib.suppress(KeyError):
                    found[name] = self.by_name(name)
            return found

        return await asyncio.to_thread(look_up)

    async def local(self, names: Iterable[str]) -> set[str]:
        """Those among them that /etc/passwd has. SSSD would ask FreeIPA about each of the others."""
        lines = (await asyncio.to_thread(Path("/etc/passwd").read_text, errors="replace")).splitlines()
        return {line.partition(":")[0] for line in lines}.intersection(names)

    async def names_of(self, uids: Iterable[int]) -> dict[int, str]:
        """The number, if this machine does not know the account."""

        def look_up() -> dict[int, str]:
            names = {uid: str(uid) for uid in uids}
            for uid in names:
                with contextlib.suppress(KeyError):
                    names[uid] = self.by_uid(uid).pw_name
            return names

        return await asyncio.to_thread(look_up)

    async def name_of(self, uid: int) -> str:
        return (await self.names_of([uid]))[uid]


def me_and_my_groups() -> tuple[pwd.struct_passwd, set[str]]:
    me = pwd.getpwuid(os.getuid())
    # FreeIPA's group of everyone is not POSIX, so NSS does not list it.
    return me, {"ipausers"} | {_group_name(gid) for gid in os.getgrouplist(me.pw_name, me.pw_gid)}


def _group_name(gid: int) -> str:
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return ""
