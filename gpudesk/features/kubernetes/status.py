"""One person's quota and pods, in the shape that the status API gives Slurm's."""

from collections.abc import Collection, Mapping

from gpudesk.adapters.kubernetes.snapshot import GPU, USER, Pod, Snapshot
from gpudesk.core.status import ClusterStatus, JobStatus, unknown_quota
from gpudesk.features.kubernetes.settings import KubernetesSite
from gpudesk.features.kubernetes.shared_limits import InSlurm
from gpudesk.policy.records import NO_RECORDS, Records
from gpudesk.policy.status import timestamp

# The scheduler names a cause for every node, also for those that the pod does not want. The likeliest comes first.
REASONS = {
    f"Insufficient {GPU}": "The GPUs that it needs are in use.",
    "Insufficient cpu": "No node has enough CPUs free.",
    "Insufficient memory": "No node has enough memory free.",
    "Too many pods": "The nodes run as many pods as they may.",
    "persistentvolumeclaim": "The cluster lacks a folder that it needs. Tell the administrator.",
    "were unschedulable": "Its nodes are closed for maintenance.",
    "untolerated taint": "Its nodes are out of service, or kept for other work.",
    "node affinity/selector": "The cluster has no node of this kind. Tell the administrator.",
    "no nodes available": "The cluster has no nodes. Tell the administrator.",
}


def reason_for(pod: Pod) -> str:
    if not pod.unschedulable:
        return "Kubernetes has not looked at it yet."
    known = (words for sign, words in REASONS.items() if sign.lower() in pod.unschedulable.lower())
    return next(known, f"Kubernetes says: {pod.unschedulable[:300]}")


def status_of(
    site: KubernetesSite,
    user: str,
    groups: Collection[str],
    snapshots: Mapping[str, Snapshot | None],
    minutes_used: int | None,
    slurm: InSlurm = InSlurm(),  # noqa: B008 - a tuple
    records: Records = NO_RECORDS,
) -> ClusterStatus:
    seen = {cluster: snapshot for cluster, snapshot in snapshots.items() if snapshot}
    jobs = [
        _job(cluster, pod, snapshot)
        for cluster, snapshot in seen.items()
        for pod in snapshot.own.values()
        if pod.notes.get(USER) == user and not (pod.has_ended or pod.is_deleted)
    ]
    quota = unknown_quota()
    if group := site.group_of(groups):
        rules = records.rules_of(site, user, group)
        quota["max_hours"] = rules.max_hours
        if len(seen) == len(snapshots):
            quota["gpus"] = {"used": sum(job["gpus"] for job in jobs) + slurm.gpus, "limit": rules.max_gpus}
            quota["gpu_jobs"] = {"used": sum(bool(job["gpus"]) for job in jobs), "limit": rules.max_gpu_jobs}
        if minutes_used is not None:
            quota["gpu_hours"] = {
                "used": round((minutes_used + slurm.minutes_used) / 60, 1),
                "limit": rules.gpu_hours,
            }
    as_of = timestamp(min((snapshot.asked_at for snapshot in seen.values()), default=None))
    return {"quota": quota, "jobs": jobs, "as_of": as_of, "notice": None}


def _job(cluster: str, pod: Pod, snapshot: Snapshot) -> JobStatus:
    return {
        "id": pod.name,
        "state": "PENDING" if pod.is_waiting else "RUNNING",
        "position": None,
        "reason": reason_for(pod) if pod.is_waiting else None,
        "estimated_start": None,
        "ends_at": timestamp(pod.ends_at),
        "gpus": pod.gpus,
        "shares": 0,
        "best_effort": False,
        "others_waiting": snapshot.others_wait_for(pod),
        "partition": cluster,
        "notebook": True,
        "run": False,
    }
