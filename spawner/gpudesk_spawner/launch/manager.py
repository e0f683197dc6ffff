"""The one object that a hub's authenticator, spawners and pages share."""

import asyncio
import contextlib
import logging
from ssl import SSLContext
from typing import NamedTuple, Self

from gpudesk.adapters.freeipa import health
from gpudesk.adapters.freeipa.people import People, Person
from gpudesk.adapters.slurm import notebook_jobs
from gpudesk.adapters.slurm.launcher_client import LauncherClient
from gpudesk.adapters.slurm.limits import Limits
from gpudesk.adapters.slurm.watcher import watcher_for
from gpudesk.adapters.storage.images import Image, installed
from gpudesk.app.site import Site
from gpudesk.core import database
from gpudesk.core.data_sets import DataSet
from gpudesk.core.database import acceptances, events
from gpudesk.core.errors import NotAllowed, Unavailable
from gpudesk.core.periodic import Duty
from gpudesk.core.shared_folder import read_shared
from gpudesk.policy.offers import Offer, offers_for
from gpudesk.policy.records import NO_RECORDS, Course
from gpudesk.runtime.adapters import Adapters
from gpudesk.runtime.published import published
from gpudesk.runtime.records import read_records
from gpudesk_spawner.launch.metrics import NotebookMetrics
from gpudesk_spawner.launch.notebook import Notebook
from gpudesk_spawner.launch.start_log import StartLog
from gpudesk_spawner.launch.tasks import BackgroundTasks, Broadcast

RECORDS_SECONDS = 15
SAVE_JOBS_SECONDS = 4
# How old an answer may be when a page or a start uses it.
GROUPS_SECONDS = 5
SNAPSHOT_SECONDS = 5
LIMITS_SECONDS = 60


class StorageCatalogue(NamedTuple):
    """What shared storage holds for jobs."""

    images: dict[str, Image]
    data_sets: tuple[DataSet, ...]
    is_stale: bool = False


def _read_catalogue(site: Site) -> StorageCatalogue:
    return StorageCatalogue(installed(site), published(site).data_sets)


class NeverCopied:
    """traitlets would give each spawner a deep copy of what the configuration holds."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


class NotebookManager(NeverCopied):
    """A hub's notebooks that have not ended, and what it knows of people, Slurm, storage and the database."""

    def __init__(self, site: Site, adapters: Adapters) -> None:
        self.site, self.adapters, self.clock = site, adapters, adapters.clock
        self.log = logging.getLogger("JupyterHub")
        self.people = People(site.freeipa, adapters.freeipa, self.clock)
        self.watcher = watcher_for(site, adapters.slurm, self.log, self.clock)
        self.launcher = LauncherClient(adapters.slurm)
        self.engine = database.connect(site, self.clock)
        self.records = NO_RECORDS
        self.notebooks: set[Notebook] = set()
        self.metrics = NotebookMetrics(self.notebooks, self.watcher)
        self.start_log = StartLog(site, self.engine, self.clock)
        self.further_duties: list[Duty] = []
        self.hub_tls: SSLContext | None = None
        self.polled = Broadcast()
        """Sent when a back end has been asked again, whether or not it answered."""
        self.tasks = BackgroundTasks()
        self.on_close = contextlib.AsyncExitStack()
        self.last_catalogue = StorageCatalogue({}, (), is_stale=True)
        self._reading, self._readings = asyncio.Lock(), 0
        self._change_events: list[asyncio.Event] = []

    def duties(self) -> list[Duty]:
        return [
            Duty("read the database", self.read_records, RECORDS_SECONDS),
            Duty("check FreeIPA", lambda: health.check(self.site, "hub", self.people), health.SECONDS),
            # Also without a change, in case the database has been away or been replaced.
            Duty("save the notebooks' jobs", self._save_jobs, SAVE_JOBS_SECONDS, self.new_change_event()),
            *self.start_log.duties(),
            *self.further_duties,
        ]

    async def close(self) -> None:
        """Ends the manager's tasks and listeners. The notebooks go on, for the next hub to restore."""
        await self.tasks.cancel_all()
        with contextlib.suppress(Unavailable):
            await self.start_log.save()
        await self.on_close.aclose()
        self.engine.dispose()

    def track(self, notebook: Notebook) -> None:
        """Call for a new or restored notebook, and after each of its changes."""
        if notebook.has_ended:
            self.notebooks.discard(notebook)
        else:
            self.notebooks.add(notebook)
        for event in self._change_events:
            event.set()

    def new_change_event(self) -> asyncio.Event:
        """For a duty that a notebook's change is to wake."""
        self._change_events.append(asyncio.Event())
        return self._change_events[-1]

    async def _save_jobs(self) -> None:
        job_ids = {notebook.launch.tag.launch: notebook.job_id for notebook in self.notebooks}
        on_demand = {
            launch.tag.launch: str(launch.profile)
            for launch in (notebook.launch for notebook in self.notebooks)
            if launch.is_editor(self.site) or launch.is_gpu_job(self.site)
        }
        with contextlib.suppress(Unavailable):
            await database.transact(self.engine, notebook_jobs.save, job_ids, on_demand)
        # It reads them all, and each of a class's starts would wake it twice.
        await self.clock.sleep(len(job_ids) // 20 * 0.02)

    def gpu_jobs(self) -> set[str]:
        """The ids of the editors' GPU jobs."""
        return {notebook.job_id for notebook in self.notebooks if notebook.launch.is_gpu_job(self.site)}

    def course_of(self, notebook: Notebook | None) -> Course | None:
        """The course that a notebook is charged to or, for an editor, its GPU jobs are."""
        launch = notebook and notebook.launch
        account = launch and launch.resources and launch.resources.account
        named = launch and launch.course
        courses = self.records.courses
        return next(
            (c for c in courses if c.name == named or self.site.names.course_account(c.name) == account), None
        )

    async def read_records(self) -> None:
        """Notebooks start without the database too, from what it last said."""
        # All who come while one reading is under way share the next, as a whole class may start at once.
        wanted = self._readings + 1
        async with self._reading:
            if self._readings < wanted:
                self._readings += 1
                with contextlib.suppress(Unavailable):
                    self.records = await database.transact(self.engine, read_records, self.site)

    async def storage_catalogue(self, seconds: float = 2) -> StorageCatalogue:
        """As last seen, if the file server is slow."""
        try:
            self.last_catalogue = await read_shared(_read_catalogue, self.site, seconds)
        except Unavailable:
            return self.last_catalogue._replace(is_stale=True)
        return self.last_catalogue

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
        if acceptances.digest_of(self.site.rules.text) in accepted:
            return ""
        return "changed" if accepted else "new"

    async def unread_messages(self, user: str) -> list[events.Message]:
        with contextlib.suppress(Unavailable):
            inbox = await database.transact(self.engine, events.inbox, user)
            return [message for message in inbox if not message.is_read]
        return []
