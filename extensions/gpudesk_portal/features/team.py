"""The page that shows a team who is on which GPU."""

from typing import Any

from gpudesk.adapters.slurm.staleness import staleness
from gpudesk.app.site import Site
from gpudesk.core.database import directory_cache
from gpudesk_portal.handler import SNAPSHOT_SECONDS
from gpudesk_portal.page import Page, routes_of


class TeamPage(Page):
    section, template = "team", "team.html"

    async def facts(self) -> dict[str, Any]:
        watcher = self.portal.watcher
        snapshot = await watcher.snapshot.recent(SNAPSHOT_SECONDS / 5, patience=2)
        contacts = await self.db(directory_cache.read, "contact")
        jobs = (
            [j for j in snapshot.jobs.values() if (j.gpus or j.shards) and j.node and not j.has_ended]
            if snapshot
            else []
        )
        teams = [group for group, rules in self.site.groups.items() if rules.team_page]
        nodes = {
            node
            for group in teams
            for p in self.site.partitions_of(group)
            for node in self.site.partitions[p].nodes
        }
        return {
            "note": staleness(watcher.snapshot)
            or (snapshot and snapshot.hides_jobs and "Slurm hides its jobs from gpudesk."),
            "nodes": {
                name: [(job, contacts.get(str(job.uid))) for job in jobs if job.node == name]
                for name in self.site.nodes
                if name in nodes
            },
        }


def routes(site: Site) -> list[Any]:
    return routes_of(TeamPage)
