"""What the worker's parts share."""

import asyncio
import logging
import pwd
from collections.abc import Awaitable, Callable
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from sqlalchemy import Connection

from gpudesk import database
from gpudesk.directory.client import Unreachable
from gpudesk.directory.people import People
from gpudesk.directory.provisioning import Account, Provisioning
from gpudesk.errors import Refusal
from gpudesk.notebook_jobs import CheckedReader
from gpudesk.policy import sync
from gpudesk.site import Site
from gpudesk.slurm.reader import reader_for
from gpudesk.slurm.snapshot import Snapshot
from gpudesk.slurm.watcher import Watcher

P = ParamSpec("P")
T = TypeVar("T")
log = logging.getLogger("gpudesk")


class Actor(NamedTuple):
    """Who asks, as FreeIPA knows them now."""

    name: str
    groups: frozenset[str]
    is_admin: bool


class Worker:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.engine = database.connect(site)
        own = {"account": site.freeipa.worker_account, "password_file": site.freeipa.worker_password_file}
        self.people = People(site.freeipa.model_copy(update=own))
        self.provisioning = Provisioning(site.freeipa)
        self.watcher = Watcher(CheckedReader(reader_for(site.slurm.reader), self.engine), log)
        self.changing = asyncio.Lock()
        """Held from reading a record until it is changed."""
        self.syncing = asyncio.Lock()
        self.extending = asyncio.Lock()
        """Two extensions that each leave room for a waiting job may not do so together."""
        self.applied: sync.Facts | None = None
        self.failed_steps = ""
        """What sacctmgr refused in the last round."""

    async def db(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await database.transact(self.engine, work, *args, **kwargs)

    async def accounts_of(self, spellings: list[str]) -> list[Account]:
        """From logins and e-mail addresses."""
        by_mail = await self.provisioning.accounts_by_email([word for word in spellings if "@" in word])
        by_login = await self.provisioning.accounts([word for word in spellings if "@" not in word])
        found = by_login | {
            address: accounts[0] for address, accounts in by_mail.items() if len(accounts) == 1
        }
        if unknown := [word for word in spellings if word not in found]:
            cause = f"There is no account, or more than one, for: {', '.join(unknown)}."
            raise Refusal(cause, "Check the spelling, or give the login.")
        return sorted(set(found.values()), key=lambda account: account.name)

    async def snapshot(self, max_age: float = 0) -> Snapshot:
        snapshot = await self.watcher.snapshot.recent(max_age)
        if self.watcher.snapshot.problem or not snapshot:
            raise self.watcher.snapshot.problem or AssertionError
        return snapshot


async def owner_of(uid: int) -> str:
    """The number, if this machine does not know the account."""
    try:
        return (await asyncio.to_thread(pwd.getpwuid, uid)).pw_name
    except KeyError:
        return str(uid)


async def repeat(step: Callable[[], Awaitable[object]], seconds: float, what: str) -> None:
    """A problem is logged when it first appears, and the step is tried again."""
    last_problem = ""
    while True:
        try:
            await step()
            last_problem = ""
        except Refusal as refusal:
            if refusal.cause != last_problem:
                detail = refusal.detail if isinstance(refusal, Unreachable) else refusal.next_step
                log.warning("Cannot %s for now. %s %s", what, refusal.cause, detail)
            last_problem = refusal.cause
        except Exception:
            log.exception("Failed to %s", what)
        await asyncio.sleep(seconds)
