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
from tornado import web

from gpudesk import database, deployment, freeipa_health
from gpudesk.database.tables import REQUESTS
from gpudesk.errors import Unavailable
from gpudesk.pages import PORTAL
from gpudesk.site import Site
from gpudesk.slurm.snapshot import Snapshot
from gpudesk.slurm.staleness import staleness
from gpudesk.slurm.watcher import Watcher
from gpudesk_portal.base import SNAPSHOT_SECONDS

PATIENCE_SECONDS = 3
CHECK_DATABASE_SECONDS = 2
SILENT_WORKER_SECONDS = 6 * deployment.HEARTBEAT_SECONDS
BOOT = time.time()


class MonitoringHandler(web.RequestHandler):
    def set_default_headers(self) -> None:
        self.set_header("Cache-Control", "no-store")

    async def checks(self) -> dict[str, bool]:
        shared = self.settings["watcher"].snapshot
        snapshot, has_database = await asyncio.gather(
            shared.recent(SNAPSHOT_SECONDS, PATIENCE_SECONDS), self._has_database()
        )
        return {
            "slurm": snapshot is not None and not staleness(shared),
            "database": has_database,
            "freeipa": freeipa_health.is_well(self.settings["site"]),
            "worker": _worker_runs(self.settings["site"]),
        }

    async def _has_database(self) -> bool:
        """Anyone may ask, so all share one query."""
        asked_at, query = self.settings.get("database_check", (0, None))
        if query is None or (query.done() and time.monotonic() - asked_at > CHECK_DATABASE_SECONDS):
            query = asyncio.create_task(_answers(self.settings["database"]))
            self.settings["database_check"] = time.monotonic(), query
        await asyncio.wait([query], timeout=PATIENCE_SECONDS)
        return query.done() and bool(query.result())


async def _answers(engine: sa.Engine) -> bool:
    try:
        # This changes nothing, but fails like any change while another program holds the lock.
        await database.transact(engine, lambda db: db.execute(REQUESTS.delete().where(REQUESTS.c.id < 0)))
    except (Unavailable, sa.exc.DatabaseError):
        return False
    return True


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
        token = deployment.service_secret(self.settings["site"], "portal", "metrics-token")
        if not secrets.compare_digest(given.encode(), token.encode()):
            self.set_status(403)
            self.write({"status": 403, "message": "Send the metrics token as `Authorization: Bearer TOKEN`."})
            return
        checks = await self.checks()
        metrics = ClusterMetrics(self.settings["watcher"], self.settings["readings"].busy_gpus(), checks)
        self.set_header("Content-Type", CONTENT_TYPE_LATEST)
        self.write(generate_latest(metrics))


class ClusterMetrics(Collector):
    def __init__(self, watcher: Watcher, busy_gpus: int, checks: dict[str, bool]) -> None:
        self._shared, self._busy_gpus, self._checks = watcher.snapshot, busy_gpus, checks

    def collect(self) -> Iterator[Metric]:
        checks = {(name,): is_good for name, is_good in self._checks.items()}
        yield _gauge("healthy", "1 if this check of the health route passes.", ["check"], checks)
        age = time.time() - (self._shared.asked_at or BOOT)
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
        lengths = {line: snapshot.waiting(line[0], model) for line, model in lines_and_cpus.items()}
        yield _gauge(
            "queue_length", "Jobs in line for a GPU model, or for none.", ["partition", "model"], lengths
        )


def _gauge(name: str, text: str, labels: Sequence[str], values: dict[Any, Any]) -> Metric:
    family = GaugeMetricFamily(f"gpudesk_{name}", text, labels=labels)
    for label_values, value in sorted(values.items()):
        family.add_metric(label_values, float(value))
    return family


ROUTES: list[Any] = [(f"{PORTAL}health", HealthHandler), (f"{PORTAL}metrics", MetricsHandler)]
