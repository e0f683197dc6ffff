"""The page that lists data sets, and on which instructors register theirs."""

from typing import Any

from gpudesk.app.site import Site
from gpudesk.core import names
from gpudesk.core.shared_folder import read_shared
from gpudesk.features.datasets.permissions import groups_to_share_with
from gpudesk.runtime.published import published
from gpudesk_portal.page import Page, routes_of


class DataPage(Page):
    section, template = "data", "data.html"
    actions = ("register-data-set", "withdraw-data-set")

    async def facts(self) -> dict[str, Any]:
        is_admin, found = self.site.is_admin(self.groups), await read_shared(published, self.site)
        edited = self.get_query_argument("edit", ""), self.name
        titles = {names.course_group(course.name): course.title for course in self.records.courses}
        titles |= {names.project_group(project.name): project.title for project in self.records.projects}
        return {
            "data_sets": [
                one for one in found.data_sets if is_admin or one.is_open_to(self.name, self.groups)
            ],
            "is_admin": is_admin,
            "titles_of": lambda groups: [titles.get(group, group) for group in groups],
            "edited": next((one for one in self.records.data_sets if (one.name, one.owner) == edited), None),
            "readers": groups_to_share_with(self.site, self.name, self.groups, self.records),
        }


def routes(site: Site) -> list[Any]:
    return routes_of(DataPage)
