"""Makes a home at its owner's first start, and tells the portal how full the homes are."""

import asyncio

from gpudesk.adapters import storage
from gpudesk.core.errors import NotAllowed, Unavailable
from gpudesk.core.forms import Form
from gpudesk.runtime.worker import Action, Actor, Worker, log
from gpudesk.runtime.worker_client import Answer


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
    home = storage.Home.of(account, worker.site.groups[group].storage_gb)
    if problem := await worker.state(NewHomes).make(home):
        return Answer(503, problem)
    log.info("Made the home folder %s", account.pw_dir)
    return Answer(200, "")


async def home_usage(worker: Worker, actor: Actor, form: Form) -> Answer:
    return Answer(200, "", await worker.storage.usage())


ACTIONS = {
    "make-home": Action(make_home, writes=False),
    "home-usage": Action(home_usage, asked_by="services", writes=False),
}
