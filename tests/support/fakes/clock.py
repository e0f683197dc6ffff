"""A clock that runs like the real one, and that a test can put forward."""

import asyncio
import contextlib
import threading
import time
from datetime import UTC, datetime, timedelta

from gpudesk.core.clock import Clock

SETTLE_SECONDS = 10


def next_morning():
    """Far from midnight, so that no test meets a new day by chance."""
    return (datetime.now(UTC) + timedelta(days=1)).replace(hour=8, minute=0, second=0).timestamp()


class FakeClock(Clock):
    """Serves several event loops at once."""

    def __init__(self, start=None):
        self._ahead = (start or next_morning()) - time.monotonic()
        self._changed = threading.Condition()
        self._asleep = {}
        self._awake = set()
        self.on_advance = []
        self.is_held_up = lambda: False
        """Whether a call is kept waiting on purpose, so that not everyone can come to rest."""

    def time(self):
        return time.monotonic() + self._ahead

    monotonic = time

    async def sleep(self, seconds):
        await (self.wait(asyncio.Event(), seconds) if seconds > 0 else asyncio.sleep(0))

    async def wait(self, event, seconds):
        if event.is_set():
            return
        task, waiting = asyncio.current_task(), asyncio.ensure_future(event.wait())
        with self._changed:
            self._asleep[task] = (self.time() + seconds, waiting)
            self._rests(task)
        try:
            await asyncio.wait([waiting], timeout=seconds)
        finally:
            waiting.cancel()
            with self._changed:
                self._asleep.pop(task, None)
                self._awake.add(task)
            task.remove_done_callback(self._rests)
            task.add_done_callback(self._rests)

    def _rests(self, task):
        with self._changed:
            self._awake.discard(task)
            self._changed.notify_all()

    def expect_to_sleep(self, tasks):
        """For those that have just been started, and so have never slept."""
        with self._changed:
            for task in set(tasks) - self._asleep.keys():
                self._awake.add(task)
                task.add_done_callback(self._rests)

    def advance(self, seconds=0, **more):
        """Takes what `timedelta` takes. Whoever is due wakes once, and has finished that round on return."""
        self.settle()
        self._ahead += timedelta(seconds=seconds, **more).total_seconds()
        for tell in self.on_advance:
            tell()
        with self._changed:
            for task, (due, waiting) in list(self._asleep.items()):
                if due <= self.time():
                    with contextlib.suppress(RuntimeError):  # Its service has stopped.
                        waiting.get_loop().call_soon_threadsafe(waiting.cancel)
                        self._awake.add(task)
        self.settle()

    def advance_to(self, moment):
        self.advance(max(0, moment - self.time()))

    def settle(self):
        """Waits until all who have woken sleep again."""
        for _ in range(SETTLE_SECONDS * 20):
            with self._changed:
                if self._changed.wait_for(lambda: not self._awake, 0.05) or self.is_held_up():
                    return
