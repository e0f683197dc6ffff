"""The one loop behind everything that a service does again and again."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from gpudesk.core.clock import Clock
from gpudesk.core.errors import Refusal


class Pause(NamedTuple):
    """What a step returns to have another pause than its usual one."""

    seconds: float


class Duty(NamedTuple):
    what: str
    """Completes "Cannot ... for now"."""
    step: Callable[[], Awaitable[object]]
    seconds: float
    """The pause after each step."""
    wake: asyncio.Event | None = None
    """Setting it ends the pause early."""
    shortest_pause: float = 0


async def repeat(duty: Duty, clock: Clock, log: logging.Logger) -> None:
    """For ever. A problem is logged when it first appears, and the step is tried again."""
    wake, last_problem = duty.wake or asyncio.Event(), ""
    while True:
        wake.clear()
        outcome = None
        try:
            outcome, last_problem = await duty.step(), ""
        except Refusal as refusal:
            if refusal.cause != last_problem:
                log.warning("Cannot %s for now. %s %s", duty.what, refusal.cause, refusal.for_log)
            last_problem = refusal.cause
        except Exception:
            log.exception("Failed to %s", duty.what)
        await clock.wait(wake, outcome.seconds if isinstance(outcome, Pause) else duty.seconds)
        await clock.sleep(duty.shortest_pause)


class Backoff:
    """When to try again what has failed: soon at first, then less and less often."""

    def __init__(self, clock: Clock, first_seconds: float, longest_seconds: float) -> None:
        self._clock, self._first, self._longest = clock, first_seconds, longest_seconds
        self._pause, self._until = first_seconds, -math.inf

    @property
    def is_waiting(self) -> bool:
        return self._clock.monotonic() < self._until

    def note(self, has_failed: bool) -> None:
        self._until = self._clock.monotonic() + self._pause if has_failed else -math.inf
        self._pause = min(2 * self._pause, self._longest) if has_failed else self._first
