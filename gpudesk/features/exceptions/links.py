"""Who may open which of its pages."""

from collections.abc import Collection

from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.records import Records


def links(site: BaseSite, user: str, groups: Collection[str], records: Records) -> dict[str, str]:
    return {"exceptions": "Exceptions"} if site.group_of(groups) or site.is_admin(groups) else {}
