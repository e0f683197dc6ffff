"""Stands in the editor for a shell of the GPU job. `tools.gpu_terminal` is its end in JupyterLab's terminal."""

import asyncio
import contextlib
import json
import time
from typing import Any

from aiohttp import ClientWebSocketResponse, WSMsgType

from gpudesk.core.errors import Refusal
from gpudesk_notebook.on_demand.gpu_job import GpuJob
from gpudesk_notebook.on_demand.link import BROKEN, Link

ENTER, CTRL_C, CTRL_D = "\r", "\x03", "\x04"
# Leaves a full-screen program's screen, and forgets its colours.
PLAIN_SCREEN = "\x1b[?1047l\x1b[!p"
AGAIN = "Press Enter for a new shell on the GPU."


class GpuTerminal:
    def __init__(self, job: GpuJob, screen: asyncio.StreamWriter) -> None:
        self._job, self._screen = job, screen
        self._folder = ""
        self._size: list[Any] = []
        self._shell: ClientWebSocketResponse | None = None
        self._session: asyncio.Task[None] | None = None
        self.used_at = time.monotonic()

    @property
    def is_busy(self) -> bool:
        """While it waits for the GPU. What runs in the shell is for the GPU job to tell."""
        return bool(self._session and not self._session.done() and not self._shell)

    def stop_waiting(self) -> None:
        if self._session and self.is_busy:
            self._session.cancel()
            self._say(f"The place in the queue is given up. {AGAIN}")

    async def serve(self, keys: asyncio.StreamReader) -> None:
        """Until the terminal or its shell is closed. Each line is a message of terminado's, or the folder."""
        try:
            with contextlib.suppress(OSError):
                async for line in keys:
                    await self._take(json.loads(line))
        finally:
            if self._session:
                self._session.cancel()
            self._screen.close()

    async def _take(self, message: list[Any]) -> None:
        kind, text = message[:2]
        if kind == "set_size":
            self._size = message
        else:
            self.used_at = time.monotonic()
        if shell := self._shell:
            # A command that is typed while the job is given back would be cut off.
            if not self._job.takes_cells:
                await self._job.settled()
            with contextlib.suppress(*BROKEN):
                await shell.send_json(message)
        elif kind == "folder" or (kind == "stdin" and ENTER in text and not self.is_busy):
            self._folder = self._folder or text
            self._session = asyncio.create_task(self._run_shell())
        elif kind == "stdin" and CTRL_C in text:
            self.stop_waiting()
        elif kind == "stdin" and CTRL_D in text:
            self._screen.close()

    def _say(self, text: str) -> None:
        self._screen.write(f"gpudesk: {text}\n".replace("\n", "\r\n").encode())

    async def _show_news(self) -> None:
        async for news in self._job.each_news():
            self._say(news)

    async def _run_shell(self) -> None:
        showing = asyncio.create_task(self._show_news())
        try:
            async with self._job.held() as link:
                name = (await link.call("POST", "api/terminals", {"cwd": self._folder}))["name"]
                self._shell = shell = await link.terminal(name)
        except (Refusal, *BROKEN) as problem:
            self._say(f"{str(problem).strip()} {AGAIN}")
            return
        finally:
            showing.cancel()
        try:
            has_exited = await self._carry(shell)
        finally:
            self._shell = None
            await _close(link, name, shell)
        if has_exited and not link.farewell:
            self._screen.close()
        else:
            self._folder = link.folders.get(name, self._folder)
            self._screen.write(f"{PLAIN_SCREEN}\r\n".encode())
            self._say(f"The GPU job has ended. {link.farewell or 'It was lost.'} {AGAIN}")

    async def _carry(self, shell: ClientWebSocketResponse) -> bool:
        """Returns whether the shell has exited."""
        with contextlib.suppress(*BROKEN):
            await shell.send_json(self._size)
            async for frame in shell:
                kind, text = json.loads(frame.data) if frame.type == WSMsgType.TEXT else ("", "")
                if kind == "disconnect":
                    return True
                if kind == "stdout":
                    self.used_at = time.monotonic()
                    self._screen.write(text.encode())
                    await self._screen.drain()
        return False


async def _close(link: Link, name: str, shell: ClientWebSocketResponse) -> None:
    with contextlib.suppress(*BROKEN):
        if not (link.farewell or link.closed.is_set()):
            await link.call("DELETE", f"api/terminals/{name}")
        await shell.close()
