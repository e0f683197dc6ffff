"""Who may open which of its pages."""

from collections.abc import Collection

from gpudesk.core import names
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.records import Records


def links(site: BaseSite, user: str, groups: Collection[str], records: Records) -> dict[str, str]:
    is_open = site.projects and (
        site.is_admin(groups)
        or set(site.projects.created_by) & set(groups)
        or any(names.project_group(project.name) in groups for project in records.projects)
    )
    return {"projects": "Projects"} if is_open else {}
