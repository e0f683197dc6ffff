"""The status API. Each route answers only for the user whose cookie or token it gets."""

import asyncio
import contextlib
import math
from typing import Any, ClassVar

from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import Connection
from tornado import web

from gpudesk.adapters.slurm.staleness import staleness
from gpudesk.app.pages import PORTAL
from gpudesk.core.database import events, transact
from gpudesk.core.errors import Unavailable
from gpudesk.core.status import ClusterStatus, Usage
from gpudesk.features.exceptions import store as exceptions
from gpudesk.features.kubernetes import shared_limits
from gpudesk.features.kubernetes.clients import client_for
from gpudesk.features.kubernetes.settings import KubernetesSite
from gpudesk.features.kubernetes.shared_limits import InSlurm
from gpudesk.features.kubernetes.status import status_of as pod_status_of
from gpudesk.features.kubernetes.usage import minutes_used
from gpudesk.features.notices import store as notices
from gpudesk.policy.notices import shown
from gpudesk.policy.records import NO_RECORDS, Records
from gpudesk.policy.status import status_of
from gpudesk.runtime.worker_client import WORKER_IS_DOWN, ask_worker
from gpudesk_portal.context import Portal, log
from gpudesk_portal.handler import LIMITS_SECONDS, SNAPSHOT_SECONDS, PortalHandler
from gpudesk_portal.readings import Reading

WARNINGS_SECONDS = 2
HOME_QUOTAS_SECONDS = 30
DOUBLE_CLICK_SECONDS = 2


class ApiHandler(PortalHandler):
    def write_error(self, status_code: int, **details: Any) -> None:
        message = self.problem(details)
        self.finish({"status": self.get_status(), "message": message})

    async def own_uid(self) -> int:
        try:
            return (await asyncio.to_thread(self.portal.unix_accounts.by_name, self.name)).pw_uid
        except KeyError:
            raise Unavailable(
                "This machine cannot look your account up.", "Tell the administrator."
            ) from None


def kubernetes_clients(portal: Portal) -> dict[str, Any]:
    site = KubernetesSite.of(portal.site)
    return {name: client_for(site, name, "portal", log, portal.clock) for name in site.kubernetes}


def _read_news(connection: Connection) -> tuple[list[events.Message], Records]:
    """Not the courses, whose records take far longer to read."""
    records = NO_RECORDS
    for add in (exceptions.add_records, notices.add_records, shared_limits.add_records):
        records = add(connection, records)
    return events.warnings(connection), records


class News:
    """One query serves every open panel."""

    def __init__(self, portal: Portal) -> None:
        self._portal, self._read_at = portal, -math.inf
        self._read: tuple[list[events.Message], Records] = [], NO_RECORDS

    async def recent(self) -> tuple[list[events.Message], Records]:
        if self._portal.clock.monotonic() - self._read_at > WARNINGS_SECONDS:
            with contextlib.suppress(Unavailable):
                self._read = await transact(self._portal.engine, _read_news)
            self._read_at = self._portal.clock.monotonic()
        return self._read


class MeHandler(ApiHandler):
    async def get(self) -> None:
        watcher = self.portal.watcher
        uid = await self.own_uid()
        snapshot = await watcher.snapshot.recent(SNAPSHOT_SECONDS, patience=2)
        is_new = not watcher.limits.value or self.name not in watcher.limits.value.gpu_time
        limits = await watcher.limits.recent(SNAPSHOT_SECONDS if is_new else LIMITS_SECONDS, patience=1)
        messages, records = await self.portal.state(News).recent()
        status = status_of(self.site, self.name, uid, self.groups, snapshot, limits, records)
        status["notice"] = staleness(watcher.snapshot) or status["notice"]
        if self.portal.state(kubernetes_clients):
            group = self.site.group_of(self.groups) or ""
            in_slurm = shared_limits.in_slurm(self.site, self.name, uid, group, snapshot, limits)
            status["kubernetes"] = await self._on_kubernetes(in_slurm, records)
        status["warnings"] = [
            {"id": one.id, "text": one.text} for one in messages if one.recipient == self.name
        ]
        status["help"] = self.site.pages.help
        status["notices"] = [
            {"id": one.id, "text": one.words(self.site)}
            for one in shown(records.notices, self.portal.clock.time())
        ]
        self.write(dict(status))

    async def _on_kubernetes(self, in_slurm: InSlurm, records: Records) -> ClusterStatus:
        site = KubernetesSite.of(self.site)
        clients, used = self.portal.state(kubernetes_clients), None
        seen = await asyncio.gather(
            *(c.snapshot.recent(SNAPSHOT_SECONDS, patience=2) for c in clients.values())
        )
        with contextlib.suppress(Unavailable):
            used = await self.db(minutes_used, site, self.name, self.portal.clock.time())
        status = pod_status_of(
            site, self.name, self.groups, dict(zip(clients, seen, strict=True)), used, in_slurm, records
        )
        return {**status, "notice": max(client.staleness() for client in clients.values()) or None}


class HomeQuotas:
    """One look at the file server serves every open panel."""

    def __init__(self, portal: Portal) -> None:
        self._portal, self._lock, self._read_at = portal, asyncio.Lock(), -math.inf
        self._answer = WORKER_IS_DOWN

    async def of(self, uid: int) -> Usage:
        """In bytes."""
        async with self._lock:
            if self._portal.clock.monotonic() - self._read_at > HOME_QUOTAS_SECONDS:
                self._answer = await ask_worker(self._portal.site, "home-usage", {})
                self._read_at = self._portal.clock.monotonic()
        if self._answer.status != 200:
            raise Unavailable("The homes' quotas cannot be read now.", self._answer.message)
        used, limit = self._answer.result.get(str(uid), (0, None))
        return {"used": used, "limit": limit}


class StorageHandler(ApiHandler):
    async def get(self) -> None:
        if self.site.storage.quotas:
            self.write(dict(await self.portal.state(HomeQuotas).of(await self.own_uid())))
        else:
            self.write({"used": 0, "limit": None})


class Extension(BaseModel, extra="forbid"):
    hours: float = Field(default=1, ge=0.25, le=8760)


class ExtendHandler(ApiHandler):
    _just_granted: ClassVar[dict[tuple[str, str, int], str]] = {}
    """The second half of a double click can come after the first has been answered."""

    async def post(self, job_id: str) -> None:
        try:
            minutes = round(Extension.model_validate_json(self.request.body or "{}").hours * 60)
        except ValidationError:
            raise web.HTTPError(400, 'Send JSON like {"hours": 1}, with at least 0.25 hours.') from None
        if granted := self._just_granted.get(key := (self.name, job_id, minutes)):
            self.write({"status": 200, "message": f"{granted} The same request came twice, and counts once."})
            return
        answer = await self.ask_worker("extend", {"job_id": job_id, "minutes": minutes})
        if answer.status == 200:
            self._just_granted[key] = answer.message
            await self.portal.watcher.snapshot.recent(0, patience=2)
            asyncio.get_running_loop().call_later(DOUBLE_CLICK_SECONDS, self._just_granted.pop, key)
        self.set_status(answer.status)
        self.write({"status": answer.status, "message": answer.message})


class ReadingHandler(ApiHandler):
    def put(self, job_id: str) -> None:
        try:
            self.portal.readings.note(self.name, job_id, Reading.model_validate_json(self.request.body))
        except ValidationError:
            raise web.HTTPError(
                400, 'Send JSON like {"gpus": [{"uuid": "GPU-1", "used_gb": 1.5, "load": 80}]}.'
            ) from None
        self.write({})


class EndHandler(ApiHandler):
    async def post(self, job_id: str) -> None:
        report = {name: self.get_body_argument(name, "0") for name in ("why", "whole", "partly", "lost")}
        answer = await self.ask_worker("report-end", {**report, "job_id": job_id})
        self.set_status(answer.status)
        self.write({"status": answer.status, "message": answer.message})


ROUTES: list[Any] = [
    (f"{PORTAL}api/me", MeHandler),
    (f"{PORTAL}api/storage", StorageHandler),
    (f"{PORTAL}api/jobs/([0-9]{{1,12}})/extend", ExtendHandler),
    (f"{PORTAL}api/jobs/([0-9]{{1,12}})/reading", ReadingHandler),
    (f"{PORTAL}api/jobs/([0-9]{{1,12}})/end", EndHandler),
]
