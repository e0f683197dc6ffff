"""From a person's groups, courses and grants to what they are offered."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from gpudesk.adapters.slurm.association_limits import JobLimits
from gpudesk.adapters.slurm.job_request import Resources
from gpudesk.adapters.slurm.limits import Limits
from gpudesk.core.job_reports import Share
from gpudesk.core.settings.site import BaseSite, Group, Profile
from gpudesk.policy import node_limits
from gpudesk.policy.existing_accounts import job_limits_for
from gpudesk.policy.records import NO_RECORDS, Course, Project, Records

SHORTEST_MINUTES = 15


@dataclass(frozen=True)
class Offer:
    profile_name: str
    profile: Profile
    """With no more CPUs and memory than the group may have, and off the nodes with other GPUs."""
    group: str
    rules: Group
    account: str
    qos: str
    gpus: range
    gpus_rule: str
    """The site file's key that sets the end of `gpus`."""
    max_hours: int
    gpu_hours: int | None
    per_gpu: int = 1
    is_best_effort: bool = False
    granted: int = 0
    course: Course | None = None
    projects: tuple[Project, ...] = ()
    gpu_model: str = ""
    """Slurm's type for the profile's GPU, if it has one."""
    job_limits: JobLimits | None = None
    """At a site with accounts of its own."""
    can_grow: ClassVar[bool] = True
    """Whether a job may have more CPUs and memory than the profile's."""

    @property
    def name(self) -> str:
        return f"{self.course.name}:{self.profile_name}" if self.course else self.profile_name

    @property
    def title(self) -> str:
        return self.profile.title

    @property
    def images(self) -> list[str]:
        """The first is the default. "" is the cluster's own Python."""
        return [self.course.image] if self.course and self.course.image else ["", *self.rules.images]

    def most_minutes(self, gpus: int, gpu_minutes_left: int | None) -> int:
        """Slurm never starts a job that could overrun its owner's GPU hours, so none is offered."""
        minutes = gpu_minutes_left if gpu_minutes_left is not None else self.gpu_hours and self.gpu_hours * 60
        if minutes is None or not gpus:
            return self.max_hours * 60
        return min(self.max_hours * 60, minutes * self.per_gpu // gpus)

    def most_hours(self, gpus: int, gpu_minutes_left: int | None) -> float:
        """In steps of the shortest run, as it is offered. 0 if none fits."""
        if gpus and gpu_minutes_left is not None and gpu_minutes_left < SHORTEST_MINUTES:
            return 0  # Slurm has closed the account then, for shares too.
        return self.most_minutes(gpus, gpu_minutes_left) // SHORTEST_MINUTES * SHORTEST_MINUTES / 60


def may_log_in(site: BaseSite, groups: Collection[str]) -> bool:
    return any(group in groups for group in site.login_groups)


def teaches(site: BaseSite, records: Records, user: str, groups: Collection[str]) -> bool:
    is_instructor = site.courses and set(site.courses.instructors) & set(groups)
    return bool(is_instructor) or any(user in course.staff for course in records.courses)


def is_staff(site: BaseSite, records: Records, user: str, groups: Collection[str]) -> bool:
    """Whether someone decides anything for others."""
    deciding = {
        *site.admin_groups,
        *site.approver_groups,
        *(site.projects.created_by if site.projects else ()),
    }
    return bool(deciding & set(groups)) or teaches(site, records, user, groups)


def offers_for(
    site: BaseSite,
    groups: Collection[str],
    records: Records = NO_RECORDS,
    user: str = "",
    limits: Limits | None = None,
) -> dict[str, Offer]:
    if not (group := site.group_of(groups)):
        return {}
    projects = tuple(records.projects_of(groups)) if site.projects else ()
    offers, rules, extras = [], records.rules_of(site, user, group), records.extras_of(user)
    for name, profile in site.profiles.items():
        if name in rules.profiles:
            offer = _offer(site, group, rules, name, records.grants.get((user, profile.partition)))
            offers.append(replace(offer, projects=projects) if profile.gpu else offer)
        elif name in extras.profiles:
            offer, account = _offer(site, group, rules, name, None), site.names.exception_account(name)
            offers.append(offer if site.slurm.has_own_accounts else replace(offer, account=account))
    if courses := site.courses:
        # Staff get the card that the students get.
        in_class = records.rules_of(site, user, courses.students_group)
        for course in records.courses_of(groups):
            course = course if course.image in courses.images else replace(course, image="")
            for name in (name for name in course.profiles if name in courses.profiles):
                offer = _offer(site, group, rules, name, None)
                hours = offer.max_hours if offer.is_best_effort else min(offer.max_hours, in_class.max_hours)
                gpus = offer.gpus[: in_class.max_gpus]
                gpu_hours = min(course.hours_of(user), courses.max_gpu_hours) + extras.gpu_hours
                offer = replace(offer, course=course, account=site.names.course_account(course.name))
                offers.append(replace(offer, gpus=gpus, max_hours=hours, gpu_hours=gpu_hours))
    return {offer.name: offer for offer in _within_slurms_limits(site, offers, user, groups, limits)}


def course_cpu_offer(
    site: BaseSite, course: Course, groups: Collection[str], limits: Limits | None = None
) -> Offer | None:
    """For the jobs without a GPU that a course runs as its owner, whose `groups` these are."""
    if not (site.courses and (group := site.group_of(groups))):
        return None
    listed = [*site.groups[site.courses.students_group].profiles, *site.groups[group].profiles]
    plain = sorted((name for name in listed if not site.profiles[name].gpu), key=lambda n: n == site.editor)
    account = site.names.course_account(course.name)
    own = (_offer(site, group, site.groups[group], name, None) for name in plain)
    offers = [replace(offer, course=course, account=account) for offer in own]
    return next(iter(_within_slurms_limits(site, offers, course.owner, groups, limits)), None)


def _within_slurms_limits(
    site: BaseSite, offers: list[Offer], user: str, groups: Collection[str], limits: Limits | None
) -> list[Offer]:
    if not site.slurm.has_own_accounts:
        return offers
    return [
        _cut_to_slurm_limits(offer, allowed)
        for offer in offers
        for profile, account in [(site.profiles[offer.profile_name], offer.account if offer.course else "")]
        if isinstance(allowed := job_limits_for(site, user, groups, profile, limits, account), JobLimits)
    ]


def _cut_to_slurm_limits(offer: Offer, allowed: JobLimits) -> Offer:
    caps = {"cpus": allowed.cpus, "memory_gb": allowed.memory_mb and allowed.memory_mb // 1024}
    sizes = {key: (min(getattr(offer.profile, key), cap), cap) for key, cap in caps.items() if cap}
    fitting = [cap // size for size, cap in sizes.values() if size]
    most = min([offer.gpus[-1], *fitting, allowed.gpus or offer.gpus[-1]])
    return replace(
        offer,
        profile=offer.profile.model_copy(update={key: size for key, (size, _) in sizes.items()}),
        account=allowed.account,
        qos=allowed.qos,
        gpus=range(offer.gpus[0], most + 1),
        gpus_rule=offer.gpus_rule if most == offer.gpus[-1] else "Slurm's limits",
        max_hours=min(offer.max_hours, allowed.minutes // 60) if allowed.minutes else offer.max_hours,
        job_limits=allowed,
    )


def _offer(site: BaseSite, group: str, rules: Group, name: str, granted: int | None) -> Offer:
    profile = site.profiles[name]
    partition, per_gpu = site.partitions[profile.partition], site.per_gpu(profile)
    hours = partition.best_effort_hours or rules.max_hours
    if not profile.gpu:
        qos = site.names.cpu_qos_of(profile.partition)
        return Offer(
            name,
            profile,
            group,
            rules,
            site.names.account_of(group),
            qos,
            range(1),
            "",
            hours,
            rules.gpu_hours,
        )
    caps = {"cpus": rules.cpus_per_gpu, "memory_gb": rules.memory_gb_per_gpu}
    profile = profile.model_copy(
        update={key: min(getattr(profile, key), max(1, cap // per_gpu)) for key, cap in caps.items() if cap}
    )
    if not site.gres_type(profile.gpu):
        # Slurm gives any model to a job that names no type.
        others = [n for n in partition.nodes if site.nodes[n].gpus and profile.gpu not in site.nodes[n].gpus]
        profile = profile.model_copy(update={"exclude": list(dict.fromkeys(profile.exclude + others))})
    # The site file may have changed since the grant.
    granted = min(granted, partition.approval.max_gpus) if granted and partition.approval else 0
    is_granted = granted > (partition.max_gpus or granted)
    table = f"partitions.{profile.partition}"
    limits = {
        f"{table}.approval": granted if is_granted else None,
        f"groups.{group}.max_gpus": None if is_granted else rules.max_gpus,
        f"{table}.max_gpus": None if is_granted else partition.max_gpus,
        f"{table}.leave_one_gpu": node_limits.per_job(site, profile.partition).get(profile.gpu or ""),
        f"profiles.{name}": 1 if profile.share else site.most_that_fit(profile),
    }
    rule, most = min(((key, limit) for key, limit in limits.items() if limit), key=lambda item: item[1])
    qos = (
        site.names.best_effort_qos_of(group) if partition.best_effort_hours else site.names.gpu_qos_of(group)
    )
    return Offer(
        *(name, profile, group, rules, site.names.account_of(group)),
        qos=site.names.granted_qos_of(group, profile.partition, granted) if is_granted else qos,
        gpus=range(1, most + 1),
        gpus_rule=rule,
        max_hours=hours,
        gpu_hours=rules.gpu_hours,
        per_gpu=per_gpu,
        gpu_model=site.gres_type(profile.gpu),
        is_best_effort=bool(partition.best_effort_hours),
        granted=granted if is_granted else 0,
    )


def share_instead(offers: Iterable[Offer], job: Resources | None) -> dict[str, Any] | None:
    """For a job's report: a share of the same GPU that its owner may have. A course's is for that course's work."""
    if not (job and job.gpus) or job.share:
        return None
    for offer in offers:
        profile = offer.profile
        is_alike = (profile.partition, offer.gpu_model) == (job.partition, job.gpu_model)
        if profile.share and is_alike and (not offer.course or offer.account == job.account):
            return Share(profile.title, offer.per_gpu, profile.cpus, profile.memory_gb)._asdict()
    return None
