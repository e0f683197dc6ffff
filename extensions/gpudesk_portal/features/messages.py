"""The pages of someone's messages, and of the audit trail."""

from typing import Any

from gpudesk.app.site import Site
from gpudesk.core.database import events
from gpudesk.runtime.worker_client import ask_worker
from gpudesk_portal.page import Page, routes_of


class MessagesPage(Page):
    section, template = "messages", "messages.html"

    async def facts(self) -> dict[str, Any]:
        messages = await self.db(events.inbox, self.name)
        if not all(message.is_read for message in messages):
            await ask_worker(self.site, "mark-read", {"up_to": messages[0].id}, self.name)
        return {"messages": messages}


class AuditPage(Page):
    section, template = "audit", "audit.html"

    async def facts(self) -> dict[str, Any]:
        before = self.get_query_argument("before", "")
        found = await self.db(
            events.trail, int(before[:12]) if before.isascii() and before.isdigit() else None
        )
        return {"events": found, "has_more": len(found) == events.PAGE}


def routes(site: Site) -> list[Any]:
    return routes_of(MessagesPage, AuditPage)
