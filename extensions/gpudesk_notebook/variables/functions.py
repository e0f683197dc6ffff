"""Functions that no import gives back. They go on using the live globals, and closures that they shared."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import marshal
import sys
import types
from typing import Any

ATTRIBUTES = (
    "__name__",
    "__qualname__",
    "__module__",
    "__doc__",
    "__defaults__",
    "__kwdefaults__",
    "__dict__",
)
MAIN = "__main__"


def is_importable(thing: Any) -> bool:
    found: Any = sys.modules.get(thing.__module__) if thing.__module__ != MAIN else None
    for name in thing.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is thing


def reduce_function(function: types.FunctionType, namespace: dict[str, Any]) -> Any:
    """functools.wraps can make a cell's function look like the library's that it has replaced."""
    module = MAIN if function.__globals__ is namespace else function.__globals__.get("__name__", "")
    is_live = module == MAIN or getattr(sys.modules.get(module), "__dict__", None) is function.__globals__
    if function.__globals__ is not namespace and (is_importable(function) or module == MAIN or not is_live):
        return NotImplemented
    # %autoreload leaves a second function that it keeps in step with the module's.
    if (
        module != MAIN
        and getattr(twin := function.__globals__.get(function.__qualname__), "__code__", None)
        is function.__code__
        and twin is not function
    ):
        return getattr, (sys.modules[module], function.__qualname__)
    # From Python 3.14 on, asking for the annotations would run them.
    lazy = getattr(function, "__annotate__", None)
    names = (*ATTRIBUTES, "__annotate__" if lazy else "__annotations__")
    attributes = {name: getattr(function, name) for name in names}
    return new_function, (function.__code__, module, function.__closure__), attributes, None, None, set_each


def new_function(code: types.CodeType, module: str, closure: Any) -> Any:
    return types.FunctionType(code, vars(importlib.import_module(module)), closure=closure)


def set_each(target: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


def reduce_cell(cell: Any, _: object) -> Any:
    try:
        return new_cell, (), {"cell_contents": cell.cell_contents}, None, None, set_each
    except ValueError:
        return new_cell, ()


def new_cell() -> Any:
    return types.CellType()


def reduce_code(code: types.CodeType, _: object) -> Any:
    return new_code, (importlib.util.MAGIC_NUMBER, marshal.dumps(code))


def new_code(version: bytes, data: bytes) -> Any:
    if version != importlib.util.MAGIC_NUMBER:
        raise ValueError("its code is for another version of Python")
    return marshal.loads(data)


def reduce_cached(function: Any, _: object) -> Any:
    """What it had remembered is out of reach, and is worked out again."""
    if is_importable(function):
        return NotImplemented
    return cached, (function.__wrapped__, function.cache_parameters())


def cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
