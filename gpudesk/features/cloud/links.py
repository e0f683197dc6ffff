"""Who may open which of its pages."""

from collections.abc import Collection

from gpudesk.features.cloud.settings import CloudSite
from gpudesk.policy.records import Records


def links(site: CloudSite, user: str, groups: Collection[str], records: Records) -> dict[str, str]:
    return {"cloud": "Cloud"} if site.burst and site.is_admin(groups) else {}
