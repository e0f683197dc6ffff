"""The page on which admins watch the cloud's budget, and pick the trade-off between cost and waiting."""

from typing import Any

from sqlalchemy import Connection

from gpudesk.app.site import Site
from gpudesk.features.cloud import store
from gpudesk.features.cloud.settings import CloudSite
from gpudesk_portal.page import Page, routes_of


class CloudPage(Page):
    section, template = "cloud", "cloud.html"
    actions = ("choose-cloud-point",)

    async def facts(self) -> dict[str, Any]:
        before = self.get_query_argument("before", "")

        def read(connection: Connection) -> dict[str, Any]:
            decisions = store.decisions(connection, int(before[:9]) if before.isdecimal() else None)
            return {
                "budget": store.budget_status(connection, CloudSite.of(self.site)),
                "rentals": store.open_rentals(connection).values(),
                "policy": store.policy_summary(connection),
                "choice": store.choice(connection),
                "decisions": decisions,
                "has_more": len(decisions) == store.PAGE,
            }

        return await self.db(read)


def routes(site: Site) -> list[Any]:
    return routes_of(CloudPage)
