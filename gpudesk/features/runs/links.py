"""Who may open which of its pages."""

from collections.abc import Collection

from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.records import Records


def links(site: BaseSite, user: str, groups: Collection[str], records: Records) -> dict[str, str]:
    return {"runs": "Runs", "applications": "Applications"} if site.group_of(groups) else {}
