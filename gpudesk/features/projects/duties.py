"""Keeps the team folders and their quotas in step with the projects and the site file."""

from gpudesk.adapters import storage
from gpudesk.core import names
from gpudesk.core.periodic import Backoff, Duty
from gpudesk.policy.records import Project
from gpudesk.runtime.accounts_sync import Facts
from gpudesk.runtime.worker import Worker, log

SECONDS = 5
LONGEST_RETRY_SECONDS = 600
LOCK = "project {name}"


async def ensure_team_folder(worker: Worker, project: Project) -> str | None:
    """Returns what is wrong with it."""
    group, freeipa = names.project_group(project.name), worker.provisioning
    members = await freeipa.accounts(await freeipa.members(group))
    folder = storage.TeamFolder(
        project.name,
        await freeipa.ensure_group(group),
        worker.site.projects.storage_gb if worker.site.projects else None,
        tuple(account.uid for account in members.values()),
        project.is_open,
        members[project.owner].uid if project.owner in members else None,
    )
    return (await worker.storage.ensure([folder]))[0]


class TeamFolders:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._done: dict[str, tuple[bool, list[str]]] = {}
        self._failed: set[str] = set()
        self._seen: Facts | None = None
        self._retry = Backoff(worker.clock, SECONDS, LONGEST_RETRY_SECONDS)

    async def reconcile(self) -> None:
        facts, again = self._worker.applied, set() if self._retry.is_waiting else set(self._failed)
        if not facts or (facts is self._seen and not again):
            return
        for project in facts.records.projects:
            state = project.is_open, facts.members_of(project.name)
            # An administrator may have deleted a closed project's group.
            if any(state) and (state != self._done.get(project.name) or project.name in again):
                await self._ensure(project.name)
                self._done[project.name] = state
        self._seen = facts
        if not self._retry.is_waiting:
            self._retry.note(has_failed=bool(self._failed))

    async def _ensure(self, name: str) -> None:
        # Or a project that is closed meanwhile would be opened for writing again.
        async with self._worker.lock(LOCK.format(name=name)):
            (project,) = (p for p in (await self._worker.records()).projects if p.name == name)
            problem = await ensure_team_folder(self._worker, project)
        self._failed.discard(name)
        if problem:
            log.warning("The folder of %s: %s", name, problem)
            self._failed.add(name)


def duties(worker: Worker) -> list[Duty]:
    return (
        [Duty("update the team folders", TeamFolders(worker).reconcile, SECONDS)]
        if worker.site.projects
        else []
    )
