"""Every rule of a site: its key, its words for users, and what holds people to it."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from gpudesk.adapters.slurm.limits import Limits
from gpudesk.core.durations import in_words
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.wording import count
from gpudesk.policy import node_limits
from gpudesk.policy.existing_accounts import job_limits_for
from gpudesk.policy.offers import Offer, offers_for
from gpudesk.policy.records import Extras, Records

SLURM = "Slurm enforces"
WATCHED = "gpudesk watches"
HUB = "The hub enforces"
JOB_SUBMIT = "job_submit.lua"
BELOW_PARENT = {"max_hours": "MaxWall", "max_gpus": "GrpTRES", "gpu_hours": "GrpTRESRunMins"}


class Rule(NamedTuple):
    key: str
    words: str
    enforced_by: str
    how: str


def all_rules(site: BaseSite) -> list[Rule]:
    return [
        *(rule for group in site.groups for rule in _of_group(site, group)),
        *(rule for partition in site.partitions for rule in _of_partition(site, partition)),
        *_of_projects(site),
        *_of_courses(site),
        *_of_everyone(site),
    ]


def rules_for(
    site: BaseSite,
    groups: Collection[str],
    user: str = "",
    limits: Limits | None = None,
    extras: Extras | None = None,
) -> dict[str, list[Rule]]:
    """Those that concern one person, under headings."""
    group = site.group_of(groups)
    sections = {f"For you, as one of {group}": _of_group(site, group)} if group else {}
    if extras:
        words = f"You have {extras_in_words(site, extras)}."
        sections["By exception"] = iter([Rule("gpudesk exception", words, SLURM, "the person's association")])
    own = [site.profiles[name] for name in site.groups[group].profiles] if group else []
    for partition in dict.fromkeys(profile.partition for profile in own):
        titles = [profile.title for profile in own if profile.partition == partition and profile.gpu]
        heading = f"In the partition {partition} ({'; '.join(titles) or 'no GPU'})"
        sections[heading] = _of_partition(site, partition)
    for offer in offers_for(site, groups, user=user, limits=limits).values():
        sections[f"Slurm's limits for {offer.profile.title}"] = _of_slurm(offer)
    sections |= {"For each project": _of_projects(site), "For everyone": _of_everyone(site)}
    return {heading: listed for heading, rules in sections.items() if (listed := list(rules))}


def extras_in_words(site: BaseSite, extras: Extras) -> str:
    parts = [
        extras.gpu_hours and f"{count(extras.gpu_hours, 'more GPU hour')} a {site.scheduling.period}",
        extras.storage_gb and f"{extras.storage_gb} GB more storage",
        extras.max_hours and f"jobs of up to {count(extras.max_hours, 'hour')}",
        *(f'the profile "{site.profiles[n].title if n in site.profiles else n}"' for n in extras.profiles),
    ]
    return " and ".join(part for part in parts if part)


def explain_access(
    site: BaseSite, user: str, groups: Collection[str], records: Records, limits: Limits | None = None
) -> Iterator[str]:
    """What someone may use, and which rule says so."""
    offers = offers_for(site, groups, records, user, limits)
    if passed_over := [name for name in site.groups if name in groups][1:]:
        yield f"The rules are those of [groups.{site.group_of(groups)}], which comes before {', '.join(passed_over)}."
    group = site.group_of(groups)
    for name, profile in site.profiles.items():
        if name not in offers and group and name in site.groups[group].profiles:
            yield f"{name}: no. [groups.{group}] grants it, but {job_limits_for(site, user, groups, profile, limits)}."
        elif name not in offers:
            granting = [f"[groups.{group}]" for group, rules in site.groups.items() if name in rules.profiles]
            yield f"{name}: no. It is granted by {', '.join(granting) or 'no group'}."
    for name, offer in offers.items():
        source = f"the course {offer.course.name}" if offer.course else f"[groups.{offer.group}]"
        account, qos = offer.account or "(the default)", offer.qos or "(the default)"
        yield f"{name}: yes, by {source}, as Slurm account {account} with QOS {qos}."
        if offer.profile.gpu:
            unit = "share" if offer.profile.share else "GPU"
            yield f"  up to {count(offer.gpus[-1], unit)} ({offer.gpus_rule}) for {offer.max_hours} hours"
        if offer.projects:
            yield f"  may be charged to: {', '.join(project.name for project in offer.projects)}"
    for heading, rules in rules_for(site, groups, user, limits, records.exceptions.get(user)).items():
        yield f"\n{heading}"
        yield from (f"  {rule.words} ({rule.key})" for rule in rules)


def _of_group(site: BaseSite, group: str) -> Iterator[Rule]:
    rules, period = site.groups[group], site.scheduling.period
    titles = "; ".join(site.profiles[name].title for name in rules.profiles if name != site.editor)
    if site.slurm.has_own_accounts:
        yield from _of_group_in_the_hub(site, group)
        return
    yield Rule(f"groups.{group}.profiles", f"You may use: {titles}.", SLURM, f"DenyAccounts, {JOB_SUBMIT}")
    worded = {
        "max_hours": ("A job runs for {} at most.", "hour", "MaxWall"),
        "max_gpus": ("You may hold {} at a time, over all your jobs.", "GPU", "MaxTRESPU"),
        "max_gpu_jobs": ("You may run {} at a time. Further ones wait.", "GPU job", "MaxJobsPU"),
        "max_waiting_jobs": ("Besides those, you may have {} in the queue.", "job", "MaxSubmitJobsPU"),
        "gpu_hours": (
            f"You have {{}} a {period}. A job starts only if all of it fits.",
            "GPU hour",
            "GrpTRESMins",
        ),
        "cpus_per_gpu": ("A job may take {} for each GPU.", "CPU", JOB_SUBMIT),
        "memory_gb_per_gpu": ("A job may take {} of memory for each GPU.", "GB", JOB_SUBMIT),
    }
    for key, (words, noun, how) in worded.items():
        if (value := getattr(rules, key)) is not None:
            yield Rule(f"groups.{group}.{key}", words.format(count(value, noun)), SLURM, how)
    yield from _quota(site, f"groups.{group}", "Your home folder", rules.storage_gb)
    if behind := [name for name, other in site.groups.items() if other.priority < rules.priority]:
        words = f"Your jobs start ahead of those of: {', '.join(behind)}."
        yield Rule(f"groups.{group}.priority", words, SLURM, "QOS Priority")


def _of_group_in_the_hub(site: BaseSite, group: str) -> Iterator[Rule]:
    rules, how = site.groups[group], "sbatch is not held to it"
    # Without hours, members may run under accounts of the site's own.
    parent = rules.gpu_hours and site.slurm.parent_account
    yield Rule(f"groups.{group}.profiles", "The launch page shows what you may use.", HUB, how)
    worded = {
        "max_hours": ("A notebook runs for {} at most.", "hour"),
        "max_gpus": ("A notebook may have {}.", "GPU"),
        "gpu_hours": (
            f"You have {{}} a {site.scheduling.period}. A job starts only if all of it fits.",
            "GPU hour",
        ),
        "cpus_per_gpu": ("A notebook may take {} for each GPU.", "CPU"),
        "memory_gb_per_gpu": ("A notebook may take {} of memory for each GPU.", "GB"),
    }
    for key, (words, noun) in worded.items():
        if value := getattr(rules, key):
            holder = (
                (SLURM, f"{limit} below {parent}")
                if parent and (limit := BELOW_PARENT.get(key))
                else (HUB, how)
            )
            yield Rule(f"groups.{group}.{key}", words.format(count(value, noun)), *holder)
    yield from _quota(site, f"groups.{group}", "Your home folder", rules.storage_gb)


def _of_slurm(offer: Offer) -> Iterator[Rule]:
    if not (allowed := offer.job_limits):
        return
    whole_gpus = offer.profile.gpu and not offer.profile.share
    gpus, jobs = allowed.gpus_at_once if whole_gpus else None, allowed.jobs_at_once
    worded = [
        allowed.minutes and f"A job runs for {in_words(allowed.minutes * 60)} at most.",
        whole_gpus and allowed.gpus and f"A job may take {count(allowed.gpus, 'GPU')}.",
        allowed.cpus and f"A job may take {count(allowed.cpus, 'CPU')}.",
        allowed.memory_mb and f"A job may take {allowed.memory_mb // 1024} GB of memory.",
        gpus and f"You may hold {count(gpus.most, 'GPU')} at a time, over all such jobs.",
        jobs and f"You may run {count(jobs.most, 'job')} at a time. Further ones wait.",
    ]
    yield from (Rule("Slurm", words, SLURM, "the site's own limits") for words in worded if words)


def _of_partition(site: BaseSite, name: str) -> Iterator[Rule]:
    partition, grace = site.partitions[name], in_words(site.scheduling.grace_minutes * 60)
    if partition.max_gpus:
        words = f"You may hold {count(partition.max_gpus, 'GPU')} at a time, over all your jobs."
        yield Rule(f"partitions.{name}.max_gpus", words, SLURM, "MaxTRESPU of the partition's QOS")
    if approval := partition.approval:
        words = (
            f"You can ask for up to {approval.max_gpus} GPUs, for up to {count(approval.max_days, 'day')}."
        )
        yield Rule(f"partitions.{name}.approval", words, SLURM, "a QOS for the holder")
        words = f"If anyone objects, or the grant lapses, jobs over the limit are ended after {grace}."
        yield Rule("scheduling.grace_minutes", words, WATCHED, "scancel")
    if partition.leave_one_gpu:
        key, watched = f"partitions.{name}.leave_one_gpu", node_limits.watched_nodes(site, name)
        yield Rule(key, "Nobody, and no project, holds all GPUs of a node.", SLURM, "limits by GPU model")
        if watched:
            words = "If several jobs together take all the same, the newest goes back into the queue."
            yield Rule(key, words, WATCHED, f"requeue, on {', '.join(watched)}")
    if hours := partition.best_effort_hours:
        words = (
            f"Best effort: a job runs for up to {hours} hours, and makes way for a normal one after {grace}."
        )
        yield Rule(f"partitions.{name}.best_effort_hours", words, SLURM, "preempt/qos, GraceTime")


def _of_projects(site: BaseSite) -> Iterator[Rule]:
    if not (shared := site.projects):
        return
    worded = {
        "max_gpus": ("Its members together may hold {} at a time.", "GPU", "GrpTRES"),
        "max_gpu_jobs": ("Its members together may run {} at a time.", "job", "GrpJobs"),
        "gpu_hours": (f"Its members share {{}} a {site.scheduling.period}.", "GPU hour", "GrpTRESMins"),
    }
    for key, (words, noun, how) in worded.items():
        if value := getattr(shared, key):
            yield Rule(f"projects.{key}", words.format(count(value, noun)), SLURM, f"{how} of its account")
    yield from _quota(site, "projects", "Its team folder", shared.storage_gb)


def _of_courses(site: BaseSite) -> Iterator[Rule]:
    if site.courses and (parent := site.slurm.parent_account):
        how = f"{BELOW_PARENT['gpu_hours']} below {parent}"
        yield Rule("courses.max_gpu_hours", "A course gives each student GPU hours.", SLURM, how)
        yield Rule("courses.profiles", "A course gives its class GPUs.", HUB, "sbatch is not held to it")


def _of_everyone(site: BaseSite) -> Iterator[Rule]:
    order = {
        "fifo": "Jobs start in the order in which they came.",
        "fair-share": "Who has used less starts first.",
    }
    words = f"{order[site.scheduling.order]} A short job may start early if it delays nobody."
    if not site.slurm.has_own_accounts:
        yield Rule("scheduling.order", words, SLURM, "priority/multifactor")
    if idle := site.idle:
        alone, wanted = in_words(idle.minutes * 60), in_words(idle.minutes_while_others_wait * 60)
        words = f"An idle GPU notebook is saved and ended after {alone}, or after {wanted} while others wait."
        yield Rule("idle.minutes", words, WATCHED, "the notebook's own job")
    if site.rules.must_accept:
        words = "You accept these rules before your first notebook, and whenever their text changes."
        how = "the hub starts no notebook; sbatch is not held to it"
        yield Rule("rules.must_accept", words, WATCHED, how)


def _quota(site: BaseSite, table: str, folder: str, gb: int | None) -> Iterator[Rule]:
    key, words = f"{table}.storage_gb", f"{folder} holds {gb} GB."
    if gb and site.storage.quotas:
        yield Rule(key, words, "The file system enforces", site.storage.quotas)
    elif gb:
        yield Rule(key, words, "Nothing enforces", "set storage.quotas")
