"""The page on the cluster as it stands."""

import asyncio
import contextlib
from collections.abc import Mapping
from functools import partial
from typing import Any

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.node_details import ClusterDetails, cluster_details
from gpudesk.adapters.slurm.pending_reasons import explain
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.adapters.slurm.staleness import staleness
from gpudesk.adapters.slurm.watcher import CachedQuery
from gpudesk.app.site import Site
from gpudesk.core.errors import Unavailable
from gpudesk.core.periods import DAY, Period
from gpudesk.features.cluster.overview import NodeView, nodes_now, queue_of
from gpudesk.features.usage import store as usage
from gpudesk.features.usage.report import hours_in_words
from gpudesk.features.usage.tally import Tally
from gpudesk.policy.status import HIDDEN, HIDDEN_NODES
from gpudesk.runtime.worker_client import Answer
from gpudesk_portal.context import Portal, log
from gpudesk_portal.handler import SNAPSHOT_SECONDS
from gpudesk_portal.page import Page, routes_of

MOST_JOBS, MOST_NODES = 200, 24
DAYS_OF_USE = 7
PATIENCE_SECONDS = 1


def _details(portal: Portal) -> CachedQuery[ClusterDetails]:
    return CachedQuery("nodes' details", partial(cluster_details, portal.slurm), log, portal.clock)


class ClusterPage(Page):
    section, template = "cluster", "cluster.html"
    actions = ("drain", "resume", "stop-job")

    @property
    def _sources(self) -> tuple[CachedQuery[Snapshot], CachedQuery[ClusterDetails]]:
        return self.portal.watcher.snapshot, self.portal.state(_details)

    async def facts(self) -> dict[str, Any]:
        snapshot, details = await self._recent(SNAPSHOT_SECONDS / 2)
        note = staleness(self._sources[0]) or str(self._sources[1].problem or "")
        if snapshot and snapshot.hides_nodes:
            return {"nodes": None, "note": f"{HIDDEN_NODES} {HIDDEN if snapshot.hides_jobs else ''}"}
        if not (snapshot and details):
            return {"nodes": None, "note": note or "Slurm has not answered yet."}
        nodes, queue = nodes_now(details, snapshot), queue_of(snapshot)
        running = list({job.id: job for node in nodes for job in node.jobs}.values())
        owners = await self.portal.unix_accounts.names_of({job.uid for job in running + queue})

        def shown(jobs: list[Job]) -> list[Job]:
            """One's own are never cut off."""
            return [job for at, job in enumerate(jobs) if at < MOST_JOBS or owners[job.uid] == self.name]

        def place(view: NodeView) -> tuple[bool, bool]:
            return view.details.node.in_service, all(owners[job.uid] != self.name for job in view.jobs)

        search = self.get_query_argument("node", "")
        found = [view for view in nodes if search.lower() in view.details.node.name.lower()]
        seats = [seat for view in nodes for seat in view.seats]
        return {
            "nodes": sorted(found, key=place)[:MOST_NODES] if len(found) > MOST_NODES else found,
            "node_count": len(nodes),
            "search": search,
            "free_gpus": sum(seat.state == "free" for seat in seats),
            "all_gpus": sum(seat.gpus for seat in seats),
            "note": note or (HIDDEN if snapshot.hides_jobs else ""),
            "snapshot": snapshot,
            "details": details,
            "running": shown(running),
            "running_count": len(running),
            "queue": shown(queue),
            "queue_count": len(queue),
            "owners": owners,
            "is_admin": self.site.is_admin(self.groups),
            "readings": self.portal.readings,
            "explain": explain,
            "by_kind": await self._use_by_kind(),
            "days": DAYS_OF_USE,
            "hours": hours_in_words,
        }

    async def _use_by_kind(self) -> dict[str, Tally]:
        """The rest of the page needs no database."""
        today = self.portal.clock.today(self.site.zone)
        with contextlib.suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await self.db(usage.by_kind, Period(today - (DAYS_OF_USE - 1) * DAY, today))
        return {}

    async def ask_worker(self, action: str, arguments: Mapping[str, Any]) -> Answer:
        answer = await super().ask_worker(action, arguments)
        if answer.status == 200:
            await self._recent(0)
        return answer

    async def _recent(self, seconds: float) -> tuple[Snapshot | None, ClusterDetails | None]:
        snapshot, details = self._sources
        if snapshot.value and snapshot.value.hides_nodes:
            return await snapshot.recent(seconds, patience=3), None
        return await asyncio.gather(snapshot.recent(seconds, patience=3), details.recent(seconds, patience=3))


def routes(site: Site) -> list[Any]:
    return routes_of(ClusterPage)
