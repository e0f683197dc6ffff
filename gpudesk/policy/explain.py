"""What someone may use, and which rule says so."""

from collections.abc import Collection, Iterator

from gpudesk.adapters.slurm.limits import Limits
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.offers import offers_for
from gpudesk.policy.records import Records
from gpudesk.policy.rules import count, rules_for
from gpudesk.policy.site_accounts import terms_for


def explain(
    site: BaseSite, user: str, groups: Collection[str], records: Records, limits: Limits | None = None
) -> Iterator[str]:
    offers = offers_for(site, groups, records, user, limits)
    if passed_over := [name for name in site.groups if name in groups][1:]:
        yield f"The rules are those of [groups.{site.group_of(groups)}], which comes before {', '.join(passed_over)}."
    group = site.group_of(groups)
    for name, profile in site.profiles.items():
        if name not in offers and group and name in site.groups[group].profiles:
            yield f"{name}: no. [groups.{group}] grants it, but {terms_for(site, user, groups, profile, limits)}."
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
    for heading, rules in rules_for(site, groups, user, limits).items():
        yield f"\n{heading}"
        yield from (f"  {rule.words} ({rule.key})" for rule in rules)
