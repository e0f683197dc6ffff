"""Runs the pool's rounds. Only the worker talks to the fabric."""

import asyncio
from functools import partial

from gpudesk.core.periodic import Duty, Pause
from gpudesk.features.pool import store
from gpudesk.features.pool.expether import ANSWER_SECONDS, expether_of
from gpudesk.features.pool.round import PoolReconciler
from gpudesk.features.pool.settings import PoolSite, pool_of
from gpudesk.policy.records import Lab
from gpudesk.runtime.worker import Worker

BUSY_SECONDS, IDLE_SECONDS, SHORTEST_PAUSE = 5, 30, 0.2
KEEP_DAYS = 30
LOCK = "pool"


class Rounds:
    def __init__(self, worker: Worker) -> None:
        self._clock = worker.clock
        self.is_wanted = asyncio.Event()
        self._next_is_done = asyncio.Event()
        pool = pool_of(site := PoolSite.of(worker.site))

        async def labs() -> list[Lab]:
            return [lab for course in (await worker.records()).courses for lab in course.labs]

        admins = partial(worker.people.groups_of_members, site.admin_groups)
        self._reconciler = PoolReconciler(
            site,
            pool,
            expether_of(pool),
            worker.slurm,
            worker.clock,
            worker.db,
            admins,
            labs,
            worker.lock(LOCK),
        )

    async def one_more(self) -> None:
        """Waits for a round that begins after now."""
        self.is_wanted.set()
        await self._clock.wait(self._next_is_done, 3 * ANSWER_SECONDS)

    async def run(self) -> Pause:
        is_done, self._next_is_done = self._next_is_done, asyncio.Event()
        try:
            outcome = await self._reconciler.round()
        finally:
            is_done.set()
        if outcome.has_progressed:
            self.is_wanted.set()
        if outcome.problems:
            raise outcome.problems[0]
        return Pause(IDLE_SECONDS if outcome.is_idle else BUSY_SECONDS)


def duties(worker: Worker) -> list[Duty]:
    if not PoolSite.of(worker.site).pool:
        return []
    rounds = worker.state(Rounds)
    forget = partial(worker.db, store.forget_loans, min(KEEP_DAYS, worker.site.usage.keep_personal_days))
    return [
        Duty("keep the GPU pool", rounds.run, BUSY_SECONDS, rounds.is_wanted, SHORTEST_PAUSE),
        Duty("forget old loans", forget, 3600),
    ]
