"""The admins' first page, and the one on those who have left."""

from typing import Any
from urllib.parse import quote

from gpudesk.adapters.slurm.staleness import staleness
from gpudesk.app.site import Site
from gpudesk.core.database import events
from gpudesk.features.exceptions import store as exceptions
from gpudesk.features.grants import store as grants
from gpudesk.features.people import starts
from gpudesk.features.pool import store as pool
from gpudesk.runtime.worker_client import ask_worker
from gpudesk_portal.handler import SNAPSHOT_SECONDS
from gpudesk_portal.page import Page, routes_of

DAY = 86400


class HelpDeskPage(Page):
    section, template = "help-desk", "help_desk.html"

    async def get(self, **_: str) -> None:
        if not (who := self.get_query_argument("who", "")):
            await super().get()
            return
        answer = await ask_worker(self.site, "find-person", {"who": who}, self.name)
        if answer.status == 200:
            self.redirect(f"/hub/people/{quote(answer.result, safe='')}")
        else:
            await self.fail(answer.status, answer.message)

    async def facts(self) -> dict[str, Any]:
        query = self.portal.watcher.snapshot
        snapshot = await query.recent(SNAPSHOT_SECONDS, patience=2)
        nodes = snapshot.nodes if snapshot else {}
        jobs = [job for job in snapshot.jobs.values() if not job.has_ended] if snapshot else []
        asked: dict[str, list[Any]] = {
            "exceptions": [one for one in await self.db(exceptions.unfinished) if one.state == "asked"],
            "grants": [one for one in await self.db(grants.unfinished) if one.state == "asked"],
            "pool": (await self.db(pool.read)).in_state("asked"),
        }
        return {
            "note": staleness(query),
            "out_of_service": [
                name for name in self.site.nodes if name in nodes and not nodes[name].in_service
            ],
            "waiting": sum(job.is_waiting for job in jobs),
            "jobs": len(jobs),
            "asked": {page: len(requests) for page, requests in asked.items() if requests},
            "unread": sum(not message.is_read for message in await self.db(events.inbox, self.name)),
            "failed": await self.db(starts.failed_since, self.portal.clock.time() - DAY),
            "who": self.get_query_argument("who", ""),
        }


class LeaversPage(Page):
    section, template = "leavers", "leavers.html"
    actions = ("hand-over-home", "hand-over-course", "hand-over-project", "hand-over-data-set")

    async def facts(self) -> dict[str, Any]:
        answer = await ask_worker(self.site, "list-leavers", {}, self.name)
        return {"leavers": answer.result, "note": answer.message}


def routes(site: Site) -> list[Any]:
    return routes_of(HelpDeskPage, LeaversPage)
