"""Pickles all of a kernel's variables as one graph of objects, and refuses what would come back as something else."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import io
import sys
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from gpudesk_notebook.job import job_folder
from gpudesk_notebook.job.job_folder import CLOUDPICKLE
from gpudesk_notebook.variables import arrays, functions, tensors
from gpudesk_notebook.variables.memory import Memory

Reducer = Callable[[Any, Memory], Any]
# There is one of each in a process, and variables only point to it.
SINGLETONS = (
    ("random", "_inst"),
    ("numpy.random.mtrand", "_rand"),
    ("torch", "default_generator"),
    ("matplotlib", "rcParams"),
    ("os", "environ"),
    *(("sys", name) for name in ("stdin", "stdout", "stderr")),
)
BY_CLASS: tuple[tuple[str, str, Reducer], ...] = (
    ("numpy", "ndarray", arrays.reduce_array),
    ("torch", "Tensor", tensors.reduce_tensor),
    ("torch", "UntypedStorage", tensors.reduce_storage),
    ("torch", "TypedStorage", tensors.reduce_typed_storage),
    ("torch.optim", "Optimizer", tensors.reduce_optimiser),
    ("types", "CellType", functions.reduce_cell),
    ("types", "CodeType", functions.reduce_code),
    ("functools", "_lru_cache_wrapper", functions.reduce_cached),
)
LIVE_THINGS = (
    ("types", "GeneratorType", "a generator"),
    ("threading", "Thread", "a thread"),
    ("subprocess", "Popen", "a process"),
    ("multiprocessing.process", "BaseProcess", "a process"),
    ("socket", "socket", "a network connection"),
    ("ipywidgets", "Widget", "a widget"),
    ("tempfile", "TemporaryDirectory", "a temporary folder"),
)


class Unsavable(Exception):
    """With what it is, as in "an open file"."""


@functools.cache
def cloudpickle() -> Any:
    spec = importlib.util.spec_from_file_location(CLOUDPICKLE, job_folder.path(f"{CLOUDPICKLE}.py"))
    assert spec and spec.loader
    module = sys.modules[CLOUDPICKLE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def attribute(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def _loaded(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)


def _is(kind: type, module: str, name: str) -> bool:
    base = _loaded(module, name)
    return isinstance(base, type) and base in kind.__mro__


def _refusing(words: str) -> Reducer:
    def refuse(*_: Any) -> None:
        raise Unsavable(words)

    return refuse


def _reduce_file(file: Any, _: Memory) -> Any:
    """Every `with open(...) as file` leaves a closed one. cloudpickle would turn an open one into its text."""
    if not file.closed:
        raise Unsavable("an open file")
    return ClosedFile, (getattr(file, "name", ""), getattr(file, "mode", ""))


class ClosedFile(io.StringIO):
    def __init__(self, name: Any, mode: Any) -> None:
        super().__init__()
        vars(self).update(name=name, mode=mode)
        self.close()


def _reduce_weak_reference(reference: Any, _: Memory) -> Any:
    if reference.__callback__:
        raise Unsavable("a weak reference with a callback")
    return weakref.ref, (set() if reference() is None else reference(),)


def _reduce_sentinel(sentinel: object, _: Memory) -> Any:
    """A library knows its own `object()` by identity."""
    for module_name, module in list(sys.modules.items()):
        for name, value in list(getattr(module, "__dict__", {}).items()):
            if value is sentinel and module_name != "builtins":
                return attribute, (module_name, name)
    return NotImplemented


def _reduce_exception(error: BaseException, _: Memory) -> Any:
    """Its own way calls __init__ with `args`, which is wrong wherever that takes other arguments."""
    return BaseException.__new__, (type(error), *error.args), vars(error), None, None, arrays.set_attributes


def _reduce_forwarding(thing: Any, _: Memory) -> Any:
    """A __getattr__ would be asked for __setstate__ while the object is still empty."""
    reduced = thing.__reduce_ex__(4)
    if isinstance(reduced, str) or not isinstance((*reduced, None)[2], dict) or len(reduced) > 5:
        return NotImplemented
    return (*(*reduced, None, None)[:5], arrays.set_attributes)


def _reducer_for(kind: type) -> Reducer | None:
    for module, name, reducer in BY_CLASS:
        if _is(kind, module, name):
            return reducer
    for module, name, words in LIVE_THINGS:
        if _is(kind, module, name):
            return _refusing(words)
    if issubclass(kind, io.IOBase) and (
        kind is ClosedFile or not issubclass(kind, (io.StringIO, io.BytesIO))
    ):
        return _reduce_file
    if arrays.is_of_pandas(kind):
        return arrays.reduce_pandas
    if kind.__reduce__ is BaseException.__reduce__ and kind.__module__ == functions.MAIN:
        return _reduce_exception
    if (
        hasattr(kind, "__getattr__")
        and not hasattr(kind, "__setstate__")
        and kind.__module__ == functions.MAIN
    ):
        return _reduce_forwarding
    exact: dict[type, Reducer] = {object: _reduce_sentinel, weakref.ref: _reduce_weak_reference}
    return exact.get(kind)


class Graph:
    """One pickle, with the memory of its arrays and the names of the modules that it needs."""

    def __init__(self, output: Any, main: types.ModuleType) -> None:
        self.memory, self.modules, self._main = Memory(), set[str](), main
        self._reducers: dict[type, Reducer | None] = {}
        self._singletons = {id(_loaded(*place)): place for place in SINGLETONS if _loaded(*place) is not None}
        base, reduce = cloudpickle().Pickler, self._reduce

        def reducer_override(pickler: Any, thing: Any) -> Any:
            reduced = reduce(thing)
            return base.reducer_override(pickler, thing) if reduced is NotImplemented else reduced

        self._pickler = type("Pickler", (base,), {"reducer_override": reducer_override})(output, protocol=4)

    def dump(self, thing: object) -> None:
        with self._without_main():
            self._pickler.dump(thing)

    @contextlib.contextmanager
    def _without_main(self) -> Iterator[None]:
        """What is pickled by its name in the notebook must fail now, since the next kernel will not have that name."""
        sys.modules[functions.MAIN] = types.ModuleType(functions.MAIN)
        try:
            yield
        finally:
            sys.modules[functions.MAIN] = self._main

    def _reduce(self, thing: Any) -> Any:
        kind = type(thing)
        if place := self._singletons.get(id(thing)):
            return attribute, place
        if kind is types.FunctionType or (isinstance(kind, type) and issubclass(kind, type)):
            self.modules.add(str(getattr(thing, "__module__", "")))
            return (
                functions.reduce_function(thing, vars(self._main))
                if kind is types.FunctionType
                else NotImplemented
            )
        if issubclass(kind, types.ModuleType):
            return self._reduce_module(thing)
        if kind not in self._reducers:
            self._reducers[kind] = _reducer_for(kind)
        reducer = self._reducers[kind]
        return reducer(thing, self.memory) if reducer else NotImplemented

    def _reduce_module(self, module: types.ModuleType) -> Any:
        name = functions.MAIN if module is self._main else module.__name__
        now = sys.modules.get(name)
        # Transformers puts a second module of the same file in its own place.
        is_same = now is module or getattr(now, "__file__", None) == vars(module).get("__file__", "")
        if module is not self._main and not is_same:
            raise Unsavable("a module that cannot be imported by its name")
        self.modules.add(name)
        return importlib.import_module, (name,)
