"""Makes a home at its owner's first start, hands a leaver's over, and tells the portal how full the homes are."""

import asyncio
import os
from pathlib import Path

from gpudesk.adapters import storage
from gpudesk.adapters.freeipa.accounts import Account
from gpudesk.adapters.storage.requests import GB, NewOwner
from gpudesk.core.errors import NotAllowed, Refusal, Unavailable
from gpudesk.core.forms import Form
from gpudesk.core.shared_folder import read_shared
from gpudesk.policy.records import NO_RECORDS
from gpudesk.runtime.hand_over import HandOver, record, still_owns, successor
from gpudesk.runtime.worker import Action, Actor, Worker, log
from gpudesk.runtime.worker_client import Answer

FULLEST = 0.95


class NewHomes:
    """Those who ask while the helper runs share its next run, as a whole class may start at once."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._lock = worker, asyncio.Lock()
        self._waiting: set[storage.Home] = set()
        self._problems: dict[storage.Home, str | None] = {}

    async def make(self, home: storage.Home) -> str | None:
        self._waiting.add(home)
        async with self._lock:
            if home in self._waiting:
                homes = list(self._waiting)
                self._problems |= zip(homes, await self._worker.storage.ensure(homes), strict=True)
                self._waiting -= set(homes)
            return self._problems[home]


async def make_home(worker: Worker, actor: Actor, form: Form) -> Answer:
    if not (group := worker.site.group_of(actor.groups)):
        raise NotAllowed("You are in no group that may start a notebook.", "Ask the administrator.")
    if not (account := (await worker.unix_accounts.known([actor.name])).get(actor.name)):
        raise Unavailable("This machine cannot look your account up.", "Tell the administrator.")
    # It works without the database too.
    records = worker.applied.records if worker.applied else NO_RECORDS
    home = storage.Home.of(account, records.rules_of(worker.site, actor.name, group).storage_gb)
    if problem := await worker.state(NewHomes).make(home):
        return Answer(503, problem)
    log.info("Made the home folder %s", account.pw_dir)
    return Answer(200, "")


async def home_usage(worker: Worker, actor: Actor, form: Form) -> Answer:
    return Answer(200, "", await worker.storage.usage())


async def hand_over(worker: Worker, actor: Actor, form: HandOver) -> str:
    new = await successor(worker, actor, form, form.name)
    account = (await worker.unix_accounts.known([form.name])).get(form.name)
    path = account.pw_dir if account else str(Path(worker.site.storage.homes, Path(form.name).name))
    try:
        uid = (await read_shared(os.lstat, path)).st_uid
    except OSError as error:
        raise Refusal(f"Cannot look at {path}: {error.strerror}.", "Reload the page.") from None
    if not await still_owns(worker, worker.people.last_known(form.name)[1], uid):
        raise Refusal(f"{path} belongs to {await worker.unix_accounts.name_of(uid)}.", "Nothing was changed.")
    await _require_room(worker, uid, new)
    if problem := (await worker.storage.ensure([NewOwner(form.name, "homes", path, uid, new.uid)]))[0]:
        raise Refusal("The home is not handed over.", problem)
    return await worker.db(record, actor, f"the home folder {path}", form.name, new)


async def _require_room(worker: Worker, old_uid: int, new: Account) -> None:
    """These quotas go by a file's owner, and someone who is over theirs cannot save."""
    if worker.site.storage.quotas not in ("zfs", "setquota"):
        return
    usage = await worker.storage.usage()
    (coming, _), (used, limit) = (usage.get(str(uid), (0, 0)) for uid in (old_uid, new.uid))
    if limit and str(old_uid) not in usage:
        raise Refusal(
            f"This home has no quota, so gpudesk cannot tell whether it fits into that of {new.name}.",
            "Choose someone without a quota, or check its size with du and hand it over with chown.",
        )
    if limit and used + coming > limit * FULLEST:
        uses = f"{used / GB:.1f} of {limit / GB:g} GB"
        raise Refusal(
            f"These {coming / GB:.1f} GB would fill the quota of {new.name}, who uses {uses}.",
            "Give them more storage on Exceptions first, or choose someone else.",
        )


ACTIONS = {
    "hand-over-home": Action(hand_over, ("home {name}",)),
    "make-home": Action(make_home, writes=False),
    "home-usage": Action(home_usage, asked_by="services", writes=False),
}
