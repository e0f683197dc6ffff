"""Who may open which of its pages."""

from collections.abc import Collection

from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.records import Records


def links(site: BaseSite, user: str, groups: Collection[str], records: Records) -> dict[str, str]:
    teams = [name for name, rules in site.groups.items() if rules.team_page]
    return {"team": "Team"} if teams and (site.is_admin(groups) or site.group_of(groups) in teams) else {}
