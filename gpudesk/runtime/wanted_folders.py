"""Which folders differ from what is wanted, and when those that failed are tried again."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Generic, TypeVar

from gpudesk.core.clock import Clock
from gpudesk.core.periodic import Backoff
from gpudesk.runtime.worker import log

SECONDS = 5
LONGEST_RETRY_SECONDS = 600

State = TypeVar("State")


class WantedFolders(Generic[State]):
    def __init__(
        self, clock: Clock, ensure: Callable[[dict[str, State]], Awaitable[Mapping[str, str | None]]]
    ):
        """`ensure` returns the problem, or None, of each folder that it has tried."""
        self._ensure = ensure
        self._tried: dict[str, State] = {}
        self._failed: set[str] = set()
        # Soon at first, because a folder has no quota until this works.
        self._retry = Backoff(clock, SECONDS, LONGEST_RETRY_SECONDS)

    async def reconcile(self, wanted: Mapping[str, State]) -> None:
        self._failed &= wanted.keys()
        is_retrying = not self._retry.is_waiting
        due = {
            name: state
            for name, state in wanted.items()
            if name not in self._tried or self._tried[name] != state or (is_retrying and name in self._failed)
        }
        for name, problem in (await self._ensure(due) if due else {}).items():
            self._tried[name] = due[name]
            self._failed.discard(name)
            if problem:
                log.warning("The folder of %s: %s", name, problem)
                self._failed.add(name)
        if is_retrying:
            self._retry.note(has_failed=bool(self._failed))
