"""The pages for sharing GPUs: projects, grants, the team, messages and the audit trail."""

from datetime import datetime, timedelta
from typing import Any

from gpudesk import pages, storage
from gpudesk.database import copies, events, grants
from gpudesk.policy import names, node_limits
from gpudesk.slurm.staleness import staleness
from gpudesk.slurm.watcher import Watcher
from gpudesk_portal.base import SNAPSHOT_SECONDS
from gpudesk_portal.page import Page


class ProjectsPage(Page):
    section, template = "projects", "projects.html"
    actions = ("create-project", "add-members", "remove-members", "close-project")

    async def facts(self) -> dict[str, Any]:
        assert self.site.projects
        members, is_admin = await self.db(copies.read, "members"), self.site.is_admin(self.groups)
        return {
            "projects": [
                {
                    "project": project,
                    "members": members.get(project.name, []),
                    "folder": storage.team_folder(self.site, project.name),
                    "account": names.project_account(project.name),
                    "is_own": is_admin or project.owner == self.name,
                }
                for project in sorted(self.records.projects, key=lambda project: not project.is_open)
                if is_admin or self.name in (project.owner, *members.get(project.name, []))
            ],
            "may_create": is_admin or self.groups & set(self.site.projects.created_by),
        }


class GrantsPage(Page):
    section, template = "grants", "grants.html"
    actions = ("ask", "approve", "deny", "object", "give-up")

    async def facts(self) -> dict[str, Any]:
        site, pools = self.site, pages.pools_of(self.site, self.groups)
        approvals = {name: approval for name in pools if (approval := site.partitions[name].approval)}
        today = datetime.now(site.zone).date()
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


class TeamPage(Page):
    section, template = "team", "team.html"

    async def facts(self) -> dict[str, Any]:
        watcher: Watcher = self.settings["watcher"]
        snapshot = await watcher.snapshot.recent(SNAPSHOT_SECONDS / 5, patience=2)
        contacts = await self.db(copies.read, "contact")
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


class MessagesPage(Page):
    section, template = "messages", "messages.html"

    async def facts(self) -> dict[str, Any]:
        messages = await self.db(events.inbox, self.name)
        if not all(message.is_read for message in messages):
            await self.db(events.mark_read, self.name, messages[0].id)
        return {"messages": messages}


class AuditPage(Page):
    section, template = "audit", "audit.html"

    async def facts(self) -> dict[str, Any]:
        before = self.get_query_argument("before", "")
        found = await self.db(
            events.trail, int(before[:12]) if before.isascii() and before.isdigit() else None
        )
        return {"events": found, "has_more": len(found) == events.PAGE}
