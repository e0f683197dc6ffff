"""Keeps homes, team folders and their quotas in step with the site file."""

import asyncio
import contextlib
import math
import pwd
import time

from gpudesk import storage
from gpudesk.database.records import read_records
from gpudesk.policy import names
from gpudesk.policy.records import Project
from gpudesk.policy.sync import Facts
from gpudesk.worker.context import Worker, log

SECONDS = 5
LONGEST_RETRY_SECONDS = 600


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
    return (await storage.ensure([folder]))[0]


class Folders:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._quotas: dict[str, int | None] = {}
        self._teams: dict[str, tuple[bool, list[str]]] = {}
        self._seen: Facts | None = None
        self._retry_at = math.inf
        self._retry_seconds = SECONDS

    async def bring_in_step(self) -> None:
        site, facts = self._worker.site, self._worker.applied
        if not facts:
            return
        if time.monotonic() > self._retry_at:
            self._quotas, self._teams, self._seen, self._retry_at = {}, {}, None, math.inf
        groups = (
            {user: site.group_of(own) for user, own in facts.groups_of.items()} if site.storage.quotas else {}
        )
        wanted = {user: site.groups[group].storage_gb for user, group in groups.items() if group}
        homes = await asyncio.to_thread(_homes, dict(wanted.items() - self._quotas.items()))
        for home, problem in zip(homes, await storage.ensure(homes), strict=True):
            self._note(home.name, problem)
        self._quotas |= {home.name: home.quota_gb for home in homes}
        for project in facts.records.projects if site.projects and facts is not self._seen else ():
            state = project.is_open, facts.members_of(project.name)
            # An administrator may have deleted a closed project's group.
            if any(state) and state != self._teams.get(project.name):
                self._note(project.name, await self._follow(project.name))
                self._teams[project.name] = state
        self._seen = facts
        if self._retry_at == math.inf:
            self._retry_seconds = SECONDS

    async def _follow(self, name: str) -> str | None:
        # Or a project that is closed meanwhile would be opened for writing again.
        async with self._worker.changing:
            (project,) = (p for p in (await self._worker.db(read_records)).projects if p.name == name)
            return await ensure_team_folder(self._worker, project)

    def _note(self, name: str, problem: str | None) -> None:
        if problem:
            log.warning("The folder of %s: %s", name, problem)
            # Soon at first, because a folder has no quota until this works.
            if self._retry_at == math.inf:
                self._retry_at = time.monotonic() + self._retry_seconds
                self._retry_seconds = min(2 * self._retry_seconds, LONGEST_RETRY_SECONDS)


def _homes(quotas: dict[str, int | None]) -> list[storage.Home]:
    homes = []
    for name, quota_gb in quotas.items():
        with contextlib.suppress(KeyError):  # SSSD will know them in a later round.
            account = pwd.getpwnam(name)
            homes.append(storage.Home(name, account.pw_uid, account.pw_gid, quota_gb))
    return homes
