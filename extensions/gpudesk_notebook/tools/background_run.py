"""Submits a notebook file as a run with this notebook's profile, for the button in its toolbar."""

import asyncio
import os
import sys
from pathlib import Path
from typing import Any

from jupyter_server.base.handlers import APIHandler
from tornado import web

from gpudesk_notebook.home import login_file

GPUDESK = "from gpudesk.app.cli.main import main; main()"


class RunHandler(APIHandler):
    def initialize(self, options: list[str] | None, **_: Any) -> None:
        self._options = options

    @web.authenticated
    async def post(self) -> None:
        """The command checks the rules, and words the answer."""
        if self._options is None:
            raise web.HTTPError(403, "A notebook on Kubernetes cannot start runs.")
        wish = self.get_json_body() or {}
        file = Path(self.contents_manager.root_dir, str(wish.get("path", "")).lstrip("/"))
        if file.suffix != ".ipynb" or not await asyncio.to_thread(file.parent.is_dir):
            raise web.HTTPError(400, "Give the path of a notebook file.")
        options = [*self._options, *([f"--hours={wish['hours']}"] if wish.get("hours") else [])]
        command = await asyncio.create_subprocess_exec(
            *[sys.executable, "-I", "-c", GPUDESK, "run", *options, *["--mail"] * bool(wish.get("mail"))],
            *["--", f"./{file.name}"],
            cwd=file.parent,
            env=login_file.saved().environment(os.environ),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        job_id, said = (text.decode(errors="replace").strip() for text in await command.communicate())
        lines = [line.removeprefix("gpudesk: ") for line in said.splitlines()]
        self.set_status(400 if command.returncode else 201)
        await self.finish({"job_id": job_id, "message": " ".join(lines if command.returncode else lines[:1])})
