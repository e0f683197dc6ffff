"""The pages for data sets and applications."""

from typing import Any

from tornado import web

from gpudesk.data.sharing import groups_to_share_with
from gpudesk.pages import PORTAL
from gpudesk.published import published
from gpudesk.shared_folder import read_shared
from gpudesk_portal.page import Page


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


ROUTES: list[Any] = [
    (PORTAL + DataPage.section, DataPage),
    # Only the hub can submit a job as a user.
    (f"{PORTAL}applications", web.RedirectHandler, {"url": "/hub/applications", "permanent": False}),
]
