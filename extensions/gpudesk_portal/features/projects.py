"""The page on which people create projects, and choose their members."""

from typing import Any

from gpudesk.adapters import storage
from gpudesk.app.site import Site
from gpudesk.core.database import directory_cache
from gpudesk_portal.page import Page, routes_of


class ProjectsPage(Page):
    section, template = "projects", "projects.html"
    actions = ("create-project", "add-members", "remove-members", "close-project")

    async def facts(self) -> dict[str, Any]:
        assert self.site.projects
        members, is_admin = await self.db(directory_cache.read, "members"), self.site.is_admin(self.groups)
        return {
            "projects": [
                {
                    "project": project,
                    "members": members.get(project.name, []),
                    "folder": storage.team_folder(self.site, project.name),
                    "account": self.site.names.project_account(project.name),
                    "is_own": is_admin or project.owner == self.name,
                }
                for project in sorted(self.records.projects, key=lambda project: not project.is_open)
                if is_admin or self.name in (project.owner, *members.get(project.name, []))
            ],
            "may_create": is_admin or self.groups & set(self.site.projects.created_by),
        }


def routes(site: Site) -> list[Any]:
    return routes_of(ProjectsPage)
