"""Takes what a cell in the GPU job sends to visdom on to the editor's server, whose page the user has open."""

import asyncio
import secrets
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any

import aiohttp
from tornado import httpserver, netutil, web

from gpudesk_notebook.plot_server import socket_of

# visdom starts for its first plot, perhaps in an image.
ANSWER_SECONDS = 120
NO_ANSWER = "The visdom server in JupyterLab's job is not answering."


class ToEditor:
    """In the GPU job. The editor takes no calls from there, so this asks over the line that it has opened."""

    def __init__(self, tell_editor: Callable[[Mapping[str, object]], None]) -> None:
        self._tell_editor = tell_editor
        self._answers: dict[str, asyncio.Future[tuple[int, str]]] = {}

    def listen(self) -> None:
        server = httpserver.HTTPServer(web.Application([(".*", _PlotHandler, {"editor": self})]))
        server.add_socket(netutil.bind_unix_socket(str(socket_of("visdom"))))

    async def post(self, path: str, body: str) -> tuple[int, str]:
        key, answer = secrets.token_hex(8), asyncio.Future[tuple[int, str]]()
        self._answers[key] = answer
        self._tell_editor({"plot": {"key": key, "path": path, "body": body}})
        try:
            return await asyncio.wait_for(answer, ANSWER_SECONDS)
        except TimeoutError:
            return HTTPStatus.SERVICE_UNAVAILABLE, NO_ANSWER
        finally:
            del self._answers[key]

    def on_answer(self, key: str, status: int, text: str) -> None:
        if (answer := self._answers.get(key)) and not answer.done():
            answer.set_result((status, text))


class _PlotHandler(web.RequestHandler):
    def initialize(self, editor: ToEditor) -> None:
        self._editor = editor

    async def post(self) -> None:
        status, text = await self._editor.post(self.request.path, self.request.body.decode())
        self.set_status(status)
        self.write(text)


async def post_here(key: str, path: str, body: str) -> dict[str, Any]:
    """In the editor."""
    try:
        async with (
            aiohttp.ClientSession(connector=aiohttp.UnixConnector(str(socket_of("visdom")))) as session,
            session.post(f"http://localhost/{path.lstrip('/')}", data=body) as reply,
        ):
            return {"key": key, "status": reply.status, "text": await reply.text()}
    except (aiohttp.ClientError, OSError):
        return {"key": key, "status": HTTPStatus.SERVICE_UNAVAILABLE, "text": NO_ANSWER}
