"""With `slurm.accounts = "existing"`: the site file's profiles, cut to what the site's own Slurm allows."""

from collections.abc import Collection, Sequence

from gpudesk.adapters.slurm.association_limits import Cap, JobLimits
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.limits import Limits
from gpudesk.core.settings.site import BaseSite, Profile
from gpudesk.core.status import Quota, unknown_quota


def job_limits_for(
    site: BaseSite,
    user: str,
    groups: Collection[str],
    profile: Profile,
    limits: Limits | None,
    course_account: str = "",
) -> JobLimits | str:
    """Or why Slurm would refuse the profile. Until it has told its limits, only the site file's hold."""
    rules = site.groups[group := site.group_of(groups) or ""]
    with_hours = course_account or (site.names.account_of(group) if rules.gpu_hours else "")
    account = with_hours or profile.account or rules.account or ""
    qos = profile.qos or (None if course_account else rules.qos) or ""
    if not (limits and (accounting := limits.existing)):
        return JobLimits(account, qos)
    if not (partition := accounting.partition(profile.partition)):
        return f"Slurm has no partition {profile.partition}"
    # A group that the site file does not name may be a local one, whose members FreeIPA does not know.
    if partition.groups and partition.groups <= site.groups.keys() and partition.groups.isdisjoint(groups):
        return f"the partition {profile.partition} is for the groups {', '.join(sorted(partition.groups))}"
    held = [each.account for each in accounting.associations.get(user, ())]
    accounts = [account]
    if with_hours and with_hours not in held:
        user = ""  # The worker is about to add them, or has just done so.
    elif held and not account and site.slurm.parent_account:
        accounts = [*(each for each in held if not site.names.is_own(each)), site.names.account_of(group)]
    model = site.gres_type(profile.gpu)
    allowed = next(
        filter(None, (accounting.terms(user, profile.partition, model, a, qos) for a in accounts)), None
    )
    if allowed is None:
        named = " and ".join(f"the {k} {name}" for k, name in [("account", account), ("QOS", qos)] if name)
        return f"Slurm does not let them into {profile.partition} with {named or 'any account and QOS of theirs'}"
    too_little = {
        "runs of under an hour": allowed.minutes is not None and allowed.minutes < 60,
        "no GPU": profile.gpu and not profile.share and allowed.gpus == 0,
        "no CPU": allowed.cpus == 0,
        "under 1 GB of memory": allowed.memory_mb is not None and allowed.memory_mb < 1024,
        "no running job": allowed.jobs_at_once and allowed.jobs_at_once.most == 0,
    }
    return next((f"Slurm's limits give them {what}" for what, holds in too_little.items() if holds), allowed)


def limits_of_job(user: str, job: Job, limits: Limits) -> JobLimits | None:
    if not limits.existing:
        return None
    return limits.existing.terms(user, job.partitions[0], job.gpu_model, job.account, job.qos)


def held_under(cap: Cap | None, jobs: Sequence[Job]) -> list[Job]:
    return [job for job in jobs if not (job.is_waiting or job.has_ended) and (not cap or cap.counts(job))]


def existing_quota(
    site: BaseSite, user: str, groups: Collection[str], jobs: Sequence[Job] | None, limits: Limits
) -> Quota:
    """For the newest GPU job, or else for the first profile with a GPU that is open to the user or their course."""
    quota = unknown_quota()
    group = site.group_of(groups)
    profiles = [site.profiles[name] for name in site.groups[group].profiles] if group else []
    newest_first = sorted(jobs or (), key=lambda job: (len(job.id), job.id), reverse=True)
    in_courses = [
        (site.profiles[name], account)
        for account in limits.gpu_time.get(user, {})
        if account.startswith(site.names.courses) and site.names.group_behind(account) in groups
        for name in (site.courses.profiles if site.courses and group else ())
    ]
    candidates = [
        *(limits_of_job(user, job, limits) for job in newest_first if job.gpus or job.shards),
        *(job_limits_for(site, user, groups, profile, limits) for profile in profiles if profile.gpu),
        *(job_limits_for(site, user, groups, profile, limits, account) for profile, account in in_courses),
    ]
    allowed = next((each for each in candidates if isinstance(each, JobLimits)), None)
    if not (allowed and limits.existing):
        return quota
    if time := limits.gpu_time.get(user, {}).get(allowed.account):
        limit = time.limit_minutes and round(time.limit_minutes / 60, 1)
        quota["gpu_hours"] = {"used": round(time.used_minutes / 60, 1), "limit": limit}
    if limits.existing.may_hide_limits_of(user):
        return quota
    if jobs is not None:
        gpus, count = allowed.gpus_at_once, allowed.jobs_at_once
        quota["gpus"] = {
            "used": sum(j.gpus for j in held_under(gpus, jobs)),
            "limit": gpus.most if gpus else None,
        }
        quota["gpu_jobs"] = {
            "used": sum(bool(count or job.gpus or job.shards) for job in held_under(count, jobs)),
            "limit": count.most if count else None,
        }
    quota["max_hours"] = allowed.minutes and round(allowed.minutes / 60, 1)
    return quota
