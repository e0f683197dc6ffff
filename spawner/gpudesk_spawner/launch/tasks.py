"""What the hub does in the background, and how one task tells others of a change."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")
WOKEN_AT_ONCE, SECONDS_BETWEEN = 5, 0.01


class BackgroundTasks:
    """Holds each task until it is done. The event loop alone would let it be collected."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def cancel_all(self) -> None:
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)


class Broadcast:
    """Wakes all who are waiting at that moment. A few at a time, or a thousand queue pages would stall the hub."""

    def __init__(self) -> None:
        self._waiting: dict[asyncio.Future[None], None] = {}

    def wait(self) -> asyncio.Future[None]:
        future = asyncio.get_running_loop().create_future()
        future.add_done_callback(lambda _: self._waiting.pop(future, None))
        self._waiting[future] = None
        return future

    def send(self) -> None:
        waiting, self._waiting = list(self._waiting), {}
        _wake(waiting)


def _wake(waiting: list[asyncio.Future[None]]) -> None:
    for future in waiting[:WOKEN_AT_ONCE]:
        if not future.done():
            future.set_result(None)
    if rest := waiting[WOKEN_AT_ONCE:]:
        asyncio.get_running_loop().call_later(SECONDS_BETWEEN, _wake, rest)
