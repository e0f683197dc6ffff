"""One person's quota and jobs, read off a snapshot."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.limits import Limits
from gpudesk.adapters.slurm.pending_reasons import explain
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.status import JobStatus, Quota, Status, unknown_quota
from gpudesk.policy.existing_accounts import existing_quota
from gpudesk.policy.qos import gpu_qos
from gpudesk.policy.records import NO_RECORDS, Elsewhere, Records

HIDDEN = "Slurm hides its jobs from gpudesk, so places in the queue are unknown. `squeue --me` lists yours."

ONLY_OWN = "Slurm shows you only your own jobs, so places in the queue are unknown."
HIDDEN_NODES = "Slurm hides its nodes from gpudesk, so it is unknown which GPUs are free."


def status_of(
    site: BaseSite,
    user: str,
    uid: int,
    groups: Collection[str],
    snapshot: Snapshot | None,
    limits: Limits | None,
    records: Records = NO_RECORDS,
) -> Status:
    jobs = (
        [job for job in snapshot.jobs_of(uid) if not job.has_ended]
        if snapshot and snapshot.shows_jobs_of(uid)
        else None
    )
    return {
        "quota": _quota(site, user, groups, jobs, limits or Limits(), records),
        "period": site.scheduling.period,
        "jobs": [_job(job, snapshot) for job in jobs] if snapshot and jobs else [],
        "warnings": [],
        "as_of": timestamp(snapshot.asked_at) if snapshot else None,
        "notice": (HIDDEN if jobs is None else ONLY_OWN) if snapshot and snapshot.hides_jobs else None,
    }


def _quota(
    site: BaseSite,
    user: str,
    groups: Collection[str],
    jobs: Sequence[Job] | None,
    limits: Limits,
    records: Records,
) -> Quota:
    """The limits that Slurm holds for the newest GPU job, or else for the group. Null while it has not told them."""
    if site.slurm.has_own_accounts:
        return existing_quota(site, user, groups, jobs, limits)
    group, kinds, times = site.group_of(groups) or "", gpu_qos(site), limits.gpu_time.get(user, {})
    newest = max(
        (job for job in jobs or () if job.qos in kinds), key=lambda job: (len(job.id), job.id), default=None
    )
    name = newest.qos if newest else site.names.gpu_qos_of(group)
    has_own_gpus = group and any(site.profiles[profile].gpu for profile in site.groups[group].profiles)
    courses = (
        account
        for account in times
        if site.names.group_behind(account) in groups and account.startswith(site.names.courses)
    )
    account = (
        newest.account if newest else site.names.account_of(group) if has_own_gpus else next(courses, "")
    )
    qos, gpu_time = limits.qos.get(name), times.get(account)
    quota, in_pods = unknown_quota(), records.elsewhere.get(user, Elsewhere())
    if gpu_time and account == site.names.account_of(group):
        gpu_time = in_pods.added_to(gpu_time)
    if qos and jobs is not None:
        holding = [job for job in jobs if job.qos == name and not job.is_waiting]
        quota["gpus"] = {
            "used": sum(site.in_gpus(job.gpus, job.shards, job.gpu_model) for job in holding) + in_pods.gpus,
            "limit": qos.gpus,
        }
        quota["gpu_jobs"] = {"used": len(holding), "limit": qos.jobs}
        quota["max_hours"] = _hours(qos.minutes) or (
            records.rules_of(site, user, group).max_hours if group else None
        )
    if gpu_time:
        quota["gpu_hours"] = {
            "used": round(gpu_time.used_minutes / 60, 1),
            "limit": _hours(gpu_time.limit_minutes),
        }
    return quota


def _job(job: Job, snapshot: Snapshot) -> JobStatus:
    return {
        "id": job.id,
        "state": job.state,
        "position": snapshot.position(job),
        "reason": explain(job.reason).words if job.is_waiting else None,
        "estimated_start": timestamp(snapshot.estimated_start(job)),
        "ends_at": None if job.is_waiting else timestamp(job.end),
        "gpus": job.gpus,
        "shares": job.shards,
        "best_effort": job.is_best_effort,
        "others_waiting": bool(job.gpus or job.shards)
        and not job.is_waiting
        and snapshot.others_wait_for(job),
        "partition": ",".join(job.partitions),
        "notebook": bool(job.tag and job.tag.kind == "notebook"),
        "run": bool(job.tag and job.tag.kind == "run"),
    }


def _hours(minutes: int | None) -> float | None:
    return None if minutes is None else round(minutes / 60, 1)


def timestamp(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
