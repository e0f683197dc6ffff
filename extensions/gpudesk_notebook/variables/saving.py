"""Writes a kernel's state. What cannot be saved, or is too large, is left out whole and named."""

from __future__ import annotations

import errno
import linecache
import os
import pickle
import re
import sys
import time
from pathlib import Path
from typing import Any

from gpudesk_notebook.variables import cells, contents, libraries, memory, pickling, store
from gpudesk_notebook.variables.checked_file import CheckedFile
from gpudesk_notebook.variables.contents import Key
from gpudesk_notebook.variables.history import History, Loss
from gpudesk_notebook.variables.pickling import Graph, Unsavable


class _Counter:
    size = 0

    def write(self, data: Any) -> None:
        self.size += len(data)


class _Imported:
    """Stands for a variable that `from module import name` gives back."""

    def __init__(self, module: str, name: str) -> None:
        self._place = module, name

    def __reduce__(self) -> Any:
        return pickling.attribute, self._place


class Saving:
    def __init__(self, shell: Any, history: History, notebook: str, kernel_id: str) -> None:
        self._shell, self._history, self._notebook, self._kernel_id = shell, history, notebook, kernel_id
        self._effects = cells.effects_of(history.cells)
        self._problems: dict[Key, str] = {}
        self.was_too_large = False
        self._values = dict(
            [
                *contents.variables(shell),
                *contents.own_globals(list(history.own_modules.editions)),
                *contents.assigned(shell.user_ns, self._effects),
                *contents.library_settings(self._problems, history),
            ]
        )
        for name in history.lost:
            self._values.pop((contents.VARIABLE, name), None)

    def write(self, limit: int, unfinished: int | None) -> store.State:
        """Raises OSError, or TooLarge if there is no room at all."""
        draft, is_sifted = store.new_draft(self._notebook), False
        try:
            while True:
                try:
                    self._write(draft, limit, unfinished)
                    return store.read(draft).as_(store.SAVED)
                except OSError as error:
                    if error.errno not in (errno.ENOSPC, errno.EDQUOT) and is_sifted:
                        raise
                    if error.errno in (errno.ENOSPC, errno.EDQUOT):
                        limit = min(limit, draft.stat().st_size) // 2
                        os.truncate(draft, 0)
                except Exception:
                    if is_sifted:
                        raise
                is_sifted = not self._leave_out(limit)
        finally:
            draft.unlink(missing_ok=True)

    def _write(self, draft: Path, limit: int, unfinished: int | None) -> None:
        with draft.open("wb") as file:
            output = CheckedFile(file, limit)
            try:
                graph = Graph(output, self._shell.user_module)
                graph.dump(self._values)
                pickled, stretches = output.size, graph.memory.stretches()
                Graph(output, self._shell.user_module).dump(stretches)
                table, first_sum = output.size - pickled, output.checksum()
                output.require_room(sum(stretch.size for stretch in stretches))
                graph.memory.write(stretches, output)
                parts = {"pickle": pickled, "table": table, "checksums": [first_sum, output.checksum()]}
            finally:
                output.close()
            details = {**parts, **self._details(graph), "unfinished": unfinished}
            details["devices"] = memory.bytes_by_device(stretches)
            store.write_summary(
                file, store.Summary(self._notebook, store.cell_marks(self._notebook), time.time(), details)
            )
            file.flush()
            os.fsync(file.fileno())

    def _details(self, graph: Graph) -> dict[str, Any]:
        history, imports = self._history, list(filter(sys.modules.get, self._effects.imports))
        losses = [
            Loss(*key, history.origin_of(key[1]) + why)
            for key, why in self._problems.items()
            if key[0] != contents.RESULT
        ]
        files = getattr(self._shell.compile, "_filename_map", {})
        return {
            "variables": sum(kind == contents.VARIABLE for kind, _ in self._values),
            "kernel": self._kernel_id,
            "lost": losses,
            "sets": contents.orders_of_sets(self._values.items()),
            "lost_before": list(history.lost.values()),
            "versions": libraries.versions([*graph.modules, *imports], history.own_modules),
            "own_modules": history.own_modules.files(),
            "surroundings": history.start.changes(),
            "imports": imports,
            "magics": self._effects.magics,
            "cells": history.cells,
            "made_in": history.made_in,
            "count": self._shell.execution_count,
            "sources": {name: [number, "".join(linecache.getlines(name))] for name, number in files.items()},
        }

    def _leave_out(self, limit: int) -> bool:
        """Tries each alone. Returns whether anything has changed."""
        before, sizes = list(self._values.items()), {}
        for key, value in before:
            try:
                sizes[key] = self._size_of(value)
            except Exception as error:
                self._give_up(key, _why(error))
        largest = sorted(sizes, key=lambda key: (key[0] != contents.RESULT, -sizes[key]))
        if sum(sizes.values()) > limit * 0.9:
            self._make_fit(largest, sizes, limit)
        return len(self._values) < len(before) or any(self._values[k] is not v for k, v in before)

    def _make_fit(self, largest: list[Key], sizes: dict[Key, int], limit: int) -> None:
        """They may share their bulk, so only the size of all that are left counts."""
        low, high = 0, len(largest)
        while low < high:
            middle = (low + high) // 2
            fits = self._size_of({key: self._values[key] for key in largest[middle:]}) <= limit
            low, high = (low, middle) if fits else (middle + 1, high)
        for key in largest[:low]:
            del self._values[key]
            self.was_too_large |= key[0] != contents.RESULT
            room = f"there was room for {store.size_in_words(limit)} in all"
            self._problems[key] = f"it has {store.size_in_words(sizes[key])}, and {room}"

    def _size_of(self, value: Any) -> int:
        counter = _Counter()
        (graph := Graph(counter, self._shell.user_module)).dump(value)
        Graph(counter, self._shell.user_module).dump(stretches := graph.memory.stretches())
        return counter.size + sum(stretch.size for stretch in stretches)

    def _give_up(self, key: Key, why: str) -> None:
        value = self._values[key]
        for module in filter(sys.modules.get, self._effects.imports if key[0] == contents.VARIABLE else ()):
            is_assigned = any(path[-1] == key[1] for path in self._effects.assigned)
            if vars(sys.modules[module]).get(key[1], self) is value and not is_assigned:
                self._values[key] = _Imported(module, key[1])
                return
        del self._values[key]
        self._problems[key] = why


def _why(error: Exception) -> str:
    if isinstance(error, Unsavable):
        return f"it is or holds {error}"
    if isinstance(error, pickle.PicklingError) and isinstance(error.__cause__, RecursionError):
        return "it is nested too deeply"
    if kind := re.match(r"cannot pickle '(.+?)'", str(error)):
        return f"it is or holds a {kind[1]}"
    return f"{type(error).__name__}: {str(error)[:150]}"
