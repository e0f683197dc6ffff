"""All of this hub's notebooks, kept in step with Slurm and FreeIPA."""

import asyncio
import contextlib
import logging
import pwd
import time
from collections.abc import Awaitable, Callable, Collection, Coroutine
from functools import cache
from typing import Any, NamedTuple

from gpudesk.adapters.freeipa import health
from gpudesk.adapters.freeipa.connection import Unreachable
from gpudesk.adapters.freeipa.people import People, Person
from gpudesk.adapters.freeipa.worker_role import GROUP_PREFIXES
from gpudesk.adapters.slurm import notebook_jobs
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.launcher_client import LauncherClient
from gpudesk.adapters.slurm.limits import Limits
from gpudesk.adapters.slurm.site_accounts import watcher_for
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.adapters.storage.images import Image, installed
from gpudesk.app.site import Site, load_site
from gpudesk.core import database, names
from gpudesk.core.data_sets import DataSet
from gpudesk.core.database import acceptances, events
from gpudesk.core.errors import NotAllowed, Refusal, Unavailable
from gpudesk.core.shared_folder import read_shared
from gpudesk.features.cloud import store as cloud
from gpudesk.features.pool import store as pool
from gpudesk.features.pool.settings import PoolSite
from gpudesk.policy.offers import Offer, may_log_in, offers_for
from gpudesk.policy.records import NO_RECORDS
from gpudesk.runtime.adapters import Adapters
from gpudesk.runtime.published import published
from gpudesk.runtime.records import read_records
from gpudesk_spawner import endings
from gpudesk_spawner.life import Starting
from gpudesk_spawner.notebook import Cluster, Launch, Notebook

# How old the snapshot may get: while a job starts, while there are notebooks, and while there are none.
STARTING_SECONDS = 1
BUSY_SECONDS = 4
IDLE_SECONDS = 15
LIMITS_SECONDS = 60
ORPHAN_GRACE_SECONDS = 30
FORGET_SECONDS = 3600
RECHECK_PEOPLE_SECONDS = 60


class Shelf(NamedTuple):
    """What shared storage holds for jobs."""

    images: dict[str, Image]
    data_sets: tuple[DataSet, ...]


def _read_shelf(site: Site) -> Shelf:
    return Shelf(installed(site), published(site).data_sets)


class Desk:
    def __init__(self, site: Site, adapters: Adapters) -> None:
        self.site, self.adapters = site, adapters
        self.log = logging.getLogger("JupyterHub")
        self.people = People(site.freeipa, adapters.freeipa, adapters.clock)
        self.watcher = watcher_for(site, adapters.slurm, self.log, adapters.clock)
        self.cluster = Cluster(self.watcher, LauncherClient(adapters.slurm), self.log, site.storage.shared)
        self.engine = database.connect(site, adapters.clock)
        self.records = NO_RECORDS
        self.cloud_reasons: dict[str, str] = {}
        self.notebooks: set[Notebook] = set()
        self.notebooks_changed = asyncio.Event()
        self._shelf = Shelf({}, ())
        self._round = asyncio.Event()
        self._round_at = 0.0
        self._checks: dict[Notebook, asyncio.Task[Any]] = {}
        self._orphans_since: dict[str, float] = {}
        self._cancelling: dict[int, asyncio.Task[Any]] = {}
        self._given_up_since: dict[Tag, float] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    def open(self) -> None:
        """Call once every saved notebook is in `notebooks`, or their jobs would count as orphans."""
        self.repeat(self._follow_slurm, 0.25)
        self.repeat(self.read_records, IDLE_SECONDS)
        self.repeat(self._cancel_orphans, BUSY_SECONDS)
        self.repeat(self._recheck_people, RECHECK_PEOPLE_SECONDS)
        self.repeat(self._check_freeipa, health.SECONDS)
        self.repeat(self._save_notebook_jobs, 0)
        if self.site.cloud_partitions():
            self.repeat(self._read_cloud_reasons, BUSY_SECONDS)

    async def _check_freeipa(self) -> None:
        await health.check(self.site, "hub", self.people)

    async def _save_notebook_jobs(self) -> None:
        """At once after each change, and now and then in case the database has been away or been replaced."""
        self.notebooks_changed.clear()
        job_ids = {n.launch.tag.launch: n.job_id for n in self.notebooks if not n.has_ended}
        try:
            with contextlib.suppress(Unavailable):
                await database.transact(self.engine, notebook_jobs.save, job_ids)
        finally:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.notebooks_changed.wait(), BUSY_SECONDS)

    async def nodes_lent(self) -> set[str]:
        """Those that the GPU pool keeps out of service."""
        if PoolSite.of(self.site).pool:
            with contextlib.suppress(Unavailable):
                return (await database.transact(self.engine, pool.read)).nodes_out
        return set()

    async def _read_cloud_reasons(self) -> None:
        with contextlib.suppress(Unavailable):
            self.cloud_reasons = await database.transact(self.engine, cloud.reasons)

    async def read_records(self) -> None:
        """Notebooks start without the database too, from what it last said."""
        with contextlib.suppress(Unavailable):
            self.records = await database.transact(self.engine, read_records, self.site)

    async def shelf(self) -> Shelf:
        """As last seen, if the file server is slow."""
        with contextlib.suppress(Unavailable):
            self._shelf = await read_shared(_read_shelf, self.site, seconds=2)
        return self._shelf

    async def admit(self, user: str) -> tuple[Person, Limits | None]:
        """Before any job is submitted for someone."""
        person, limits, _ = await asyncio.gather(
            self.people.get(user), self.watcher.limits.recent(LIMITS_SECONDS, patience=1), self.read_records()
        )
        if person is None or not person.is_active:
            raise NotAllowed("This account is not active.", "Ask the administrator.")
        if await self.rules_to_accept(person.name):
            raise NotAllowed("The cluster's rules have not been accepted.", "Accept them at /hub/rules.")
        return person, limits

    def offers_for(self, person: Person | None) -> dict[str, Offer]:
        limits = self.watcher.limits.value
        return offers_for(self.site, person.groups, self.records, person.name, limits) if person else {}

    async def rules_to_accept(self, user: str) -> str:
        """Empty if there are none, and otherwise "new" or "changed"."""
        if not self.site.rules.must_accept:
            return ""
        accepted = await database.transact(self.engine, acceptances.accepted_by, user)
        return (
            ""
            if acceptances.digest_of(self.site.rules.text) in accepted
            else "changed"
            if accepted
            else "new"
        )

    async def unread_messages(self, user: str) -> list[events.Message]:
        with contextlib.suppress(Unavailable):
            return [
                message
                for message in await database.transact(self.engine, events.inbox, user)
                if not message.is_read
            ]
        return []

    def in_background(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def next_round(self) -> None:
        """Wait until Slurm has been asked again, whether or not it answered."""
        await self._round.wait()

    def repeat(self, step: Callable[[], Awaitable[None]], pause: float) -> None:
        async def for_ever() -> None:
            while True:
                try:
                    await step()
                except Exception:
                    self.log.exception("%s failed, and will be tried again", step.__name__)
                await asyncio.sleep(pause)

        self.in_background(for_ever())

    async def _follow_slurm(self) -> None:
        snapshot = self.watcher.snapshot
        starting = any(isinstance(notebook.life, Starting) for notebook in self.notebooks)
        period = STARTING_SECONDS if starting else BUSY_SECONDS if self.notebooks else IDLE_SECONDS
        if time.time() - self._round_at < period:
            return
        self._round_at = time.time()
        # Patience keeps the rounds going while squeue hangs, so that pages can say how old their data is.
        await snapshot.recent(STARTING_SECONDS / 4, patience=BUSY_SECONDS)
        self.notebooks = {notebook for notebook in self.notebooks if not notebook.has_ended}
        if not snapshot.problem:
            # A check that has to ask the job's owner must not hold the others up.
            self._checks = {notebook: task for notebook, task in self._checks.items() if not task.done()}
            for notebook in self.notebooks - self._checks.keys():
                self._checks[notebook] = self.in_background(notebook.check())
            await asyncio.sleep(0)
        self._round.set()
        self._round = asyncio.Event()

    async def _cancel_orphans(self) -> None:
        snapshot = self.watcher.snapshot.value
        if snapshot is None or self.watcher.snapshot.problem:
            return
        now, given_up = snapshot.asked_at, self.cluster.given_up
        orphans = orphans_among(snapshot.jobs.values(), self.site.id, self.notebooks)
        self._orphans_since = {job.id: self._orphans_since.get(job.id, now) for job in orphans}
        self._given_up_since = {tag: self._given_up_since.get(tag, now) for tag in given_up}
        given_up -= {tag for tag, since in self._given_up_since.items() if now - since > FORGET_SECONDS}
        # One at a time for each owner, whose slow launcher or many orphans must not hold the others' up.
        self._cancelling = {uid: task for uid, task in self._cancelling.items() if not task.done()}
        for job in orphans:
            grace = 0 if job.tag in given_up else ORPHAN_GRACE_SECONDS
            if now - self._orphans_since[job.id] > grace and job.uid not in self._cancelling:
                self._orphans_since[job.id] = time.time()
                self._cancelling[job.uid] = self.in_background(self._cancel_orphan(job))

    async def _cancel_orphan(self, job: Job) -> None:
        try:
            owner = (await asyncio.to_thread(pwd.getpwuid, job.uid)).pw_name
            self.log.warning("Cancelling job %s of %s: no server owns it", job.id, owner)
            await self.cluster.as_user.cancel(owner, job.id)
        except (KeyError, Refusal) as problem:
            self.log.warning("Cannot cancel job %s, which no server owns: %s", job.id, problem)

    async def _recheck_people(self) -> None:
        notebooks = list(self.notebooks)
        try:
            people = await self.people.get_many(
                {n.launch.user for n in notebooks}, RECHECK_PEOPLE_SECONDS / 2
            )
        except Unreachable as failure:
            self.log.warning("Notebooks go on unchecked, as FreeIPA cannot be reached: %s", failure.detail)
            return
        for notebook in notebooks:
            if not may_keep(self.site, people[notebook.launch.user], notebook.launch):
                self.in_background(notebook.end(endings.access_lost()))


def may_keep(site: Site, person: Person | None, launch: Launch) -> bool:
    """What counts is the person: a change to the site file's profiles is no reason to end their work."""
    if person is None or not person.is_active or not may_log_in(site, person.groups):
        return False
    group = names.group_behind(launch.resources.account) if launch.resources else ""
    return group in person.groups or not (group in site.groups or group.startswith(GROUP_PREFIXES))


def orphans_among(jobs: Collection[Job], hub: str, notebooks: Collection[Notebook]) -> list[Job]:
    """This hub's notebook jobs that no server owns."""
    owned = {notebook.job_id for notebook in notebooks}
    awaited = {n.launch.tag for n in notebooks if not n.job_id and not n.has_ended}
    return [
        job
        for job in jobs
        if job.tag
        and (job.tag.hub, job.tag.kind) == (hub, "notebook")
        and not (job.has_ended or job.state == "COMPLETING" or job.id in owned or job.tag in awaited)
    ]


@cache
def the_desk() -> Desk:
    return Desk(load_site(), Adapters())
