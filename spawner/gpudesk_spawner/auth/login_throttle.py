"""Limits wrong passwords, in a way that still lets a class behind one address sign in."""

import ipaddress
import math
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from gpudesk.adapters.freeipa.passwords import WrongLogin
from gpudesk.core.clock import Clock
from gpudesk.core.errors import Refusal

WINDOW_SECONDS = 300
FAILURES_PER_NAME = 10
FAILURES_PER_ADDRESS = 100
# The address of a class earns room for the class's typing mistakes. One stolen account earns next to none.
MORE_FOR_EACH_PERSON = 3
SLOW_LANE_SECONDS = 1.0
SLOW_LANE_LENGTH = 30


class TooManyAttempts(Refusal):
    status = 429


def address_of(forwarded_for: str) -> str:
    """Each proxy appends whom it heard from. What stands before the first stranger is that stranger's claim."""
    for entry in reversed(forwarded_for.split(",")):
        with suppress(ValueError):
            address = ipaddress.ip_address(entry.strip())
            address = getattr(address, "ipv4_mapped", None) or address
            if address.is_loopback:
                continue
            # One IPv6 subscriber holds a whole /64.
            return str(address if address.version == 4 else ipaddress.ip_network((address, 64), strict=False))
        break
    return "loopback"


class LoginThrottle:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._failures: dict[tuple[str, str | None], deque[float]] = {}
        self._signed_in: dict[str, dict[str, float]] = {}
        self._next_turn: dict[str, float] = {}
        self._forget_at = 0.0

    @asynccontextmanager
    async def attempt(self, address: str, spelling: str) -> AsyncIterator[None]:
        """Counts as a failure while it is under way, or a flood would pass before its first answer."""
        now = self._clock.monotonic()
        self._forget_old(now)
        name = spelling.partition("@")[0].strip().lower()[:64]
        of_name = self._recent(address, name, now)
        if len(of_name) >= FAILURES_PER_NAME:
            minutes = math.ceil((of_name[0] + WINDOW_SECONDS - now) / 60)
            raise TooManyAttempts(
                "There were too many wrong passwords for this user name.",
                f"Try again in {minutes} min, or ask the administrator for a new password.",
            )
        of_address = self._recent(address, None, now)
        allowed = FAILURES_PER_ADDRESS + MORE_FOR_EACH_PERSON * len(self._signed_in.get(address, ()))
        wait = self._turn(address, now) if len(of_address) >= allowed else 0
        of_name.append(now)
        try:
            await self._clock.sleep(wait)
            yield
        except WrongLogin:
            self._recent(address, None, now).append(self._clock.monotonic())
            raise
        except BaseException:
            with suppress(ValueError):
                of_name.remove(now)
            raise
        of_name.clear()
        self._signed_in.setdefault(address, {})[name] = now

    def _turn(self, address: str, now: float) -> float:
        wait = max(self._next_turn.get(address, now) - now, 0)
        if wait >= SLOW_LANE_LENGTH * SLOW_LANE_SECONDS:
            raise TooManyAttempts(
                "Too many wrong passwords are coming from your network.",
                "Try again in a minute, or from another network.",
            )
        self._next_turn[address] = now + wait + SLOW_LANE_SECONDS
        return wait

    def _recent(self, address: str, name: str | None, now: float) -> deque[float]:
        times = self._failures.setdefault((address, name), deque())
        while times and times[0] <= now - WINDOW_SECONDS:
            times.popleft()
        return times

    def _forget_old(self, now: float) -> None:
        if now >= self._forget_at:
            self._failures = {key: times for key, times in self._failures.items() if self._recent(*key, now)}
            self._next_turn = {address: turn for address, turn in self._next_turn.items() if turn > now}
            self._signed_in = {
                address: recent
                for address, names in self._signed_in.items()
                if (recent := {name: at for name, at in names.items() if at > now - WINDOW_SECONDS})
            }
            self._forget_at = now + 60
