"""Gets the editor its one GPU job, and gives that back."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from gpudesk.core.errors import Refusal
from gpudesk.core.job_config import STOP_SECONDS, GpuJobStatus
from gpudesk_notebook.on_demand.link import BROKEN, Link
from gpudesk_notebook.tabs.messages import Kept, Outcome

RETRY_SECONDS = 2
NEWS_SECONDS = 0.5
ASKING = "Asking for a GPU."
HUB_IS_DOWN = "Waiting for the hub, which is not answering."
AGAIN = "Try again."
AskHub = Callable[[str, str], Awaitable[GpuJobStatus | None]]


class GpuJob:
    def __init__(self, ask_hub: AskHub, on_outcome: Callable[[Outcome], None]) -> None:
        self._ask_hub, self._on_outcome = ask_hub, on_outcome
        self._turn = asyncio.Lock()
        """Held while the job is got or given back. Cells wait meanwhile."""
        self.saving = asyncio.Lock()
        self._link: Link | None = None
        self._is_asked_for = False
        self.wanted_by = 0
        self.news, self.place = ASKING, ""
        """The second is for the status bar."""
        self.obstacles: list[str] = []
        self._held_seconds, self._held_since = 0.0, 0.0

    @property
    def link(self) -> Link | None:
        return self._link if self._link and not self._link.closed.is_set() else None

    @property
    def takes_cells(self) -> bool:
        return bool(self.link and not self.link.farewell and not self._turn.locked())

    @property
    def held_seconds(self) -> float:
        return self._held_seconds + (time.monotonic() - self._held_since if self._link else 0)

    @contextlib.asynccontextmanager
    async def held(self) -> AsyncIterator[Link]:
        """Waits for the job, and keeps it from being given back meanwhile. Raises Refusal."""
        self.wanted_by += 1
        try:
            async with self._turn:
                if self.link and self.link.farewell:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self.link.closed.wait(), STOP_SECONDS)
                if self._link and (self._link.farewell or not self.link):
                    await self._release()
                yield self._link or await self._start()
        finally:
            self.wanted_by -= 1

    async def each_news(self) -> AsyncIterator[str]:
        shown = ""
        while True:
            if self.news != shown:
                yield (shown := self.news)
            await asyncio.sleep(NEWS_SECONDS)

    async def settled(self) -> None:
        async with self._turn:
            pass

    async def clean_up(self) -> None:
        """Gives up a place that nobody waits for any more, and a job whose line has broken."""
        if not self._turn.locked() and not self.link and (self._link or self._is_asked_for):
            async with self._turn:
                await self._release()

    async def park(self, force: bool) -> list[Kept]:
        """Sets `obstacles`, and keeps the job if there are any."""
        async with self._turn, self.saving:
            kept, self.obstacles = [], []
            if link := self.link:
                with contextlib.suppress(*BROKEN):
                    answer = await link.call("POST", "gpudesk/save", {"force": force})
                    kept, self.obstacles = [Kept(*each) for each in answer["kept"]], answer["obstacles"]
                    link.folders = answer["folders"]
                    if not self.obstacles:
                        link.losses = [each.sentence for each in kept if each.how != "whole"]
                    link.farewell = link.farewell or ("" if self.obstacles else "It was given back.")
                if link.farewell:
                    await self._release()
                elif not self.obstacles:
                    self.obstacles = ["The GPU job is not answering."]
            return kept

    async def _start(self) -> Link:
        self.news, self.place, self._is_asked_for = ASKING, "", True
        status = await self._ask("POST")
        while "access" not in status:
            if status["state"] == "ended":
                self._is_asked_for = False
                raise Refusal(f"No GPU was to be had. {status['text']}", "")
            position, self.news = status.get("position"), status["text"]
            self.place = (
                ", ".join(filter(None, [f"place {position}", status.get("wait")])) if position else ""
            )
            status = await (
                self._ask("POST") if status["state"] == "running" else self._ask("GET", status["state"])
            )
        link = Link(status["access"], self._on_outcome)
        link.remark = status.get("remark", "")
        try:
            await link.open()
        except BROKEN as error:
            raise Refusal(
                f"The GPU job has started, but cannot be reached from here: {error}.", AGAIN
            ) from None
        self._link, self._held_since, self.obstacles = link, time.monotonic(), []
        return link

    async def _ask(self, method: str, after: str = "") -> GpuJobStatus:
        while not (status := await self._ask_hub(method, after)):
            self.news = HUB_IS_DOWN
            await asyncio.sleep(RETRY_SECONDS)
        return status

    async def _release(self) -> None:
        """If the hub does not hear of it, a job that runs ends by itself, and `clean_up` tries again."""
        link, self._held_seconds, self._link = self._link, self.held_seconds, None
        self.news, self.place, self.obstacles = ASKING, "", []
        if link:
            await link.close()
        self._is_asked_for = not await self._ask_hub("DELETE", "")
