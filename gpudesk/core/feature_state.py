"""Lets a feature keep something for as long as a service runs, without the service knowing its type."""

from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

T = TypeVar("T")


class KeepsFeatureState:
    def __init__(self) -> None:
        self._states: dict[object, Any] = {}

    def state(self, kind: Callable[[Self], T]) -> T:
        """One of each kind, made on first use."""
        if kind not in self._states:
            self._states[kind] = kind(self)
        return cast(T, self._states[kind])
