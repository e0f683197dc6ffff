"""A student's requests. Jobs import this, so it needs only the standard library. Its calls block."""

import base64
import json
import os
import ssl
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.features.courses.assignments import own_folder

PORTAL_URL = "GPUDESK_PORTAL_URL"
SECONDS = 200
Ask = Callable[[str, dict[str, str]], tuple[int, str, Any]]
"""From an action and its fields to the worker's status, message and result."""


def ask_portal(action: str, fields: dict[str, str]) -> tuple[int, str, Any]:
    """From a notebook, with its token and certificate."""
    tls = ssl.create_default_context(cafile=os.environ["JUPYTERHUB_SSL_CLIENT_CA"])
    tls.load_cert_chain(os.environ["JUPYTERHUB_SSL_CERTFILE"], os.environ["JUPYTERHUB_SSL_KEYFILE"])
    # A user's https_proxy is for the internet.
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
    )
    headers = {
        "Authorization": f"token {os.environ['JUPYTERHUB_API_TOKEN']}",
        "Content-Type": "application/json",
    }
    request = urllib.request.Request(
        f"{os.environ[PORTAL_URL]}api/{action}", json.dumps(fields).encode(), headers
    )
    try:
        try:
            answer = json.load(opener.open(request, timeout=SECONDS))
        except urllib.error.HTTPError as refusal:
            answer = json.load(refusal)
        return answer["status"], answer["message"], answer.get("result")
    except (OSError, ValueError, KeyError):
        raise Unavailable(
            "The portal is not answering.", "Try again. The same files never count twice."
        ) from None


class Client:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    def _call(self, action: str, **fields: str) -> tuple[str, Any]:
        status, message, result = self._ask(action, fields)
        if status != 200:
            raise Refusal(message, "")
        return message, result

    def overview(self) -> dict[str, Any]:
        return dict(self._call("list-assignments")[1])

    def fetch(self, course: str, name: str) -> str:
        _, packed = self._call("fetch-assignment", course=course, assignment=name)
        return own_folder.put(own_folder.folder_of(course, name), base64.b64decode(packed))

    def hand_in(self, course: str, name: str, source: Path | None = None) -> str:
        packed, left_out = own_folder.pack(source or own_folder.folder_of(course, name))
        receipt, _ = self._call(
            "hand-in", course=course, assignment=name, files=base64.b64encode(packed).decode()
        )
        others = (
            f". Left out, as links to folders or special files: {', '.join(left_out[:5])}" if left_out else ""
        )
        return receipt + others
