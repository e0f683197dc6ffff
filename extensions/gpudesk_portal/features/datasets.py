"""The page that lists data sets, and on which instructors register theirs."""

from typing import Any

from gpudesk.app.site import Site
from gpudesk.core.shared_folder import read_shared
from gpudesk.features.datasets.permissions import groups_to_share_with
from gpudesk.runtime.published import published
from gpudesk_portal.page import Page, routes_of


class DataPage(Page):
    section, template = "data", "data.html"
    actions = ("register-data-set", "withdraw-data-set")

    async def facts(self) -> dict[str, Any]:
        is_admin, found = self.site.is_admin(self.groups), await read_shared(published, self.site)
        return {
            "data_sets": [
                one for one in found.data_sets if is_admin or one.is_open_to(self.name, self.groups)
            ],
            "is_admin": is_admin,
            "readers": groups_to_share_with(self.site, self.name, self.groups, self.records),
        }


def routes(site: Site) -> list[Any]:
    return routes_of(DataPage)
