"""Who may open which of its pages."""

from collections.abc import Collection

from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.records import Records


def partitions_shown_to(site: BaseSite, groups: Collection[str]) -> list[str]:
    """The partitions whose grants someone may see: as a user, as an approver, or as an admin."""
    own = site.partitions_of(site.group_of(groups))
    return [
        name
        for name, p in site.partitions.items()
        if p.approval and (name in own or site.is_admin(groups) or set(p.approval.approvers) & set(groups))
    ]


def links(site: BaseSite, user: str, groups: Collection[str], records: Records) -> dict[str, str]:
    return {"grants": "More GPUs"} if partitions_shown_to(site, groups) else {}
