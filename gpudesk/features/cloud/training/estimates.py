"""How long a job will probably run, from its time limit and the jobs that have ended before it."""

import math
from collections.abc import Iterable
from typing import Protocol

REMEMBERED = 12
UNKNOWN_SECONDS = 3600.0
EVERYONE = None


class Ended(Protocol):
    @property
    def duration(self) -> float: ...
    @property
    def limit(self) -> float: ...
    @property
    def user(self) -> str: ...


class Lengths:
    """The latest run times: of a user with one time limit, of that user, and of anyone with that limit."""

    def __init__(self, ended: Iterable[Ended] = ()) -> None:
        self._latest: dict[tuple[str | None, float | None], tuple[float, ...]] = {}
        for job in ended:
            self.add(job)

    def copy(self) -> "Lengths":
        copy = Lengths()
        copy._latest = dict(self._latest)
        return copy

    def add(self, job: Ended) -> None:
        for key in _keys(job.user, job.limit):
            self._latest[key] = (*self._latest.get(key, ())[1 - REMEMBERED :], job.duration)

    def estimate(self, user: str, limit: float) -> float:
        """A mean, since it is the cost that follows from it."""
        for key in _keys(user, limit):
            if latest := self._latest.get(key):
                return min(limit, sum(latest) / len(latest))
        return limit / 2 if limit < math.inf else UNKNOWN_SECONDS


def _keys(user: str, limit: float) -> list[tuple[str | None, float | None]]:
    own: list[tuple[str | None, float | None]] = [(user, limit), (user, None)] if user else []
    return [*own, (EVERYONE, limit)] if limit < math.inf else own
