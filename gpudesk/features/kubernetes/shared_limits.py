"""A person has one limit on GPUs and one on GPU hours, for Slurm and Kubernetes together."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection

from gpudesk.adapters.slurm.limits import Limits
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.core import database
from gpudesk.core.database import directory_cache
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.records import Elsewhere, Records

# The hub renews what it has saved. This is for a site that gives Kubernetes up.
VALID_DAYS = 3


class InSlurm(NamedTuple):
    gpus: float = 0
    minutes_used: int = 0
    minutes_promised: float = 0


def in_slurm(
    site: BaseSite, user: str, uid: int, group: str, snapshot: Snapshot | None, limits: Limits | None
) -> InSlurm:
    """Waiting jobs do not count: Slurm holds them back while the pods have what they need."""
    account, gpus, promised = site.names.account_of(group), 0.0, 0.0
    for job in snapshot.jobs_of(uid) if snapshot else ():
        if snapshot and not (job.is_waiting or job.has_ended or job.is_best_effort):
            gpus += (size := site.in_gpus(job.gpus, job.shards, job.gpu_model))
            promised += size * max(0, (job.end or 0) - snapshot.asked_at) / 60 * (job.account == account)
    time = limits.gpu_time.get(user, {}).get(account) if limits else None
    return InSlurm(gpus, time.used_minutes if time else 0, promised)


def save(connection: Connection, by_user: Mapping[str, Elsewhere]) -> None:
    last_day = database.now(connection) // 86400 + VALID_DAYS
    directory_cache.replace(connection, "pods", {user: [last_day, *held] for user, held in by_user.items()})


def add_records(connection: Connection, records: Records) -> Records:
    today, saved = database.now(connection) // 86400, directory_cache.read(connection, "pods")
    held = {user: Elsewhere(*amounts) for user, (last_day, *amounts) in saved.items() if today <= last_day}
    return replace(records, elsewhere=held)
