"""code-server at /vscode/, where the node has it. It has a socket in the job's private folder, and no port."""

import asyncio
import contextlib
import json
import os
import shlex
import shutil
import signal
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from jupyter_server_proxy.handlers import AddSlashHandler, NamedLocalProxyHandler
from tornado import web

from gpudesk.core.files import replacing
from gpudesk_notebook.home import login_file
from gpudesk_notebook.job import job_folder, python_path
from gpudesk_notebook.tools import terminal

NAME, PROGRAM = "vscode", "code-server"
START_SECONDS = 60
DATA = Path(".local/share/code-server")
# The calls that its page makes for a key in an editor or a terminal, a click or a scroll. An idle page makes others.
OF_THE_USER = (b"$acceptModelChanged", b"$acceptEditorPropertiesChanged", b"$input")
FIRST_SETTINGS = {
    # A search in the home would read every data set that ~/Shared leads to.
    "search.followSymlinks": False,
    "files.watcherExclude": {f"**/{name}/**": True for name in (".cache", ".gpudesk", ".local")},
    "chat.disableAIFeatures": True,
    "workbench.startupEditor": "none",
}


def _socket() -> Path:
    return job_folder.path(f"{NAME}.socket")


def proxy_entries() -> dict[str, dict[str, Any]]:
    """For the launcher's tile. `VsCode.routes` come before this entry's own."""
    tile = {"title": "VS Code", "icon_path": python_path.PACKAGE / "code.svg"}
    return {NAME: {"unix_socket": str(_socket()), "launcher_entry": tile}} if shutil.which(PROGRAM) else {}


class VsCode:
    def __init__(self, note_use: Callable[[], None], is_editor: bool) -> None:
        self.note_use, self._is_editor = note_use, is_editor
        self._process: asyncio.subprocess.Process | None = None
        self._starting = asyncio.Lock()

    def routes(self) -> list[Any]:
        return [(f"/{NAME}", AddSlashHandler), (f"/{NAME}(/.*)", VsCodeHandler, {"program": self})]

    def stop(self) -> None:
        if self._process and self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    async def ensure_running(self) -> None:
        async with self._starting:
            if self._process and self._process.returncode is None:
                return
            if not (program := shutil.which(PROGRAM)):
                raise web.HTTPError(
                    503, "This node has no VS Code. Ask the administrator to install code-server."
                )
            await asyncio.to_thread(_seed_settings)
            log = job_folder.path(f"{NAME}.log")
            # A module or a login file may bring another Node or other libraries.
            for environment in (login_file.saved().environment(os.environ), os.environ):
                if await self._start(program, await asyncio.to_thread(self._environment, environment), log):
                    return
            said = log.read_text(errors="replace")[-500:]
            raise web.HTTPError(
                503, "VS Code did not start. Is your home folder full? Reload to try again. %s", said
            )

    async def _start(self, program: str, environment: dict[str, str], log: Path) -> bool:
        _socket().unlink(missing_ok=True)
        with log.open("w") as output:
            self._process = await asyncio.create_subprocess_exec(
                *[program, *_arguments()],
                stdin=asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment,
                start_new_session=True,
            )
        for _ in range(10 * START_SECONDS):
            if _socket().exists() or self._process.returncode is not None:
                break
            await asyncio.sleep(0.1)
        if not (has_started := _socket().exists()):
            self.stop()
            await self._process.wait()
        return has_started

    def _environment(self, given: Mapping[str, str]) -> dict[str, str]:
        """The cells' own. Its terminals are made as JupyterLab's are."""
        environment = terminal.with_python(given)
        if self._is_editor:
            environment["PATH"] += (
                f":{job_folder.add_programs('editor-bin', 'tools.gpu_terminal', 'gpu-terminal')}"
            )
        shell, own = job_folder.path("shell"), shlex.quote(environment.get("SHELL", "/bin/sh"))
        opening = shlex.join(job_folder.module_command("tools.terminal"))
        shell.touch(0o700)
        shell.write_text(
            f'#!/bin/sh\nexport SHELL={own}\n[ $# = 0 ] && exec {opening}\nexec /bin/bash "$@"\n'
        )
        # code-server takes these for its own settings.
        for name in ("PORT", "CODE_SERVER_HOST", "VSCODE_IPC_HOOK_CLI", "NODE_OPTIONS"):
            environment.pop(name, None)
        return environment | {
            "SHELL": str(shell),
            # Or it would run the login files for an environment, in which they could take the job's GPUs away.
            "VSCODE_CLI": "1",
            "VSCODE_PROXY_URI": f"{os.environ['JUPYTERHUB_SERVICE_PREFIX']}proxy/{{{{port}}}}/",
        }


def _seed_settings() -> None:
    with contextlib.suppress(OSError):
        (folder := Path.home() / DATA / "User").mkdir(parents=True, exist_ok=True)
        if not (folder / "settings.json").exists():
            with replacing(folder / "settings.json") as draft:
                draft.write_text(json.dumps(FIRST_SETTINGS, indent=2))


def _arguments() -> list[str]:
    (settings := job_folder.path(f"{NAME}.yaml")).write_text("auth: none\n")
    return [
        *(f"--config={settings}", f"--socket={_socket()}", "--socket-mode=600"),
        f"--session-socket={job_folder.path(f'{NAME}-session.socket')}",
        # conda-forge's default is a folder that only root can write to.
        f"--extensions-dir={Path.home() / DATA / 'extensions'}",
        f"--user-data-dir={Path.home() / DATA}",
        # Its own proxy would reach other users' ports.
        *("--disable-proxy", "--disable-telemetry", "--disable-update-check"),
        str(Path.home()),
    ]


class VsCodeHandler(NamedLocalProxyHandler):
    def initialize(self, program: VsCode, **_: Any) -> None:
        self._program, self.unix_socket, self.proxy_base = program, str(_socket()), NAME
        self.update_last_activity = False

    async def prepare(self, *arguments: Any, **options: Any) -> None:
        await super().prepare(*arguments, **options)
        # In the place of the XSRF token, which VS Code does not send.
        if not self.check_origin():
            raise web.HTTPError(403, "Another site's page may not use your VS Code.")
        await self._program.ensure_running()

    def on_message(self, message: str | bytes) -> None:
        if isinstance(message, bytes) and any(call in message for call in OF_THE_USER):
            self._program.note_use()
        super().on_message(message)
