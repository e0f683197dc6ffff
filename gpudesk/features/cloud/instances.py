"""Keeps the instances in step with Slurm's cloud nodes, within the budget."""

import asyncio
import contextlib
from collections.abc import Collection, Coroutine, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection

from gpudesk.adapters.slurm import cloud as slurm
from gpudesk.adapters.slurm import control
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import Node
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.core.database import events
from gpudesk.core.errors import Refusal
from gpudesk.features.cloud import store
from gpudesk.features.cloud.budget import STOP_SECONDS, Rental, longest_rental, tail_seconds
from gpudesk.features.cloud.providers.base import Provider
from gpudesk.features.cloud.settings import Burst, CloudSite
from gpudesk.runtime.worker import Worker, log

RETRY_SECONDS = 900
# A provider may list an instance for a moment after it was stopped.
LISTED_LATE_SECONDS = 20


class Instances:
    def __init__(self, worker: Worker, burst: Burst, provider: Provider) -> None:
        self._worker, self._burst, self._provider = worker, burst, provider
        self._site = CloudSite.of(worker.site)
        self.budget_lock = asyncio.Lock()
        """Held from reading what is left of the budget until some of it is promised."""
        self.calls: dict[str, asyncio.Task[None]] = {}
        """At most one for each node, so that a stop never overtakes a start."""
        self._listed_at: float | None = None
        self._alerted: set[str] = set()

    async def stop_overdue(self) -> None:
        """Asks nothing of Slurm, so the cap holds while that is down."""
        for rental in (await self._worker.db(store.open_rentals)).values():
            if self._worker.clock.time() >= rental.paid_until - STOP_SECONDS:
                self._in_background(rental.node, self._stop(rental, "The time paid for has ended."))

    async def follow(self, nodes: Mapping[str, Node], snapshot: Snapshot, admitted: Collection[str]) -> None:
        rentals, last_ends = await self._worker.db(store.open_rentals), await self._worker.db(store.last_ends)
        holding = [job for job in snapshot.jobs.values() if not (job.is_waiting or job.has_ended)]
        for name, node in nodes.items():
            jobs, rental = [job for job in holding if job.node == name], rentals.get(name)
            if rental and slurm.is_off(node):
                why = "Slurm has the node down." if node.is_down else "Slurm has powered the node down."
                self._in_background(name, self._stop(rental, why))
            elif rental:
                await self._worker.db(self._pay_for, rental, jobs)
            elif not (slurm.is_off(node) or "power_down" in node.states):
                await self._boot(node, [job for job in jobs if job.id in admitted])
            elif self._may_try_again(node, last_ends.get(name, 0)):
                await control.resume(self._worker.slurm, name)
                await self._worker.db(store.log_decision, name, "resumed", "It has been down for a while.")

    def _may_try_again(self, node: Node, since: float) -> bool:
        has_failed = node.states >= {"down", "powered_down"} and "drain" not in node.states
        return has_failed and not self._burst.dry_run and self._worker.clock.time() > since + RETRY_SECONDS

    async def _boot(self, node: Node, jobs: Sequence[Job]) -> None:
        refusal = "No job was sent to it."
        if jobs and "powering_up" in node.states and not self._burst.dry_run:
            refusal = await self._worker.db(self._rent, node.name, jobs)
        if not refusal:
            self._in_background(node.name, self._start(node.name))
            return
        await slurm.power_down(self._worker.slurm, node.name)
        if "powering_up" in node.states:
            await self._worker.db(store.log_decision, node.name, "not started", refusal)

    def _rent(self, connection: Connection, node: str, jobs: Sequence[Job]) -> str:
        """Written before the provider is called, so that a crash leaves no instance off the records."""
        now, per_hour = self._worker.clock.time(), self._burst.nodes[node].per_hour
        seconds = longest_rental(self._burst, max(job.minutes or 0 for job in jobs))
        store.release_promises(connection, [job.id for job in jobs])
        if not store.budget_status(connection, self._site).covers(per_hour * seconds / 3600):
            return "The budget no longer covers it."
        store.rent(connection, node, per_hour, now, now + seconds)
        store.log_decision(connection, node, "started", f"For job {', '.join(job.id for job in jobs)}.")
        return ""

    def _pay_for(self, connection: Connection, rental: Rental, jobs: Sequence[Job]) -> None:
        """Until the last job's time limit and the idle time after it, as far as the budget reaches."""
        now, tail = self._worker.clock.time(), tail_seconds(self._burst)
        ends = [
            rental.started_at + longest_rental(self._burst, job.minutes or 0)
            if job.state == "CONFIGURING"
            else (job.end or now) + tail
            for job in jobs
        ]
        store.release_promises(connection, [job.id for job in jobs])
        wanted = max(ends, default=min(rental.paid_until, now + tail))
        if (until := min(wanted, self.affordable_until(connection, rental))) != rental.paid_until:
            store.change_rental(connection, rental, paid_until=until)

    def affordable_until(self, connection: Connection, rental: Rental) -> float:
        left = store.budget_status(connection, self._site).left
        return rental.paid_until + max(0, left) / rental.per_hour * 3600

    def _in_background(self, node: str, work: Coroutine[Any, Any, None]) -> None:
        """A provider may take minutes, and the other nodes cannot wait."""
        if node in self.calls:
            work.close()
            return

        def forget(task: asyncio.Task[None]) -> None:
            del self.calls[node]
            if not task.cancelled() and task.exception():
                log.error("Failed on the cloud node %s", node, exc_info=task.exception())

        self.calls[node] = asyncio.create_task(work)
        self.calls[node].add_done_callback(forget)

    async def _start(self, node: str) -> None:
        try:
            await self._provider.start(node)
        except Refusal as failure:
            if rental := (await self._worker.db(store.open_rentals)).get(node):
                await self._worker.db(store.change_rental, rental, problem=failure.cause)
            # This requeues the job at once, and the admins hear of it as of any node that is down.
            await slurm.mark_down(self._worker.slurm, node, failure.cause)
            await slurm.power_down(self._worker.slurm, node)

    async def _stop(self, rental: Rental, why: str) -> None:
        try:
            await self._provider.stop(rental.node)
        except Refusal as failure:
            text = f"The instance of {rental.node} cannot be stopped, and is still counted. {failure}"
            await self._alert_once(f"stop {rental.id}", rental.node, "not stopped", text)
        else:
            await self._worker.db(store.end_rental, self._site, rental, why)

    async def find_strays(self) -> None:
        """An instance that is not in the records is entered as overdue, so it is charged until it is stopped."""
        if self._burst.dry_run:
            return
        asked_at = self._worker.clock.time()
        try:
            running = await self._provider.running()
        except Refusal as failure:
            await self._alert_once("count", "", "not counted", f"The instances cannot be listed. {failure}")
            return
        self._alerted.discard("count")
        async with self.budget_lock:
            strays = await self._worker.db(self._enter_strays, running, asked_at)
        self._listed_at = asked_at
        for node in strays:
            text = f"An instance of {node} runs that gpudesk did not expect. It is being stopped."
            await self._alert_once(f"stray {node} {asked_at}", node, "stray", text)
        for name in sorted(running - self._burst.nodes.keys())[:20]:
            text = f"The provider lists {name[:80]}, which is no node in the site file. gpudesk leaves it running."
            await self._alert_once(f"unknown {name}", name[:80], "unknown", text)

    def _enter_strays(self, connection: Connection, running: set[str], asked_at: float) -> list[str]:
        rentals, last_ends = store.open_rentals(connection), store.last_ends(connection)
        unexpected = sorted(running & self._burst.nodes.keys() - rentals.keys())
        strays = [node for node in unexpected if last_ends.get(node, 0) < asked_at - LISTED_LATE_SECONDS]
        for node in strays:
            since = max(self._listed_at or asked_at, last_ends.get(node, 0))
            per_hour = self._burst.nodes[node].per_hour
            store.rent(connection, node, per_hour, since, asked_at, "Nobody had ordered it.")
        return strays

    async def _alert_once(self, key: str, node: str, decision: str, text: str) -> None:
        if key in self._alerted:
            return
        self._alerted.add(key)
        log.warning("%s", text)
        await self._worker.db(store.log_decision, node, decision, text)
        admins: Collection[str] = ()
        with contextlib.suppress(Refusal):
            admins = await self._worker.people.groups_of_members(self._worker.site.admin_groups)
        await self._worker.db(events.record, events.GPUDESK, "cloud", text, tell=admins)
