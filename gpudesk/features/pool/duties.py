"""The pool's rounds, which the worker runs: look, decide, save, and only then act. A crash loses nothing."""

import asyncio
import contextlib
import copy
from collections.abc import AsyncIterator, Collection
from functools import partial

from gpudesk.adapters.slurm import control
from gpudesk.adapters.slurm.node_details import node_details
from gpudesk.core.database import events
from gpudesk.core.errors import Refusal
from gpudesk.core.periodic import Duty, Pause
from gpudesk.features.pool import allocation, loan_timers, reconcile, store
from gpudesk.features.pool.expether import ANSWER_SECONDS, expether_of
from gpudesk.features.pool.fabric import Fabric, Topology
from gpudesk.features.pool.moves import Drain, Move, Nodes, Step, Undrain, next_steps, steps_for_slurm
from gpudesk.features.pool.settings import PoolSite, pool_of
from gpudesk.features.pool.state import PoolState
from gpudesk.runtime.worker import Worker

BUSY_SECONDS, IDLE_SECONDS, SHORTEST_PAUSE = 5, 30, 0.2
KEEP_DAYS = 30


class PoolReconciler:
    """Only this talks to the fabric."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._pool = worker, pool_of(PoolSite.of(worker.site))
        self.fabric: Fabric = expether_of(self._pool)
        self.is_wanted = asyncio.Event()
        self._next_is_done = asyncio.Event()
        self._lock = asyncio.Lock()
        """Held from reading the records until they are saved."""
        self._has_checked_slurm = False
        self._refused_by_slurm: list[Refusal] = []

    @contextlib.asynccontextmanager
    async def changing_loans(self) -> AsyncIterator[None]:
        async with self._lock:
            yield
        self.is_wanted.set()

    async def wait_for_round(self) -> None:
        """One that begins after now."""
        self.is_wanted.set()
        await self._worker.clock.wait(self._next_is_done, 3 * ANSWER_SECONDS)

    async def run(self) -> Pause:
        is_done, self._next_is_done = self._next_is_done, asyncio.Event()
        try:
            return await self._round()
        finally:
            is_done.set()

    async def _round(self) -> Pause:
        looked_at, problems = self._worker.clock.time(), self._refused_by_slurm.copy()
        topology, nodes = await self._look(problems)
        async with self._lock:
            state = copy.deepcopy(before := await self._worker.db(store.read))
            steps = await self._decide(state, topology, nodes, looked_at)
            await self._save(before, state, " ".join(dict.fromkeys(map(str, problems))))
        if topology and nodes is not None and not any(isinstance(step, Undrain) for step in steps):
            self._has_checked_slurm = True
        self._refused_by_slurm.clear()
        failures = await asyncio.gather(*map(self._carry_out, steps))
        problems += filter(None, failures)
        if state != before or None in failures:
            self.is_wanted.set()  # What has changed may allow the next step.
        if problems:
            raise problems[0]
        return Pause(IDLE_SECONDS if state.is_idle else BUSY_SECONDS)

    async def _look(self, problems: list[Refusal]) -> tuple[Topology | None, Nodes | None]:
        """Slurm is asked only while a node's GPU is out, and after a start, in case of a restore."""
        topology = nodes = None
        try:
            topology = await self.fabric.topology()
        except Refusal as problem:
            problems.append(problem)
        needs_slurm = (await self._worker.db(store.read)).nodes_out
        try:
            if needs_slurm or (topology and self._pool.nodes and not self._has_checked_slurm):
                nodes = await node_details(self._worker.slurm)
        except Refusal as problem:
            problems += [problem] if needs_slurm else []
        return topology, nodes

    async def _decide(
        self, state: PoolState, topology: Topology | None, nodes: Nodes | None, looked_at: float
    ) -> list[Step]:
        courses = (await self._worker.records()).courses if state.in_state("waiting") else ()
        site, pool, now = self._worker.site, self._pool, self._worker.clock.time()
        loan_timers.follow_clock(site, pool, state, now)
        if not topology:
            return [] if nodes is None else [*steps_for_slurm(pool, state, nodes)]
        reconcile.follow_fabric(site, pool, state, topology, looked_at)
        allocation.pick_gpus(pool, state, topology, [lab for course in courses for lab in course.labs], now)
        loan_timers.start_attached(site, pool, state, now)
        return next_steps(pool, state, topology, nodes, now)

    async def _save(self, before: PoolState, state: PoolState, trouble: str) -> None:
        worker = self._worker
        known = await worker.db(store.trouble)
        if bool(trouble) != bool(known):
            text = f"The GPU pool is held up. {trouble}" if trouble else "The GPU pool works again."
            state.notify("pool", text, is_for_admins=bool(trouble))
        admins: Collection[str] = ()
        if any(notice.is_for_admins for notice in state.notices):
            # Without FreeIPA it still reaches the audit trail.
            with contextlib.suppress(Refusal):
                admins = await worker.people.groups_of_members(worker.site.admin_groups)
        if state != before:
            await worker.db(store.save, before, state, admins=admins)
        if trouble != known:
            await worker.db(store.note_trouble, trouble)

    async def _carry_out(self, step: Step) -> Refusal | None:
        """Whether a GPU has moved is left to the next round, whatever the fabric answers."""
        try:
            if isinstance(step, Move) and step.host:
                await self.fabric.attach(step.device, step.host)
            elif isinstance(step, Move):
                await self.fabric.detach(step.device)
            else:
                await self._tell_slurm(step)
        except Refusal as problem:
            self._refused_by_slurm += [] if isinstance(step, Move) else [problem]
            return problem
        return None

    async def _tell_slurm(self, step: Drain | Undrain) -> None:
        if isinstance(step, Drain):
            await control.drain(self._worker.slurm, step.node, step.reason)
            kind, text = "node drained", f"{step.node} is drained, so that a GPU of it can be lent."
        else:
            await control.undrain(self._worker.slurm, step.node)
            kind, text = "node resumed", f"{step.node} has its GPUs back, and is resumed."
        await self._worker.db(events.record, events.GPUDESK, kind, text)


def duties(worker: Worker) -> list[Duty]:
    if not PoolSite.of(worker.site).pool:
        return []
    reconciler = worker.state(PoolReconciler)
    forget = partial(worker.db, store.forget_loans, min(KEEP_DAYS, worker.site.usage.keep_personal_days))
    return [
        Duty("keep the GPU pool", reconciler.run, BUSY_SECONDS, reconciler.is_wanted, SHORTEST_PAUSE),
        Duty("forget old loans", forget, 3600),
    ]
