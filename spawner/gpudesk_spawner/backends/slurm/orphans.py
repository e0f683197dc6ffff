"""Cancels this hub's notebook jobs that no server owns."""

import asyncio
from collections.abc import Collection

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.core.database import events, transact
from gpudesk.core.errors import Refusal
from gpudesk_spawner.backends.slurm.endings import NO_OWNER
from gpudesk_spawner.launch.manager import NotebookManager
from gpudesk_spawner.launch.notebook import Notebook

ORPHAN_GRACE_SECONDS = 30
FORGET_SECONDS = 3600


class Orphans:
    def __init__(self, manager: NotebookManager) -> None:
        self._manager = manager
        self._orphaned_since: dict[str, float] = {}
        self._abandoned_since: dict[Tag, float | None] = {}
        self._cancelling: dict[int, asyncio.Task[None]] = {}

    def abandon(self, tag: Tag) -> None:
        """From now on, a job of this launch is cancelled on sight."""
        self._abandoned_since.setdefault(tag, None)

    async def cancel_due(self) -> None:
        manager, snapshot = self._manager, self._manager.watcher.snapshot.value
        if snapshot is None or manager.watcher.snapshot.problem:
            return
        now, orphans = (
            snapshot.asked_at,
            _orphans_among(snapshot.jobs.values(), manager.site.id, manager.notebooks),
        )
        self._orphaned_since = {job.id: self._orphaned_since.get(job.id, now) for job in orphans}
        # The time counts from Slurm's next answer, as it may be down for longer.
        counted = {tag: since or now for tag, since in self._abandoned_since.items()}
        self._abandoned_since = {
            tag: since for tag, since in counted.items() if now - since <= FORGET_SECONDS
        }
        # One at a time for each owner, whose slow launcher or many orphans must not hold the others' up.
        self._cancelling = {uid: task for uid, task in self._cancelling.items() if not task.done()}
        for job in orphans:
            grace = 0 if job.tag in self._abandoned_since else ORPHAN_GRACE_SECONDS
            if now - self._orphaned_since[job.id] > grace and job.uid not in self._cancelling:
                self._orphaned_since[job.id] = manager.clock.time()
                self._cancelling[job.uid] = manager.tasks.start(self._cancel(job))

    async def _cancel(self, job: Job) -> None:
        manager = self._manager
        try:
            owner = (await asyncio.to_thread(manager.adapters.accounts.by_uid, job.uid)).pw_name
            manager.log.warning("Cancelling job %s of %s: no server owns it", job.id, owner)
            await manager.launcher.cancel(owner, job.id)
            if job.tag not in self._abandoned_since:
                text = NO_OWNER.format(job.id, owner)
                await transact(
                    manager.engine, events.record, events.GPUDESK, "notebook ended", text, tell=[owner]
                )
        except (KeyError, Refusal) as problem:
            manager.log.warning("Cannot cancel job %s, which no server owns: %s", job.id, problem)


def _orphans_among(jobs: Collection[Job], hub: str, notebooks: Collection[Notebook]) -> list[Job]:
    owned = {notebook.job_id for notebook in notebooks}
    awaited = {n.launch.tag for n in notebooks if not n.job_id}
    return [
        job
        for job in jobs
        if job.tag
        and (job.tag.hub, job.tag.kind) == (hub, "notebook")
        and not (job.has_ended or job.state == "COMPLETING" or job.id in owned or job.tag in awaited)
    ]
