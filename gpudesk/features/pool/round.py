"""One round of the pool's work: look, decide, save, and only then act. A crash at any point loses nothing."""

import asyncio
import contextlib
import copy
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gpudesk.adapters.slurm import control
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.node_details import node_details
from gpudesk.core.clock import Clock
from gpudesk.core.database import events
from gpudesk.core.errors import Refusal
from gpudesk.features.pool import allocation, loan_timers, reconcile, store
from gpudesk.features.pool.fabric import Fabric, Survey
from gpudesk.features.pool.model import Notice, PoolState
from gpudesk.features.pool.moves import Drain, Move, Nodes, Step, Undrain, next_steps, steps_for_slurm
from gpudesk.features.pool.settings import Pool, PoolSite
from gpudesk.policy.records import Lab


class Outcome(NamedTuple):
    has_progressed: bool
    is_idle: bool
    problems: list[Refusal]


@dataclass
class PoolReconciler:
    site: PoolSite
    pool: Pool
    fabric: Fabric
    slurm: Slurm
    clock: Clock
    db: Callable[..., Awaitable[Any]]
    admins: Callable[[], Awaitable[Collection[str]]]
    labs: Callable[[], Awaitable[list[Lab]]]
    changing: asyncio.Lock
    """Held from reading the records until they are saved."""
    _has_checked_slurm: bool = False
    _refused_by_slurm: list[Refusal] = field(default_factory=list)

    async def round(self) -> Outcome:
        looked_at, problems = self.clock.time(), self._refused_by_slurm.copy()
        survey, nodes = await self._look(problems)
        async with self.changing:
            before: PoolState = await self.db(store.read)
            pool_state = copy.deepcopy(before)
            steps = await self._decide(pool_state, survey, nodes, looked_at)
            await self._save(before, pool_state, " ".join(dict.fromkeys(map(str, problems))))
        if survey and nodes is not None and not any(isinstance(step, Undrain) for step in steps):
            self._has_checked_slurm = True
        self._refused_by_slurm.clear()
        failures = await asyncio.gather(*map(self._carry_out, steps))
        problems += filter(None, failures)
        return Outcome(pool_state != before or None in failures, pool_state.is_idle, problems)

    async def _look(self, problems: list[Refusal]) -> tuple[Survey | None, Nodes | None]:
        """Slurm is asked only while a node's GPU is out, and after a start, in case of a restore."""
        survey = nodes = None
        try:
            survey = await self.fabric.survey()
        except Refusal as problem:
            problems.append(problem)
        needs_slurm = (await self.db(store.read)).nodes_out
        try:
            if needs_slurm or (survey and self.pool.nodes and not self._has_checked_slurm):
                nodes = await node_details(self.slurm)
        except Refusal as problem:
            problems += [problem] if needs_slurm else []
        return survey, nodes

    async def _decide(
        self, pool_state: PoolState, survey: Survey | None, nodes: Nodes | None, looked_at: float
    ) -> list[Step]:
        next_labs: dict[str, float] = {}
        for lab in (
            sorted(await self.labs(), key=lambda lab: lab.start) if pool_state.in_state("waiting") else []
        ):
            next_labs = dict.fromkeys(lab.nodes, lab.start) | next_labs
        site, pool, now = self.site, self.pool, self.clock.time()
        loan_timers.follow_clock(site, pool, pool_state, now)
        if not survey:
            return [] if nodes is None else [*steps_for_slurm(pool, pool_state, nodes)]
        reconcile.follow_fabric(site, pool, pool_state, survey, looked_at)
        allocation.pick_gpus(pool, pool_state, survey, next_labs, now)
        loan_timers.start_attached(site, pool, pool_state, now)
        return next_steps(pool, pool_state, survey, nodes, now)

    async def _save(self, before: PoolState, pool_state: PoolState, trouble: str) -> None:
        known = await self.db(store.trouble)
        if bool(trouble) != bool(known):
            text = f"The GPU pool is held up. {trouble}" if trouble else "The GPU pool works again."
            pool_state.notices.append(Notice("pool", text, is_for_admins=bool(trouble)))
        admins: Collection[str] = ()
        if any(notice.is_for_admins for notice in pool_state.notices):
            # Without FreeIPA it still reaches the audit trail.
            with contextlib.suppress(Refusal):
                admins = await self.admins()
        if pool_state != before:
            await self.db(store.save, before, pool_state, admins=admins)
        if trouble != known:
            await self.db(store.note_trouble, trouble)

    async def _carry_out(self, step: Step) -> Refusal | None:
        """Whether a GPU has moved is left to the next survey, whatever the fabric answers."""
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
            await control.drain(self.slurm, step.node, step.reason)
            kind, text = "node drained", f"{step.node} is drained, so that a GPU of it can be lent."
        else:
            await control.undrain(self.slurm, step.node)
            kind, text = "node resumed", f"{step.node} has its GPUs back, and is resumed."
        await self.db(events.record, events.GPUDESK, kind, text)
