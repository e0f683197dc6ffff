"""Reads an order to the helper, taking nothing on trust. A file server has no pydantic."""

import json
from types import NoneType, UnionType
from typing import Any, NamedTuple, TypeVar, cast, get_args, get_origin

from gpudesk.adapters.storage.requests import Request
from gpudesk.core.errors import Refusal

MAX_BYTES = 20_000_000
REQUESTS = {kind.__name__: kind for kind in get_args(Request)}

T = TypeVar("T")


class Order(NamedTuple):
    action: str
    requests: tuple[Request, ...] = ()
    """For "ensure"."""
    course: str = ""
    """For "pack"."""


def as_json(order: Order) -> dict[str, Any]:
    return order._asdict() | {"requests": [[type(request).__name__, request] for request in order.requests]}


def from_json(given: Any) -> Order:
    """Raises KeyError, TypeError or ValueError."""
    order = Order(**given)
    if order.action not in ("ensure", "pack", "usage"):
        raise ValueError(order.action)
    requests = tuple(typed(REQUESTS[kind], values) for kind, values in given.get("requests", ()))
    return Order(order.action, requests, typed(str, order.course))


def read_order(text: bytes) -> Order:
    try:
        return from_json(json.loads(text))
    except (KeyError, TypeError, ValueError, RecursionError):
        raise Refusal(
            "The storage helper cannot read this request.", "Restart the worker if gpudesk was upgraded."
        ) from None


def typed(kind: type[T], value: Any) -> T:
    """A value from JSON as that type. Raises TypeError or ValueError."""
    return cast(T, _typed(kind, value))


def _typed(kind: Any, value: Any) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType and parts[1:] == (NoneType,):
        return None if value is None else _typed(parts[0], value)
    if type(value) is kind:
        return value
    if origin is dict and type(value) is dict:
        return {key: _typed(parts[1], each) for key, each in value.items()}
    if type(value) is not list:
        raise TypeError(kind)
    if origin is list or parts[1:] == (...,):
        return origin(_typed(parts[0], each) for each in value)
    if origin is tuple:
        return tuple(_typed(*pair) for pair in zip(parts, value, strict=True))
    if not hasattr(kind, "_fields"):
        raise TypeError(kind)
    return kind(*(_typed(*pair) for pair in zip(kind.__annotations__.values(), value, strict=True)))
