"""The page on which people ask for more GPUs, decide and object."""

from datetime import timedelta
from typing import Any

from gpudesk.app.site import Site
from gpudesk.features.grants import store as grants
from gpudesk.features.grants.links import partitions_shown_to
from gpudesk.policy import node_limits
from gpudesk_portal.page import Page, routes_of


class GrantsPage(Page):
    section, template = "grants", "grants.html"
    actions = ("ask", "approve", "deny", "object", "give-up")

    async def facts(self) -> dict[str, Any]:
        site, pools = self.site, partitions_shown_to(self.site, self.groups)
        approvals = {name: approval for name in pools if (approval := site.partitions[name].approval)}
        today = self.portal.clock.today(site.zone)
        return {
            "grants": [grant for grant in await self.db(grants.recent) if grant.partition in pools],
            "decides": [
                n
                for n, a in approvals.items()
                if site.is_admin(self.groups) or self.groups & set(a.approvers)
            ],
            "today": today,
            "own_pools": {
                name: (node_limits.most_granted(site, name), today + timedelta(days=approval.max_days))
                for name, approval in approvals.items()
                if name in site.partitions_of(site.group_of(self.groups))
            },
        }


def routes(site: Site) -> list[Any]:
    return routes_of(GrantsPage)
