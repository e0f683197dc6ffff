"""Who may open which of its pages."""

from collections.abc import Collection

from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.records import Records


def links(site: BaseSite, user: str, groups: Collection[str], records: Records) -> dict[str, str]:
    return {"help-desk": "Help desk", "leavers": "Leavers"} if site.is_admin(groups) else {}
