"""The assignments and announcements of the user's courses, as the panel shows and its buttons use them."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from gpudesk.core.errors import Refusal
from gpudesk.core.threads import in_own_thread
from gpudesk.features.courses.assignments import own_folder
from gpudesk.features.courses.assignments.client import Client, ask_portal
from gpudesk_notebook.tabs.messages import Outcome

NEWS_SECONDS, SHOWN_SECONDS = 3600, 14 * 86400


class Assignment(NamedTuple):
    about: dict[str, Any]
    """As the portal gives it."""
    fetched: str
    """The checksum of the files that the user has. Empty if they have none."""


class Assignments:
    def __init__(self) -> None:
        self.listed: list[Assignment] = []
        self._announcements: list[dict[str, Any]] = []
        self._client = Client(ask_portal)

    def announcements(self, seconds: float = SHOWN_SECONDS) -> list[dict[str, Any]]:
        return [one for one in self._announcements if one["at"] > time.time() - seconds]

    async def refresh(self) -> None:
        """While the portal is away, what it last said stays."""
        with contextlib.suppress(Refusal):
            await asyncio.wrap_future(in_own_thread(self._read))

    def _read(self) -> None:
        overview = self._client.overview()
        self._announcements = overview["announcements"]
        self.listed = [
            Assignment(one, own_folder.fetched(own_folder.folder_of(one["course"], one["name"])).get("", ""))
            for one in overview["assignments"]
        ]

    async def fetch(self, target: str, root: str) -> Outcome:
        """`root` is the file browser's."""
        outcome = await self._act(self._client.fetch, target)
        folder = own_folder.folder_of(*target.partition("/")[::2])
        if outcome["worked"] and folder.is_relative_to(root):
            outcome["folder"] = str(folder.relative_to(Path(root)))
        return outcome

    async def hand_in(self, target: str) -> Outcome:
        return await self._act(self._client.hand_in, target)

    async def _act(self, action: Callable[[str, str], str], target: str) -> Outcome:
        course, _, name = target.partition("/")
        if not any((one.about["course"], one.about["name"]) == (course, name) for one in self.listed):
            return Outcome(worked=False, text="You have no such assignment.")
        try:
            text = await asyncio.wrap_future(in_own_thread(lambda: action(course, name)))
        except Refusal as refusal:
            return Outcome(worked=False, text=str(refusal))
        await self.refresh()
        return Outcome(worked=True, text=text)
