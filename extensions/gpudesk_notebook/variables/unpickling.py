"""Loads a pickle of variables. One that cannot be rebuilt costs only those that hold it."""

from __future__ import annotations

import gc
import pickle
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from gpudesk_notebook.variables import functions

# How many entries each takes off the stack to make an object.
MAKING = {pickle.REDUCE: 2, pickle.NEWOBJ: 2, pickle.NEWOBJ_EX: 3, pickle.STACK_GLOBAL: 2}
# How many each takes to change the object below them. None is all since the last mark.
CHANGING = {
    **{pickle.BUILD: 1, pickle.APPEND: 1, pickle.SETITEM: 2},
    **dict.fromkeys((pickle.APPENDS, pickle.SETITEMS, pickle.ADDITEMS)),
}


def load(source: BinaryIO) -> tuple[dict[str, Any], dict[str, str]]:
    """The values, and why each of the others is missing."""
    start = source.tell()
    try:
        return pickle.load(source), {}
    except MemoryError:
        raise
    except Exception:
        source.seek(start)
    careful = _Careful(source)
    values = careful.load()
    problems = {name: why for name, value in values.items() if (why := _problem_in(value, careful.broken))}
    return {name: value for name, value in values.items() if name not in problems}, problems


class _Placeholder:
    def __init__(self, arguments: Any) -> None:
        self.first_argument = arguments[:1] if type(arguments) is tuple else ()


class _Careful(pickle._Unpickler):
    """Python's slow unpickler, whose steps can be replaced."""

    stack: list[Any]
    metastack: list[list[Any]]

    def __init__(self, source: BinaryIO) -> None:
        super().__init__(source)
        self.broken: dict[int, tuple[Any, str]] = {}
        steps: dict[int, Any] = dict(self.dispatch)
        for code, taken in MAKING.items():
            steps[code[0]] = self._making(steps[code[0]], taken)
        for code, given in CHANGING.items():
            steps[code[0]] = self._changing(steps[code[0]], given)
        steps[pickle.POP[0]] = self._discarding(steps[pickle.POP[0]])
        vars(self)["dispatch"] = steps

    def _discarding(self, step: Callable[[Any], None]) -> Callable[[Any], None]:
        """A call whose result is thrown away was to set the state of its first argument."""

        def careful(_: Any) -> None:
            if self.stack and isinstance(result := self.stack[-1], _Placeholder):
                for target in result.first_argument:
                    self._mark(target, self.broken[id(result)][1])
            step(self)

        return careful

    def _mark(self, thing: Any, why: str) -> None:
        self.broken.setdefault(id(thing), (thing, why))

    def _problem_among(self, things: list[Any]) -> str:
        flat = [each for thing in things for each in (thing if type(thing) is tuple else [thing])]
        return next((self.broken[id(each)][1] for each in flat if id(each) in self.broken), "")

    def _making(self, step: Callable[[Any], None], taken: int) -> Callable[[Any], None]:
        def careful(_: Any) -> None:
            depth, used = len(self.stack) - taken, self.stack[-taken:]
            if not (why := self._problem_among(used) or _failure_of(step, self)):
                return
            self.stack[depth:] = [_Placeholder(used[1])]
            self._mark(self.stack[-1], why)

        return careful

    def _changing(self, step: Callable[[Any], None], given: int | None) -> Callable[[Any], None]:
        def careful(_: Any) -> None:
            stack, marks = (
                (self.stack, len(self.metastack)) if given else (self.metastack[-1], len(self.metastack) - 1)
            )
            depth = len(stack) - (given or 0)
            if why := _failure_of(step, self):
                del self.metastack[marks:], stack[depth:]
                vars(self).update(stack=stack, append=stack.append)
                self._mark(stack[-1], why)

        return careful


def _failure_of(step: Callable[[Any], None], unpickler: _Careful) -> str:
    try:
        step(unpickler)
    except MemoryError:
        raise
    except Exception as error:
        return f"{type(error).__name__}: {error}"[:200]
    return ""


def _problem_in(value: Any, broken: dict[int, tuple[Any, str]]) -> str:
    seen, waiting = {id(vars(sys.modules[functions.MAIN]))}, [value]
    while waiting:
        if id(thing := waiting.pop()) in broken:
            return broken[id(thing)][1]
        if id(thing) not in seen:
            seen.add(id(thing))
            waiting += _parts_of(thing)
    return ""


def _parts_of(thing: Any) -> Iterator[Any]:
    """Only within the pickle: the way leads neither into modules nor into their classes."""
    kind = type(thing)
    if kind is types.FunctionType:
        yield from (thing.__code__, thing.__closure__, thing.__defaults__, thing.__kwdefaults__, vars(thing))
    elif not issubclass(kind, types.ModuleType) and not (
        issubclass(kind, type) and functions.is_importable(thing)
    ):
        yield from gc.get_referents(thing)
        if issubclass(kind, getattr(sys.modules.get("numpy"), "ndarray", ())) and thing.dtype == object:
            yield from thing.flat
