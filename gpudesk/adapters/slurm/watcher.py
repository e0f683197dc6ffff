"""One shared view of Slurm for a whole process, so that its load does not grow with the users."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk.adapters.slurm.control import configuration
from gpudesk.adapters.slurm.existing_accounts import read_existing_limits
from gpudesk.adapters.slurm.limits import SHOW_QOS, SSHARE, Limits, read_gpu_time, read_qos
from gpudesk.adapters.slurm.node_details import node_details
from gpudesk.adapters.slurm.nodes import Node
from gpudesk.adapters.slurm.private_data import hidden_from_me
from gpudesk.adapters.slurm.reader import Reader, reader_for
from gpudesk.adapters.slurm.reservations import SHOW_RESERVATIONS, Reservation, read_reservations
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.core.clock import SYSTEM_CLOCK, Clock
from gpudesk.core.settings.site import BaseSite

T = TypeVar("T")

SHORTEST_GAP, LONGEST_GAP = 0.1, 1.0
GAP_AFTER_FAILURE = 2.0


class CachedQuery(Generic[T]):
    """An answer that many want. One question is under way at a time, and the last good answer is kept."""

    def __init__(
        self,
        name: str,
        ask: Callable[[], Awaitable[T]],
        log: logging.Logger,
        clock: Clock,
        who: str = "Slurm",
    ) -> None:
        self.clock = clock
        self.value: T | None = None
        self.problem: NoAnswer | None = None
        self.asked_at = 0.0
        """When the question behind `value` was put."""
        self.answering_since = self.clock.time()
        self._name, self._ask, self._log, self._who = name, ask, log, who
        self._tried_at = 0.0
        self._next_at = 0.0
        self._asking_since = 0.0
        self._asking: asyncio.Task[None] | None = None

    @property
    def unanswered_for(self) -> float:
        """For how many seconds the question now under way has been."""
        return (
            max(0, self.clock.time() - self._asking_since) if self._asking and not self._asking.done() else 0
        )

    async def recent(self, seconds: float, patience: float | None = None) -> T | None:
        """The answer, asked again if it is older than `seconds`. After `patience` the old one has to do."""
        since = self.clock.time() - seconds
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0 if self.problem and patience else patience):
                while self._tried_at < since:
                    if self._asking is None or self._asking.done():
                        self._asking, self._asking_since = (
                            asyncio.create_task(self._refresh()),
                            self.clock.time(),
                        )
                    await asyncio.shield(self._asking)
        return self.value

    async def _refresh(self) -> None:
        await self.clock.sleep(self._next_at - self.clock.monotonic())
        started = self.clock.time()
        try:
            self.value = await self._ask()
        except NoAnswer as problem:
            if not self.problem:
                self._log.warning("Keeping the last known %s: %s", self._name, problem.cause)
            self.problem = problem
        else:
            if self.problem:
                self._log.info("%s tells its %s again", self._who, self._name)
                self.answering_since = started
            self.problem, self.asked_at = None, started
        finally:
            self._tried_at = started
            # A slow answer means a long queue or a busy machine, which asking without a break makes worse.
            gap = min(max(SHORTEST_GAP, 4 * (self.clock.time() - started)), LONGEST_GAP)
            self._next_at = self.clock.monotonic() + (GAP_AFTER_FAILURE if self.problem else gap)


class Watcher:
    def __init__(
        self, slurm: Slurm, reader: Reader, log: logging.Logger, clock: Clock, nodes_seconds: float = 30
    ) -> None:
        self._slurm, self._log, self.clock = slurm, log, clock
        self._nodes_seconds = nodes_seconds
        self.snapshot = CachedQuery("jobs and nodes", self._take_snapshot, log, clock)
        self.limits = CachedQuery("limits", self._read_limits, log, clock)
        self.node_details = CachedQuery("nodes' CPUs and memory", partial(node_details, slurm), log, clock)
        self._reader = reader
        self._nodes: Sequence[Node] = ()
        self._reservations: Sequence[Reservation] = ()
        self._nodes_at = 0.0
        self._nodes_problem: NoAnswer | None = None
        self._hidden: frozenset[str] = frozenset()
        self._on_nodes: set[tuple[str, str]] = set()

    def answering_for(self, since: float) -> float:
        """For how many seconds Slurm has answered without a break, counted from `since` at the earliest."""
        return self.snapshot.asked_at - max(since, self.snapshot.answering_since)

    async def _take_snapshot(self) -> Snapshot:
        asked_at = self.clock.time()
        jobs = await self._reader.jobs()
        if due := asked_at - self._nodes_at > self._nodes_seconds:
            self._hidden = await hidden_from_me(self._slurm, await configuration(self._slurm))
            self._nodes_at = asked_at
        # Nodes change mostly when jobs do, which saves every second query.
        on_nodes = {(job.id, job.state) for job in jobs if not (job.is_waiting or job.has_ended)}
        if due or on_nodes != self._on_nodes or self._nodes_problem:
            self._on_nodes = on_nodes
            await self._read_nodes(with_reservations=due or bool(self._nodes_problem))
        return await asyncio.to_thread(
            Snapshot, jobs, self._nodes, asked_at, self._reservations, self._hidden
        )

    async def _read_nodes(self, with_reservations: bool) -> None:
        """A failure leaves them unknown. Notebooks start and end by the jobs alone."""
        try:
            # The controller would log each question for hidden nodes as a security violation.
            self._nodes = () if "nodes" in self._hidden else await self._reader.nodes()
            if with_reservations:
                self._reservations = await self._slurm.query(SHOW_RESERVATIONS, read_reservations)
        except NoAnswer as problem:
            if not self._nodes_problem:
                self._log.warning("Going on without the nodes: %s", problem.cause)
            self._nodes, self._nodes_problem = (), problem
        else:
            self._nodes_problem = None

    async def _read_limits(self) -> Limits:
        return Limits(
            await self._slurm.query(SSHARE, read_gpu_time), await self._slurm.query(SHOW_QOS, read_qos)
        )


def watcher_for(
    site: BaseSite,
    slurm: Slurm,
    log: logging.Logger,
    clock: Clock = SYSTEM_CLOCK,
    nodes_seconds: float = 30,
    reader: Reader | None = None,
) -> Watcher:
    """With the limits of whichever accounts the site uses."""
    watcher = Watcher(slurm, reader or reader_for(slurm, site.slurm.reader), log, clock, nodes_seconds)
    if site.slurm.has_own_accounts:
        read = partial(read_existing_limits, slurm, site.slurm.parent_account)
        watcher.limits = CachedQuery("limits", read, log, clock)
    return watcher
