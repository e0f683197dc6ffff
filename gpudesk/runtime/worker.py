"""What the worker gives to the features' actions and duties."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Concatenate, Literal, NamedTuple, ParamSpec, TypeVar
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from gpudesk.adapters.freeipa.accounts import Account
from gpudesk.adapters.freeipa.people import People
from gpudesk.adapters.freeipa.provisioning import Provisioning
from gpudesk.adapters.slurm.notebook_jobs import CheckedReader
from gpudesk.adapters.slurm.reader import reader_for
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.adapters.slurm.watcher import Watcher
from gpudesk.core import database
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.feature_state import KeepsFeatureState
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.records import Records
from gpudesk.runtime import accounts_sync
from gpudesk.runtime.adapters import Adapters
from gpudesk.runtime.drift import Drift
from gpudesk.runtime.records import read_records
from gpudesk.runtime.worker_client import Answer

P = ParamSpec("P")
T = TypeVar("T")
log = logging.getLogger("gpudesk")


class Actor(NamedTuple):
    """Who asks, as FreeIPA knows them now."""

    name: str
    groups: frozenset[str]
    is_admin: bool
    asked_at: float = 0
    """When the request came, which may be well before its turn."""

    def require_admin(self) -> None:
        if not self.is_admin:
            raise NotAllowed("Only an admin may do this.", "Ask the administrator.")


@dataclass(frozen=True)
class Action:
    """Something that the worker can be asked for."""

    run: Callable[["Worker", Actor, Any], Awaitable[str | Answer]]
    """It checks whether the actor may. The type of its parameter `form` says which fields it takes."""
    locks: tuple[str, ...] = ()
    """Held while it runs, and taken in this order. "course {name}" is filled in from the form."""
    asked_by: Literal["pages", "commands", "services"] = "pages"
    """Pages ask in a user's name. Users' own commands may ask too, or else a service asks for itself."""
    needs_groups: bool = True
    """If not, FreeIPA is not asked about the actor, who then has no groups."""
    writes: bool = True
    """If so, it does not begin while the database is locked."""


class Worker(KeepsFeatureState):
    def __init__(self, site: BaseSite, adapters: Adapters) -> None:
        super().__init__()
        self.site, self.clock = site, adapters.clock
        self.slurm, self.storage, self.unix_accounts = adapters.slurm, adapters.storage, adapters.accounts
        self.engine = database.connect(site, self.clock)
        own = {"account": site.freeipa.worker_account, "password_file": site.freeipa.worker_password_file}
        self.people = People(site.freeipa.model_copy(update=own), adapters.freeipa, self.clock)
        self.provisioning = Provisioning(site.freeipa, adapters.freeipa, self.clock)
        self.reader = reader_for(self.slurm, site.slurm.reader)
        self.watcher = Watcher(self.slurm, CheckedReader(self.reader, self.engine), log, self.clock)
        self.applied: accounts_sync.Facts | None = None
        """What Slurm's accounts were last brought to."""
        self.failed_steps = ""
        """What sacctmgr refused then."""
        self.drift = Drift()
        self.gpu_minutes: Mapping[tuple[str, str], int] | None = None
        """As last counted below a parent account."""
        self._locks = WeakValueDictionary[str, asyncio.Lock]()

    def lock(self, name: str) -> asyncio.Lock:
        """For one thing, such as a course: held from reading its record until that is changed."""
        return self._locks.setdefault(name, asyncio.Lock())

    async def records(self) -> Records:
        return await self.db(read_records, self.site)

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
