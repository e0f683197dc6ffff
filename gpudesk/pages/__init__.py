"""The frame that the hub's and the portal's pages share, and who sees which link in it."""

from collections.abc import Collection
from pathlib import Path

from gpudesk.deployment import PORTAL_SERVICE
from gpudesk.policy import names
from gpudesk.policy.records import Records
from gpudesk.site import Site

TEMPLATES = Path(__file__).parent
PORTAL = f"/services/{PORTAL_SERVICE}/"
TITLES = {
    "applications": "Applications",
    "data": "Data sets",
    "cluster": "Cluster",
    "usage": "Usage",
    "cost": "Own or rent",
    "cloud": "Cloud",
    "courses": "Courses",
    "projects": "Projects",
    "grants": "More GPUs",
    "pool": "GPU pool",
    "team": "Team",
    "messages": "Messages",
    "audit": "Audit trail",
}


def pools_of(site: Site, groups: Collection[str]) -> list[str]:
    """The partitions whose grants someone may see: as a user, as an approver, or as an admin."""
    own = site.partitions_of(site.group_of(groups))
    return [
        name
        for name, p in site.partitions.items()
        if p.approval and (name in own or site.is_admin(groups) or set(p.approval.approvers) & set(groups))
    ]


def portal_pages(site: Site, user: str, groups: Collection[str], records: Records) -> list[str]:
    is_admin, group = site.is_admin(groups), site.group_of(groups)
    has_team = any(rules.team_page for rules in site.groups.values())
    is_open = {
        "courses": site.courses
        and (
            is_admin
            or set(site.courses.instructors) & set(groups)
            or any(user in c.staff for c in records.courses)
        ),
        "projects": site.projects
        and (
            is_admin
            or set(site.projects.created_by) & set(groups)
            or any(names.project_group(project.name) in groups for project in records.projects)
        ),
        "grants": pools_of(site, groups),
        "pool": site.pool and (is_admin or site.pool.servers_of(user) or site.pool.is_approver(groups)),
        "team": has_team and (is_admin or (group and site.groups[group].team_page)),
        "applications": group,
        "data": True,
        "cluster": True,
        "usage": True,
        "cost": is_admin,
        "cloud": is_admin and site.burst,
        "messages": True,
        "audit": is_admin,
    }
    return [page for page in TITLES if is_open[page]]


def links(site: Site, user: str, groups: Collection[str], records: Records) -> dict[str, str]:
    return {"Rules": "/hub/rules"} | {
        TITLES[page]: PORTAL + page for page in portal_pages(site, user, groups, records)
    }
