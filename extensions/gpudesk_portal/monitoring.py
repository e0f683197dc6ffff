"""The routes that a monitoring system asks. They need no hub, and add no load on Slurm per request."""

import asyncio
import secrets
import time
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gpudesk.adapters.freeipa import health
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.adapters.slurm.staleness import staleness
from gpudesk.app.pages import PORTAL
from gpudesk.app.site import Site
from gpudesk.core import database, deployment
from gpudesk.core.database import events
from gpudesk.core.errors import Unavailable
from gpudesk.runtime.worker_client import WORKER_IS_DOWN, ask_worker
from gpudesk_portal.context import Portal
from gpudesk_portal.handler import SNAPSHOT_SECONDS, OpenHandler

PATIENCE_SECONDS = 3
CHECK_DATABASE_SECONDS = 2
SILENT_WORKER_SECONDS = 6 * deployment.HEARTBEAT_SECONDS


class MonitoringHandler(OpenHandler):
    def set_default_headers(self) -> None:
        self.set_header("Cache-Control", "no-store")

    async def checks(self) -> dict[str, bool]:
        shared = self.portal.watcher.snapshot
        snapshot, (has_database, reaches_worker) = await asyncio.gather(
            shared.recent(SNAPSHOT_SECONDS, PATIENCE_SECONDS), self.portal.state(DatabaseCheck).outcome()
        )
        return {
            "slurm": snapshot is not None and not staleness(shared),
            "database": has_database,
            "freeipa": health.is_well(self.site),
            "worker": reaches_worker and _worker_runs(self.site),
        }


class DatabaseCheck:
    """Anyone may ask, so all share one query."""

    def __init__(self, portal: Portal) -> None:
        self._portal, self._asked_at = portal, 0.0
        self._query: asyncio.Task[tuple[bool, bool]] | None = None

    async def outcome(self) -> tuple[bool, bool]:
        """Whether the database can be used, and whether the worker can be asked."""
        now = self._portal.clock.monotonic()
        if self._query is None or (self._query.done() and now - self._asked_at > CHECK_DATABASE_SECONDS):
            self._query, self._asked_at = asyncio.create_task(self._ask()), now
        await asyncio.wait([query := self._query], timeout=PATIENCE_SECONDS)
        return query.result() if query.done() else (False, True)

    async def _ask(self) -> tuple[bool, bool]:
        # Only a writer can tell whether it is locked.
        site = self._portal.site
        answer = await ask_worker(site, "check-database", {}) if _worker_runs(site) else WORKER_IS_DOWN
        try:
            await database.transact(self._portal.engine, events.warnings)
        except (Unavailable, sa.exc.DatabaseError):
            return False, answer != WORKER_IS_DOWN
        return answer.result is not False, answer != WORKER_IS_DOWN


def _worker_runs(site: Site) -> bool:
    try:
        return time.time() - deployment.heartbeat_file(site).stat().st_mtime < SILENT_WORKER_SECONDS
    except OSError:
        return False


class HealthHandler(MonitoringHandler):
    async def get(self) -> None:
        checks = await self.checks()
        self.set_status(200 if all(checks.values()) else 503)
        self.write({"ok": all(checks.values()), "checks": checks})

    head = get


class MetricsHandler(MonitoringHandler):
    async def get(self) -> None:
        given = self.request.headers.get("Authorization", "").rpartition(" ")[2]
        token = deployment.service_secret(self.site, "portal", "metrics-token")
        if not secrets.compare_digest(given.encode(), token.encode()):
            self.set_status(403)
            self.write({"status": 403, "message": "Send the metrics token as `Authorization: Bearer TOKEN`."})
            return
        checks = await self.checks()
        metrics = ClusterMetrics(self.portal, checks)
        self.set_header("Content-Type", CONTENT_TYPE_LATEST)
        self.write(generate_latest(metrics))


class ClusterMetrics(Collector):
    def __init__(self, portal: Portal, checks: dict[str, bool]) -> None:
        self._portal, self._shared, self._checks = portal, portal.watcher.snapshot, checks
        self._busy_gpus = portal.readings.busy_gpus()

    def collect(self) -> Iterator[Metric]:
        checks = {(name,): is_good for name, is_good in self._checks.items()}
        yield _gauge("healthy", "1 if this check of the health route passes.", ["check"], checks)
        age = self._portal.clock.time() - (self._shared.asked_at or self._portal.started_at)
        yield _gauge("snapshot_age_seconds", "Since Slurm last told this process its jobs.", [], {(): age})
        yield _gauge("gpus_busy", "GPUs under load, as notebooks report them.", [], {(): self._busy_gpus})
        if snapshot := self._shared.value:
            yield from metrics_of(snapshot)


def metrics_of(snapshot: Snapshot) -> Iterator[Metric]:
    nodes = snapshot.nodes.values()
    in_service = {(node.name,): node.in_service for node in nodes}
    yield _gauge("node_in_service", "0 if the node is down or drained.", ["node"], in_service)
    kinds = [(node, gres.model) for node in nodes for gres in node.gres if gres.kind == "gpu"]
    present = {(node.name, model): node.gpus(model) for node, model in kinds}
    yield _gauge("gpus", "GPUs that Slurm knows.", ["node", "model"], present)
    allocated = {
        (node.name, model): sum(g.amount for g in node.gres_used if (g.kind, g.model) == ("gpu", model))
        for node, model in kinds
    }
    yield _gauge("gpus_allocated", "GPUs that jobs hold, whole or shared.", ["node", "model"], allocated)
    # A queue that PrivateData hides is unknown, and not empty.
    if not snapshot.hides_jobs:
        lines = {(partition, model or "any"): model for n, model in kinds for partition in n.partitions}
        lines_and_cpus = lines | {(partition, "none"): None for n in nodes for partition in n.partitions}
        lengths = {line: len(snapshot.line(line[0], model)) for line, model in lines_and_cpus.items()}
        yield _gauge(
            "queue_length", "Jobs in line for a GPU model, or for none.", ["partition", "model"], lengths
        )


def _gauge(name: str, text: str, labels: Sequence[str], values: dict[Any, Any]) -> Metric:
    family = GaugeMetricFamily(f"gpudesk_{name}", text, labels=labels)
    for label_values, value in sorted(values.items()):
        family.add_metric(label_values, float(value))
    return family


ROUTES: list[Any] = [(f"{PORTAL}health", HealthHandler), (f"{PORTAL}metrics", MetricsHandler)]
