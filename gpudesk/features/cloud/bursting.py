"""Cloud bursting in the worker: one round of it, and extensions that cost money."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from sqlalchemy import Connection

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.core.database import marks
from gpudesk.core.durations import in_words
from gpudesk.core.errors import NotAllowed
from gpudesk.features.cloud import sent_jobs, store, waiting_jobs
from gpudesk.features.cloud.budget import tail_seconds
from gpudesk.features.cloud.instances import Instances
from gpudesk.features.cloud.providers import provider_for
from gpudesk.features.cloud.settings import CloudSite
from gpudesk.features.cloud.waiting_rule import Front, Rule
from gpudesk.policy.time_extension import SHORTEST_MINUTES, START_ANEW
from gpudesk.runtime.worker import Worker


class Bursting:
    def __init__(self, worker: Worker) -> None:
        self.site = CloudSite.of(worker.site)
        assert self.site.burst
        self._worker, self.burst = worker, self.site.burst
        self.lock = asyncio.Lock()
        """Held from reading what is left of the budget until some of it is promised."""
        self.rule = Rule(self.burst)
        self.instances = Instances(worker, self.burst, provider_for(self.site))
        self._shown: Front | None = None

    async def round(self) -> bool:
        """True while anything is in the cloud, or on its way."""
        await asyncio.to_thread(self.rule.refresh)
        async with self.lock:
            if self.rule.front != self._shown:
                await self._worker.db(marks.write, "cloud front", self.rule.front)
                self._shown = self.rule.front
            # Nodes first: one that powers up has its job by then, so the snapshot shows that job.
            nodes = {
                node.name: node for node in await self._worker.reader.nodes() if node.name in self.burst.nodes
            }
            snapshot = await self._worker.snapshot()
            cases = await sent_jobs.follow(self._worker, self.burst, snapshot)
            await self.instances.follow(
                nodes, snapshot, [job for job, case in cases.items() if case.is_admitted]
            )
            await waiting_jobs.admit(self._worker, self.burst, self.rule, snapshot, nodes)
        return (await self._worker.db(store.standing, self.site, self._worker.clock.time())).promised > 0

    async def count(self) -> None:
        if not self.burst.dry_run:
            await self.instances.count(self.lock)

    async def tidy(self) -> None:
        days = self._worker.site.usage.keep_personal_days
        await self._worker.db(store.forget_decisions, self._worker.clock.time() - days * 86400)


@contextlib.asynccontextmanager
async def paid_extension(worker: Worker, job: Job, minutes: int) -> AsyncIterator[int]:
    """As many of these minutes as the budget covers. All of them for a job on the premises."""
    if not ((burst := CloudSite.of(worker.site).burst) and job.node in burst.nodes):
        yield minutes
        return
    bursting = worker.state(Bursting)
    end = (job.end or 0) + tail_seconds(bursting.burst)

    def pay(connection: Connection) -> int:
        rental = store.open_rentals(connection).get(job.node)
        covered = int(bursting.instances.affordable_until(connection, rental) - end) // 60 if rental else 0
        if not rental or covered < min(minutes, SHORTEST_MINUTES):
            raise NotAllowed("This month's cloud budget has no room for more time.", START_ANEW)
        extra = min(minutes, covered)
        store.change_rental(connection, rental, paid_until=max(rental.paid_until, end + extra * 60))
        store.decide(connection, job.id, "extended", f"The budget covers {in_words(extra * 60)} more.")
        return extra

    async with bursting.lock:
        yield await worker.db(pay)
