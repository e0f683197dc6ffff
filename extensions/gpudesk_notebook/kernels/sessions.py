"""Tells each kernel which notebook it serves. JupyterLab names that only after the kernel has started."""

import contextlib
import shutil
from collections.abc import Awaitable, Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jupyter_server.services.sessions import sessionmanager
from tornado.web import HTTPError

from gpudesk_notebook.job import job_folder
from gpudesk_notebook.kernels.default_python import WITHOUT_GPU
from gpudesk_notebook.variables import store
from gpudesk_notebook.variables.notebook_file import NotebookFile

SWITCH_ANYWAY = "Mend that, or restart the kernel to switch without them."


def file_of(kernel_id: str) -> NotebookFile:
    return NotebookFile(job_folder.path("notebooks") / kernel_id)


def offer_cloudpickle() -> None:
    """It is one file of plain Python, which any kernel can load from here."""
    package = find_spec("cloudpickle")
    assert package and package.origin
    with contextlib.suppress(OSError):
        shutil.copyfile(
            Path(package.origin).with_name("cloudpickle.py"), job_folder.path(f"{job_folder.CLOUDPICKLE}.py")
        )


def start_fresh(kernel_id: str) -> None:
    """What the kernel had is given up. What it had not yet loaded is only set aside."""
    file = file_of(kernel_id)
    with contextlib.suppress(OSError):
        for state in store.of_notebook(file.get("notebook")) if file.get("notebook") else ():
            if state.id == file.get("state"):
                state.file.unlink()
            elif state.file.suffix != store.ASIDE:
                state.as_(store.ASIDE)


class SessionManager(sessionmanager.SessionManager):
    hand_over: Callable[[str], Awaitable[str]] | None = None

    async def save_session(self, *arguments: Any, **options: Any) -> Any:
        return self._announced(await super().save_session(*arguments, **options))  # type: ignore[no-untyped-call]

    async def update_session(self, session_id: str, **changes: Any) -> None:
        if self.hand_over and "kernel_id" in changes:
            old = (await self.get_session(session_id=session_id))["kernel"]  # type: ignore[no-untyped-call]
            new = self.kernel_manager.get_kernel(changes["kernel_id"])
            is_switch = {old["name"], new.kernel_name} == {"python3", WITHOUT_GPU}
            if is_switch and (problem := await self.hand_over(old["id"])):
                await self.kernel_manager.shutdown_kernel(changes["kernel_id"], now=True)
                raise HTTPError(409, f"The variables cannot go along: {problem}. {SWITCH_ANYWAY}")
        await super().update_session(session_id, **changes)  # type: ignore[no-untyped-call]
        self._announced(await self.get_session(session_id=session_id))  # type: ignore[no-untyped-call]

    def _announced(self, session: dict[str, Any]) -> dict[str, Any]:
        kernel = self.kernel_manager.get_kernel(session["kernel"]["id"])
        # A console may share a notebook's kernel.
        if session["type"] == "notebook" or not kernel.serves:
            kernel.serves = {key: session[key] for key in ("path", "name", "type")}
            if kernel.relay:
                kernel.relay.rename()
        if session["type"] == "notebook":
            path = Path(self.contents_manager.root_dir, session["path"].lstrip("/"))
            file_of(session["kernel"]["id"]).set("notebook", str(path))
        return session
