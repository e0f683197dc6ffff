"""The page on which people ask for an exception, and admins give them."""

from datetime import timedelta
from functools import partial
from typing import Any

from gpudesk.app.site import Site
from gpudesk.features.exceptions import choices, store
from gpudesk.policy.rules_in_words import extras_in_words
from gpudesk_portal.page import Page, routes_of


class ExceptionsPage(Page):
    section, template = "exceptions", "exceptions.html"
    actions = ("give-exception", "ask-exception", "approve-exception", "deny-exception", "end-exception")

    async def facts(self) -> dict[str, Any]:
        site, today = self.site, self.portal.clock.today(self.site.zone)
        is_admin = site.is_admin(self.groups)
        return {
            "is_admin": is_admin,
            "rows": [row for row in await self.db(store.recent) if is_admin or row.user == self.name],
            "words": partial(extras_in_words, site),
            "whose": self.get_query_argument("user", ""),
            "profiles": choices.profiles_for(site, None if is_admin else site.group_of(self.groups)),
            "today": today,
            "usual_day": today + timedelta(days=14),
            "latest_day": today + timedelta(days=choices.MOST_DAYS),
        }


def routes(site: Site) -> list[Any]:
    return routes_of(ExceptionsPage)
