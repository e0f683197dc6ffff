"""With `slurm.parent_account`: the accounts below it, and their members' limits.

Slurm's own count of GPU hours decays and resets as the site's slurm.conf says, so gpudesk counts them. What
someone has left is their GrpTRESRunMins: Slurm starts a job only if it fits in there beside those that run.
"""

from collections.abc import Collection, Iterable, Mapping

from gpudesk.adapters.slurm.accounting import Accounting, Settings, is_raised
from gpudesk.adapters.slurm.association_limits import Numbers
from gpudesk.adapters.slurm.gres import total
from gpudesk.adapters.slurm.sacct import Row
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.associations import CLOSED, GroupsOf, Member
from gpudesk.policy.offers import Offer, offers_for
from gpudesk.policy.records import Elsewhere, Records

# Each step is a change to Slurm's accounting, for everyone with a running job.
STEP_MINUTES = 5


def shares_per_gpu(site: BaseSite) -> int:
    """Slurm has one limit for the shares of all models. 0 if there are none."""
    return max((gpu.shares or 0 for gpu in site.gpus.values()), default=0)


def resources(site: BaseSite) -> dict[str, int]:
    """Those that count as GPUs, with how many of each make one."""
    return {
        name: per_gpu for name, per_gpu in [("gres/gpu", 1), ("gres/shard", shares_per_gpu(site))] if per_gpu
    }


def gpu_minutes(site: BaseSite, run: Row, since: int, now: float) -> float:
    if run.start is None:
        return 0
    gpu = next((site.gpus[gres.model] for gres in run.gres if gres.model in site.gpus), None)
    size = run.gpus + total(run.gres, "shard") / ((gpu and gpu.shares) or shares_per_gpu(site) or 1)
    return size * max(0, (run.end or now) - max(run.start, since) - run.suspended_seconds) / 60


def used_minutes(site: BaseSite, runs: Iterable[Row], since: int, now: float) -> dict[Member, int]:
    """In whole steps."""
    used: dict[Member, float] = {}
    for run in runs:
        used[run.account, run.user] = used.get((run.account, run.user), 0) + gpu_minutes(
            site, run, since, now
        )
    return {
        member: int(steps) * STEP_MINUTES for member, own in used.items() if (steps := own // STEP_MINUTES)
    }


def offers_by_account(
    site: BaseSite, user: str, groups: Collection[str], records: Records
) -> dict[str, list[Offer]]:
    """Their group's account comes first."""
    found: dict[str, list[Offer]] = {}
    for offer in offers_for(site, groups, records, user).values():
        found.setdefault(offer.account if offer.course else site.names.account_of(offer.group), []).append(
            offer
        )
    return found


def wanted_below_parent(
    site: BaseSite,
    groups_of: GroupsOf,
    records: Records,
    actual: Accounting,
    used: Mapping[Member, int],
    of_parent: Numbers,
) -> Accounting:
    parent = site.slurm.parent_account or ""
    parents = {site.names.account_of(group): parent for group in site.groups}
    if site.courses:
        parents[site.names.courses] = parent
        parents |= {site.names.course_account(course.name): site.names.courses for course in records.courses}
    # Closed ones too, or whom the site has blocked would get in here.
    at_home = {user for account, user in actual.members if not site.names.is_own(account)}
    of_groups: dict[Member, Settings] = {}
    of_courses: dict[Member, Settings] = {}
    for user, groups in groups_of.items():
        for account, offers in offers_by_account(site, user, groups, records).items():
            first, member = offers[0], (account, user)
            # One that they have stays, as it may be their default account.
            needs_one = not first.rules.account and (user not in at_home or member in actual.members)
            if first.gpu_hours or first.course or needs_one:
                elsewhere = records.elsewhere.get(user, Elsewhere())
                limits = _association(site, offers, used.get(member, 0), of_parent, elsewhere)
                (of_courses if first.course else of_groups)[member] = limits
    # A newcomer's first account becomes their default.
    return Accounting({}, {account: {} for account in parents}, of_groups | of_courses, parents=parents)


def lowered_budgets(wanted: Accounting, actual: Accounting) -> dict[Member, str]:
    """With the MaxTRESMins that each has now. Without `safe`, Slurm at once ends a job that is over the new one."""
    now = {member: actual.members[member]["MaxTRESMins"] for member in wanted.members.keys() & actual.members}
    return {
        member: old
        for member, old in now.items()
        if is_raised("MaxTRESMins", old, wanted.members[member].get("MaxTRESMins", ""))
    }


def _association(
    site: BaseSite, offers: list[Offer], used: int, of_parent: Numbers, elsewhere: Elsewhere
) -> Settings:
    def each_resource(gpus: int | None, inherited: str = "") -> str:
        amounts = {} if gpus is None else {name: gpus * per_gpu for name, per_gpu in resources(site).items()}
        return ",".join(f"{name}={within(f'{inherited} {name}', amount)}" for name, amount in amounts.items())

    def within(limit: str, wanted: int) -> int:
        """A member's own Max limit would take the place of the parent's."""
        return min(wanted, of_parent.get(limit, wanted))

    first = offers[0]
    caps = [
        first.rules.max_gpus,
        *([site.groups[site.courses.students_group].max_gpus] if first.course and site.courses else []),
    ]
    at_once = min(filter(None, caps), default=None) if any(offer.profile.gpu for offer in offers) else 0
    at_once = at_once and max(0, at_once - elsewhere.gpus)
    budget = first.gpu_hours and max(1, first.gpu_hours * 60 - (0 if first.course else elsewhere.gpu_minutes))
    minutes = within("MaxWall", first.max_hours * 60)
    return {
        "MaxWall": f"{minutes // 1440}-{minutes // 60 % 24:02}:{minutes % 60:02}:00".removeprefix("0-"),
        "GrpTRES": each_resource(at_once),
        "GrpTRESRunMins": each_resource(budget and max(0, budget - used)),
        # With the line above, this tells whoever may see the association how much is used.
        "MaxTRESMins": each_resource(budget, "MaxTRESMins"),
        **dict.fromkeys(CLOSED, ""),
    }
