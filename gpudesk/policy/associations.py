"""The site file's rules and FreeIPA's groups, as Slurm's accounts and associations."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from gpudesk.adapters.slurm.accounting import Accounting, Settings
from gpudesk.adapters.slurm.limits import BILLING_PER_GPU, Limits
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy import node_limits
from gpudesk.policy.offers import SHORTEST_MINUTES, Offer, course_cpu_offer, offers_for
from gpudesk.policy.qos import by_model, duration, wanted_qos
from gpudesk.policy.records import NO_RECORDS, Elsewhere, Records

GroupsOf = Mapping[str, Collection[str]]
Member = tuple[str, str]
"""An account and a user."""

# Slurm refuses to delete an association that has jobs, and would forget its used GPU hours.
# MaxJobs would not do, as the QOS's own limit on jobs takes its place.
CLOSED = {"GrpJobs": "0", "GrpSubmitJobs": "0"}
# Without a limit for each job, Slurm takes one that its owner's hours cannot cover, and lets it wait.
NO_GPU_JOB = "billing=1"


def used_up(limits: Limits) -> frozenset[Member]:
    return frozenset(
        (account, user)
        for user, times in limits.gpu_time.items()
        for account, time in times.items()
        if time.minutes_left is not None and time.minutes_left < SHORTEST_MINUTES
    )


def wanted_accounting(
    site: BaseSite,
    groups_of: GroupsOf,
    records: Records = NO_RECORDS,
    without_hours: Collection[Member] = (),
    turns: Mapping[str, str] | None = None,
) -> Accounting:
    """`turns` is by user, from `account_in_turn`."""
    own: dict[Member, Settings] = {}
    others: dict[Member, Settings] = {}
    by_exception: dict[str, set[str]] = {}
    for user, groups in groups_of.items():
        if profiles := site.profiles.keys() & records.extras_of(user).profiles:
            by_exception.setdefault(site.group_of(groups) or "", set()).update(profiles)
        elsewhere = records.elsewhere.get(user, Elsewhere())
        for account, offers in _offers_by_account(site, user, groups, records).items():
            of_group = site.names.account_of(offers[0].group)
            settings = _association(site, account, offers, (account, user) in without_hours, elsewhere)
            if settings["GrpTRES"] and account != ((turns or {}).get(user) or of_group):
                # Slurm lets a job wait for this limit, where it would refuse one over a limit on GPUs.
                settings = {**settings, "GrpJobs": "0"}
            (own if account == of_group else others)[account, user] = settings
    # A user's first account becomes their default, so the groups' accounts go first.
    members = own | others
    accounts: dict[str, Settings] = {site.names.account_of(group): {} for group in site.groups}
    accounts |= {account: {} for account, _ in others if account.startswith(site.names.exceptions)}
    parents = {}
    if shared := site.projects:
        accounts[site.names.projects] = {}
        at_once = [f"billing={shared.max_gpus * BILLING_PER_GPU}"] if shared.max_gpus else []
        for account in (site.names.project_account(project.name) for project in records.projects):
            parents[account] = site.names.projects
            accounts[account] = {
                "GrpTRES": ",".join([*at_once, *by_model(node_limits.per_project(site))]),
                "GrpJobs": str(shared.max_gpu_jobs or ""),
                "GrpTRESMins": _gpu_time(shared.gpu_hours),
            }
    if site.courses:
        accounts[site.names.courses] = {}
        for account in (site.names.course_account(course.name) for course in records.courses):
            accounts[account], parents[account] = {}, site.names.courses
    return Accounting(
        wanted_qos(site, by_exception, has_pods=bool(records.elsewhere)), accounts, members, parents=parents
    )


def _offers_by_account(
    site: BaseSite, user: str, groups: Collection[str], records: Records
) -> dict[str, list[Offer]]:
    by_account: dict[str, list[Offer]] = {}
    for offer in offers_for(site, groups, records, user).values():
        for account in [
            offer.account,
            *(site.names.project_account(project.name) for project in offer.projects),
        ]:
            by_account.setdefault(account, []).append(offer)
    for course in (course for course in records.courses_of(groups) if course.owner == user):
        if (for_grading := course_cpu_offer(site, course, groups)) and for_grading.account in by_account:
            by_account[for_grading.account].append(for_grading)
    return by_account


def _association(
    site: BaseSite, account: str, offers: list[Offer], is_without_hours: bool, elsewhere: Elsewhere
) -> Settings:
    first = offers[0]
    with_gpu = [offer for offer in offers if offer.profile.gpu]
    # The job filter moves a job from the default QOS to the one for its partition.
    base = [site.names.gpu_qos_of(first.group)] if with_gpu else []
    preferred = [*(offer.qos for offer in with_gpu if offer.granted), *base, first.qos]
    shared = site.projects.gpu_hours if site.projects and account.startswith(site.names.projects) else None
    budget = min(filter(None, [first.gpu_hours, shared]), default=None)
    # Pods are charged to the group's account.
    taken = elsewhere.gpu_minutes if account == site.names.account_of(first.group) else 0
    at_once = first.rules.max_gpus and max(first.rules.max_gpus, *(offer.granted for offer in offers))
    gpus_left = max(0, at_once - elsewhere.gpus) if at_once and elsewhere.gpus else None
    return {
        "QOS": ",".join(sorted({*base, *(offer.qos for offer in offers)})),
        "DefaultQOS": preferred[0],
        "MaxWall": duration(first.rules.max_hours),
        "GrpTRES": "" if gpus_left is None else f"billing={gpus_left * BILLING_PER_GPU}",
        "GrpTRESMins": _gpu_time(first.gpu_hours, taken),
        "MaxTRES": ",".join(_not_granted_to_course(site, offers)) if first.course else "",
        "MaxTRESMins": NO_GPU_JOB if is_without_hours else _gpu_time(budget, taken),
        **dict.fromkeys(CLOSED, ""),
    }


def _not_granted_to_course(site: BaseSite, offers: list[Offer]) -> set[str]:
    """The job filter knows only what any course may have."""
    assert site.courses

    def resources(profiles: Collection[str]) -> set[str]:
        chosen = (site.profiles[name] for name in profiles)
        return {f"gres/{'shard' if profile.share else 'gpu'}:{profile.gpu}=0" for profile in chosen}

    return resources(site.courses.profiles) - resources([offer.profile_name for offer in offers])


def _gpu_time(hours: int | None, less_minutes: int = 0) -> str:
    return "" if hours is None else f"billing={max(1, (hours * 60 - less_minutes) * BILLING_PER_GPU)}"


def with_leavers_closed(
    site: BaseSite, groups_of: GroupsOf, records: Records, wanted: Accounting, actual: Accounting
) -> Accounting:
    """A group that FreeIPA gives as empty or missing is more likely a fault, so nobody loses anything by it."""
    answered = {group for groups in groups_of.values() for group in groups}
    ended = {
        *(site.names.project_account(project.name) for project in records.projects if not project.is_open),
        *(site.names.course_account(course.name) for course in records.courses if not course.is_open),
        *(account for account in actual.accounts if account.startswith(site.names.exceptions)),
    }
    doubtful = {
        account for account in wanted.accounts if site.names.group_behind(account) not in answered
    } - ended
    of_groups = {site.names.account_of(group) for group in site.groups}
    in_doubt = {
        user
        for (account, user), settings in actual.members.items()
        if account in doubtful and account in of_groups and not settings.get("GrpSubmitJobs")
    }
    closed = {
        (account, user): CLOSED
        for account, user in actual.members.keys() - wanted.members.keys()
        if account in ended
        or (account in wanted.accounts and account not in doubtful and user not in in_doubt)
    }
    return replace(wanted, members={**wanted.members, **dict(sorted(closed.items()))})


def without_former_limits(wanted: Accounting, actual: Accounting) -> Accounting:
    """An association with no default QOS was made below a parent account, whose limits nothing keeps up now."""
    lifted = {
        member: {"GrpTRESRunMins": "", **settings}
        for member, settings in wanted.members.items()
        if settings != CLOSED and member in actual.members and not actual.members[member]["DefaultQOS"]
    }
    return replace(wanted, members={**wanted.members, **lifted})


def site_accounts(site: BaseSite, actual: Accounting) -> dict[str, list[str]]:
    """By user, those that gpudesk did not make and that take jobs."""
    found: dict[str, list[str]] = {}
    for (account, user), settings in actual.members.items():
        if not site.names.is_own(account) and settings.get("GrpSubmitJobs") != "0":
            found.setdefault(user, []).append(account)
    return found


def new_default_accounts(
    site: BaseSite, wanted: Accounting, actual: Accounting, former: Mapping[str, str]
) -> dict[str, str]:
    """Plain sbatch needs a default account that takes its jobs. Slurm makes a newcomer's first one the default."""
    own: dict[str, str] = {}
    for (account, user), settings in wanted.members.items():
        if settings != CLOSED:
            own.setdefault(user, account)
    of_site, found = site_accounts(site, actual), {}
    for user, default in actual.default_accounts.items():
        is_closed = wanted.members.get((default, user)) == CLOSED
        is_taken_over = default and default not in wanted.accounts and not site.slurm.parent_account
        if user in own and (is_closed or is_taken_over):
            found[user] = own[user]
        elif is_closed and user in of_site:
            found[user] = former_default(of_site[user], former.get(user))
    return found


def former_default(accounts: list[str], remembered: str | None) -> str:
    return remembered if remembered in accounts else accounts[0]
