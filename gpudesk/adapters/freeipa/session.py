"""A service account's login to FreeIPA, kept open and used off the event loop."""

import asyncio
import threading
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

from python_freeipa.exceptions import Unauthorized
from requests import ReadTimeout

from gpudesk.adapters.freeipa.connection import (
    ANSWER_SECONDS,
    Connect,
    Servers,
    Unreachable,
    failures_as_unreachable,
)
from gpudesk.core.clock import Clock
from gpudesk.core.deployment import read_secret
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.access import FreeIpa

BATCH = 50
PAUSE_AFTER_FAILURE = 5

# FreeIPA's error codes.
NO_LDAP_SERVER = 907
NO_PERMISSION = 2100
INVALID_VALUE = 3009
NOT_FOUND = 4001
ALREADY_EXISTS = 4002
NOTHING_TO_CHANGE = 4202
LDAP_TIMEOUT = 4211

Call = dict[str, Any]
Reply = dict[str, Any]


def command(method: str, *arguments: object, **options: object) -> Call:
    """One item of a batch."""
    return {"method": method, "params": [arguments, options]}


def result_of(reply: Reply, what: str, none_for: Collection[int] = (NOT_FOUND, INVALID_VALUE)) -> Any:
    """Of a look-up. None if its error means that there is no such entry. Any other error is no answer."""
    if not reply.get("error"):
        return reply["result"]
    if reply["error_code"] not in none_for:
        raise Unreachable(f"{what}: {reply['error']}")
    return None


@dataclass(eq=False)
class _Question:
    calls: Sequence[Call]
    replies: list[Reply] | None = None


class Session:
    def __init__(
        self,
        settings: FreeIpa,
        account: str,
        password_file: str,
        connect: Connect,
        clock: Clock,
        threads: int,
        seconds: float = ANSWER_SECONDS,
    ) -> None:
        self._servers = Servers(settings, seconds, connect)
        self._clock = clock
        self._account = account
        self._password_file = Path(password_file)
        self._threads = ThreadPoolExecutor(threads, f"freeipa-{account}")
        self._local = threading.local()
        self._failure: tuple[float, Unreachable] | None = None
        self._sharing = asyncio.Lock()
        self._waiting: list[_Question] = []

    async def batch(self, calls: Sequence[Call]) -> list[Reply]:
        """One request. A call that FreeIPA refuses has `error` and `error_code` in its reply."""
        if not calls:
            return []
        replies: list[Reply] = (await asyncio.wrap_future(self._threads.submit(self._send, calls)))["results"]
        for call, reply in zip(calls, replies, strict=True):
            if reply.get("error_code") in (NO_LDAP_SERVER, LDAP_TIMEOUT):
                raise Unreachable(f"{call['method']}: {reply['error']}")
        return replies

    async def shared(self, calls: Sequence[Call]) -> list[Reply]:
        """For look-ups. All who come while one request is under way share the next.

        A request costs FreeIPA several times what a call in it does, and a whole class may sign in at once.
        """
        own = _Question(calls)
        self._waiting.append(own)
        try:
            async with self._sharing:
                while own.replies is None:
                    await self._answer_the_first()
        finally:
            self._waiting.remove(own)
        return own.replies

    async def _answer_the_first(self) -> None:
        waiting = [one for one in self._waiting if one.replies is None]
        sizes = accumulate(len(one.calls) for one in waiting)
        sharing = waiting[: max(1, sum(size <= BATCH for size in sizes))]
        replies = iter(await self.batch([call for one in sharing for call in one.calls]))
        for one in sharing:
            one.replies = list(islice(replies, len(one.calls)))

    async def in_batches(self, calls: Sequence[Call]) -> list[Reply]:
        """Any number of calls, in requests short enough to be answered in time."""
        replies = []
        for start in range(0, len(calls), BATCH):
            replies += await self.batch(calls[start : start + BATCH])
        return replies

    async def one(self, method: str, *arguments: object, **options: object) -> Reply:
        return (await self.batch([command(method, *arguments, **options)]))[0]

    def _send(self, calls: Sequence[Call]) -> Any:
        # Otherwise everyone who queued behind a hanging server would wait out a time-out of their own.
        if self._failure and self._clock.monotonic() - self._failure[0] < PAUSE_AFTER_FAILURE:
            raise Unreachable(self._failure[1].detail)
        try:
            with failures_as_unreachable():
                if connection := getattr(self._local, "connection", None):
                    try:
                        return connection.call("batch", *calls)
                    except Unauthorized:
                        pass  # The session has expired.
                    except OSError as error:
                        self._servers.put_last(connection.server)
                        # A server that is only slow may yet make the changes, so they are not sent twice.
                        if isinstance(error, ReadTimeout):
                            self._disconnect()
                            raise
                    self._disconnect()
                password = self._password()
                self._local.connection = self._servers.connect(lambda new: new.login(self._account, password))
                return self._local.connection.call("batch", *calls)
        except Unreachable as failure:
            self._failure = (self._clock.monotonic(), failure)
            raise

    def _password(self) -> str:
        try:
            return read_secret(self._password_file)
        except Refusal as refusal:
            raise Unreachable(str(refusal)) from None

    def _disconnect(self) -> None:
        self._local.connection.close()
        self._local.connection = None
