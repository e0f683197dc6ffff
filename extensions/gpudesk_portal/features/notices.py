"""The page on which admins book maintenance and make announcements."""

from typing import Any

from gpudesk.app.site import Site
from gpudesk_portal.page import Page, routes_of


class MaintenancePage(Page):
    section, template = "maintenance", "maintenance.html"
    actions = ("book-maintenance", "announce-to-all", "remove-notice")

    async def facts(self) -> dict[str, Any]:
        return {"coming": self.records.notices}


def routes(site: Site) -> list[Any]:
    return routes_of(MaintenancePage)
