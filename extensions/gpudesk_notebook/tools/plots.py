"""TensorBoard and visdom in the launcher. Each has a socket in the job's private folder, and no port.

The server holds the socket, and starts the program for its first visitor, be that the browser or a training
script. jupyter-server-proxy only forwards: its own supervisor would start a program for the browser alone,
and takes SIGTERM over, so that notebooks would no longer be saved at the job's end.
"""

import asyncio
import contextlib
import os
import signal
import socket
import sys
from collections.abc import Iterator
from typing import Any

from gpudesk.features.environments import kernels
from gpudesk_notebook import plot_server
from gpudesk_notebook.job import python_path
from gpudesk_notebook.kernels import default_python

TITLES = {"tensorboard": "TensorBoard", "visdom": "visdom"}
ICON = python_path.PACKAGE / "plots.svg"


def proxy_entries() -> dict[str, dict[str, Any]]:
    return {
        name: {
            "unix_socket": str(plot_server.socket_of(name)),
            "launcher_entry": {"title": title, "icon_path": ICON},
            "new_browser_tab": False,
            # Their pages poll for as long as they are open.
            "update_last_activity": False,
        }
        for name, title in TITLES.items()
    }


class PlotServer:
    def __init__(self, name: str) -> None:
        self._name = name
        self._folder = plot_server.socket_of(name).parent
        self._process: asyncio.subprocess.Process | None = None
        self._serving: asyncio.Task[None] | None = None
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(str(plot_server.socket_of(name)))
        self._socket.listen()

    def wait_for_visitor(self) -> None:
        asyncio.get_running_loop().add_reader(self._socket, self._on_visitor)

    def stop(self) -> None:
        asyncio.get_running_loop().remove_reader(self._socket)
        if self._serving:
            self._serving.cancel()
        if self._process and self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGTERM)

    def _on_visitor(self) -> None:
        asyncio.get_running_loop().remove_reader(self._socket)
        self._serving = asyncio.create_task(self._serve())

    async def _serve(self) -> None:
        try:
            reason = await self._run_until_it_ends()
        except OSError as error:
            reason = f"{TITLES[self._name]} could not be started: {error}."
        self._socket.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                await _turn_away(self._socket.accept()[0], reason)
        self.wait_for_visitor()

    async def _run_until_it_ends(self) -> str:
        log = self._folder / f"{self._name}.log"
        for python in self._pythons():
            with log.open("w") as output:
                self._process = await asyncio.create_subprocess_exec(
                    *[*python, "-m", plot_server.__name__, self._name],
                    stdin=self._socket.fileno(),
                    stdout=output,
                    stderr=output,
                    # In the home folder, a user's own random.py would be imported.
                    cwd=self._folder,
                    env={**os.environ, "PYTHONPATH": ""},
                    start_new_session=True,
                )
            if await self._process.wait() != plot_server.NOT_INSTALLED:
                said = log.read_text(errors="replace")[-2000:]
                return f"{TITLES[self._name]} has stopped. Open it again to restart it.\n\n{said}"
        return (
            f"{TITLES[self._name]} is not installed. Start a notebook with an image that has it, or install "
            f"{self._name} in an environment of your own and add that with `gpudesk kernel add`."
        )

    def _pythons(self) -> Iterator[list[str]]:
        yield default_python.command("python3")
        yield [sys.executable]
        for environment in kernels.added().values():
            if environment.python.exists():
                yield python_path.with_this_package([str(environment.python)])


async def _turn_away(connection: socket.socket, reason: str) -> None:
    loop, body = asyncio.get_running_loop(), reason.encode()
    head = "HTTP/1.1 503 Unavailable\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n"
    with connection, contextlib.suppress(OSError):
        connection.setblocking(False)
        async with asyncio.timeout(5):
            await loop.sock_sendall(connection, f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            # Closing with the request unread would cost the visitor the answer.
            while await loop.sock_recv(connection, 65536):
                pass
