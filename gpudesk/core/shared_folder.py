"""How the services read the shared folder, whose file server may hang."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

from gpudesk.core.errors import Unavailable
from gpudesk.core.threads import in_own_thread

A = TypeVar("A")
T = TypeVar("T")
READ_SECONDS = 5
_under_way: dict[Hashable, Future[Any]] = {}


async def read_shared(read: Callable[[A], T], source: A, seconds: float = READ_SECONDS) -> T:
    """`read(source)`, for a path or a site. All who ask meanwhile share the call, so a hang costs one thread."""
    key = (read, source if isinstance(source, str) else id(source))
    if key not in _under_way or _under_way[key].done():
        _under_way[key] = in_own_thread(lambda: read(source))
    reading: Future[T] = _under_way[key]
    try:
        return await asyncio.wait_for(asyncio.wrap_future(reading), seconds)
    except TimeoutError:
        raise Unavailable(
            "The shared folder's file server does not answer.",
            "Try again in a few minutes, and tell the administrator if it lasts.",
        ) from None
