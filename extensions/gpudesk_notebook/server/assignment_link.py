"""Where a link to an assignment ends: it is fetched, and JupyterLab opens it."""

import asyncio
from pathlib import Path
from typing import Any

from jupyter_server.base.handlers import JupyterHandler
from jupyter_server.utils import url_escape
from tornado import web

from gpudesk.features.courses.assignments import own_folder
from gpudesk_notebook.status.sampler import Sampler

ROUTE = "/gpudesk/assignment/([a-z0-9-]+)/([a-z0-9-]+)"


class Handler(JupyterHandler):
    def initialize(self, sampler: Sampler, **_: Any) -> None:
        self._assignments = sampler.status.assignments

    @web.authenticated
    async def get(self, course: str, name: str) -> None:
        folder, root = own_folder.folder_of(course, name), self.contents_manager.root_dir
        await self._assignments.refresh()
        outcome = await self._assignments.fetch(f"{course}/{name}", root)
        # What they have fetched before opens also while the portal is away.
        if not (files := await asyncio.to_thread(own_folder.fetched, folder)):
            raise web.HTTPError(404, "%s", outcome["text"])
        first = min((path for path in files if path.endswith(".ipynb") and "/" not in path), default="")
        target = (folder / first).relative_to(root) if folder.is_relative_to(root) else Path()
        self.redirect(f"{self.base_url}lab/tree/{url_escape(str(target))}")
