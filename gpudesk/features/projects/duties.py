"""Keeps the team folders and their quotas in step with the projects and the site file."""

from gpudesk.adapters import storage
from gpudesk.core import names
from gpudesk.core.periodic import Duty
from gpudesk.policy.records import Project
from gpudesk.runtime.accounts_sync import Facts
from gpudesk.runtime.wanted_folders import SECONDS, WantedFolders
from gpudesk.runtime.worker import Worker

LOCK = "project {name}"
State = tuple[bool, list[str]]
"""Whether the project is open, and its members."""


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
        self._folders = WantedFolders(worker.clock, self._ensure)
        self._seen: Facts | None = None
        self._wanted: dict[str, State] = {}

    async def reconcile(self) -> None:
        if (facts := self._worker.applied) and facts is not self._seen:
            states = {p.name: (p.is_open, facts.members_of(p.name)) for p in facts.records.projects}
            # An administrator may have deleted a closed project's group.
            self._seen, self._wanted = facts, {name: state for name, state in states.items() if any(state)}
        await self._folders.reconcile(self._wanted)

    async def _ensure(self, due: dict[str, State]) -> dict[str, str | None]:
        problems = {}
        for name in due:
            # Or a project that is closed meanwhile would be opened for writing again.
            async with self._worker.lock(LOCK.format(name=name)):
                (project,) = (p for p in (await self._worker.records()).projects if p.name == name)
                problems[name] = await ensure_team_folder(self._worker, project)
        return problems


def duties(worker: Worker) -> list[Duty]:
    return (
        [Duty("update the team folders", TeamFolders(worker).reconcile, SECONDS)]
        if worker.site.projects
        else []
    )
