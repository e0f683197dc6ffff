"""What a state holds, by key: variables, and the other things that cells have changed."""

from __future__ import annotations

import contextlib
import inspect
import marshal
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from enum import Enum
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from gpudesk_notebook.variables import functions, settings
from gpudesk_notebook.variables.cells import Effects
from gpudesk_notebook.variables.history import History

VARIABLE, RESULT, OWN_GLOBAL, ASSIGNED, SETTINGS = "variable", "result", "global", "assigned", "settings"
Key = tuple[str, str]
"""A kind, and a name."""
RESULTS = ("_", "__", "___")
PLAIN = (type(None), bool, int, float, str, list, dict, set)
OF_IPYTHON = re.compile(r"_i{1,3}|_i?\d+|__\w+__|_exit_code")


def in_words(key: Key) -> str:
    return f"the settings and random state of {key[1]}" if key[0] == SETTINGS else key[1].replace(":", ".")


def variables(shell: Any) -> Iterator[tuple[Key, Any]]:
    hidden = shell.user_ns_hidden
    for name, value in list(shell.user_ns.items()):
        is_ipythons = name in hidden and hidden[name] is value
        if name in RESULTS:
            yield (RESULT if value is getattr(shell.displayhook, name) else VARIABLE, name), value
        elif not (is_ipythons or OF_IPYTHON.fullmatch(name)):
            yield (VARIABLE, name), value


def orders_of_sets(values: Iterable[tuple[Key, Any]]) -> dict[str, int]:
    """Python cannot rebuild a set in its order, and code may have numbered a vocabulary by that."""
    return {
        name: zlib.crc32(
            marshal.dumps([each for each in islice(value, 1000) if type(each) in (str, bytes, int)], 2)
        )
        for (kind, name), value in values
        if kind == VARIABLE and type(value) in (set, frozenset)
    }


def own_globals(modules: list[str]) -> Iterator[tuple[Key, Any]]:
    """A cell may have changed them, and a variable may be the same object."""
    for module in filter(sys.modules.__contains__, modules):
        for name, value in list(vars(sys.modules[module]).items()):
            if name.startswith("__") or isinstance(value, ModuleType):
                continue
            if not _is_importable(value):
                yield (OWN_GLOBAL, f"{module}:{name}"), (sys.modules[module], [name], value)
            elif value.__module__ == module:
                for part, held in _data_in(value):
                    yield (OWN_GLOBAL, f"{module}:{name}.{part}"), (value, [part], held)


def _data_in(code: Any) -> Iterator[tuple[str, Any]]:
    """A function's defaults, or a class's plain attributes."""
    if isinstance(code, FunctionType):
        yield from (
            (name, held) for name in ("__defaults__", "__kwdefaults__") if (held := getattr(code, name))
        )
    elif isinstance(code, type) and not issubclass(code, Enum):
        yield from (
            (n, held) for n, held in vars(code).items() if type(held) in PLAIN and not n.startswith("__")
        )


def _is_importable(thing: Any) -> bool:
    with contextlib.suppress(Exception):
        return functions.is_importable(thing)
    return False


def assigned(namespace: dict[str, Any], effects: Effects) -> Iterator[tuple[Key, Any]]:
    """Attributes of modules and of their classes, which are pickled by name alone."""
    for first, *path in effects.assigned:
        root = owner = namespace.get(first)
        if isinstance(root, ModuleType) or (isinstance(root, type) and _is_importable(root)):
            with contextlib.suppress(Exception):
                for name in path[:-1]:
                    owner = getattr(owner, name)
                value = (
                    inspect.getattr_static(owner, path[-1])
                    if isinstance(owner, type)
                    else getattr(owner, path[-1])
                )
                yield (ASSIGNED, ".".join([first, *path])), (root, path, value)


def library_settings(problems: dict[Key, str], history: History) -> Iterator[tuple[Key, Any]]:
    for module in filter(sys.modules.get, settings.BY_MODULE):
        try:
            calls = settings.read(module)
            # Otherwise the next job's CPUs decide.
            if module == "torch" and history.mentions("set_num_threads"):
                calls += settings.torch_threads()
            yield (SETTINGS, module), calls
        except Exception as error:
            problems[SETTINGS, module] = str(error)[:100]


def put_back(shell: Any, key: Key, value: Any) -> None:
    kind, name = key
    if kind == SETTINGS:
        settings.apply(name, value)
    elif kind in (OWN_GLOBAL, ASSIGNED):
        owner, path, value = value
        for part in path[:-1]:
            owner = getattr(owner, part)
        setattr(owner, path[-1], value)
    elif kind == RESULT:
        # IPython stops filling these in once they differ from its own.
        shell.push({name: value}, interactive=False)
        setattr(shell.displayhook, name, value)
    else:
        shell.push({name: value})
