"""How much longer a running notebook may go on. Slurm lets an operator set any limit, so the rules are here."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from gpudesk.adapters.slurm.demands import Demand
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.limits import Limits
from gpudesk.adapters.slurm.node_details import NodeDetails
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.core import names
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.existing_accounts import limits_of_job
from gpudesk.policy.qos import gpu_qos
from gpudesk.policy.queue_delays import first_delay
from gpudesk.policy.records import Extras

SHORTEST_MINUTES = 5
START_ANEW = "Save your work, and start a new notebook when this one ends."
IN_LINE = "More time would delay a job that is waiting in the queue."
RESERVED = "The node is reserved after your notebook's end."
LOAN_WAITS = "More time would delay a loan that is waiting for a GPU of this node."


class Extra(NamedTuple):
    minutes: int
    why_no_more: str
    """Empty if it is all that was wanted."""


def not_yours(job_id: str) -> NotAllowed:
    return NotAllowed(f"Job {job_id} is not a notebook of yours.", "Only your own notebooks can be extended.")


def extra_time(
    site: BaseSite,
    snapshot: Snapshot,
    limits: Limits,
    user: str,
    uid: int,
    job_id: str,
    wanted: int,
    groups: Collection[str],
    nodes: Mapping[str, NodeDetails],
    demands: Mapping[str, Demand],
    extras: Extras = Extras(),  # noqa: B008 - a tuple
) -> Extra:
    """As much of `wanted` as fits. Raises if that is next to nothing."""
    job = snapshot.jobs.get(job_id)
    if not job or job.uid != uid or not job.tag or (job.tag.hub, job.tag.kind) != (site.id, "notebook"):
        raise not_yours(job_id)
    hours = (
        _by_slurm(site, limits, user, groups, job, extras)
        if site.slurm.has_own_accounts
        else _by_site(site, job, extras)
    )
    if job.state != "RUNNING" or not (job.minutes and job.end and hours):
        raise Refusal(f"Job {job_id} is not running with a time limit.", "There is nothing to extend.")
    room = {f"A notebook of yours may run for {hours:g} hours at most.": int(hours * 60) - job.minutes}
    for reservation in snapshot.reservations:
        if job.node in reservation.nodes and reservation.end > job.end:
            room.setdefault(RESERVED, (reservation.start - job.end) // 60)
    if details := nodes.get(job.node):
        if moment := first_delay(site, snapshot, demands, details, job):
            room[IN_LINE] = (moment - job.end) // 60
        if details.reason.startswith(names.DRAIN_REASON):
            on_node = (other for other in snapshot.jobs.values() if other.node == job.node)
            last_end = max(other.end or 0 for other in on_node if not other.has_ended)
            room[LOAN_WAITS] = (last_end - job.end) // 60
    gpu_time = limits.gpu_time.get(user, {}).get(job.account)
    size = site.in_gpus(job.gpus, job.shards, job.gpu_model)
    if size and gpu_time and gpu_time.minutes_left is not None:
        promised = sum(
            site.in_gpus(own.gpus, own.shards, own.gpu_model) * ((own.end or 0) - snapshot.asked_at) / 60
            for own in snapshot.jobs_of(uid)
            if own.account == job.account and own.state == "RUNNING"
        )
        too_few = f"Too few of your GPU hours are left this {site.scheduling.period}."
        room[too_few] = int((gpu_time.minutes_left - promised) // size)
    tightest = min(room, key=room.__getitem__)
    if room[tightest] < SHORTEST_MINUTES:
        raise NotAllowed(tightest, START_ANEW)
    return Extra(room[tightest], tightest) if room[tightest] < wanted else Extra(wanted, "")


def _by_site(site: BaseSite, job: Job, extras: Extras) -> float | None:
    profile = job.account.removeprefix(site.names.exceptions)
    if profile != job.account and profile not in extras.profiles:
        raise NotAllowed("Your exception for this profile has ended.", "Save your work.")
    kind = gpu_qos(site).get(job.qos)
    rules = site.groups.get(site.names.group_behind(job.account))
    partition = site.partitions.get(job.partitions[0])
    usual = kind.max_hours if kind else rules.max_hours if rules else None
    return (partition and partition.best_effort_hours) or (usual and max(usual, extras.max_hours))


def _by_slurm(
    site: BaseSite, limits: Limits, user: str, groups: Collection[str], job: Job, extras: Extras
) -> float:
    allowed, rules = limits_of_job(user, job, limits), site.groups.get(site.group_of(groups) or "")
    if limits.existing and limits.existing.may_hide_limits_of(user):
        raise NotAllowed("Slurm does not tell gpudesk your limits.", "Ask the administrator for more time.")
    if not (allowed and rules):
        raise NotAllowed(
            "You could not start this notebook now, so it cannot be extended.", "Save your work."
        )
    hours = max(rules.max_hours, extras.max_hours)
    return min(hours, allowed.minutes / 60) if allowed.minutes else hours
