"""The time of day, and waiting for it to pass. The services are given a clock, so that tests can move it."""

import asyncio
import contextlib
import time
from datetime import date, datetime, tzinfo


class Clock:
    """Time-outs of single calls do not go by it: they guard against a system that hangs."""

    def time(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def today(self, zone: tzinfo) -> date:
        return datetime.fromtimestamp(self.time(), zone).date()

    async def wait(self, event: asyncio.Event, seconds: float) -> None:
        """Until the event is set, or the time has passed."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(event.wait(), seconds)


SYSTEM_CLOCK = Clock()
