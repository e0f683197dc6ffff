"""Loads a saved state into a kernel, or says why not."""

from __future__ import annotations

import contextlib
import importlib
import io
import linecache
import pickle
import sys
from typing import Any

from gpudesk_notebook.variables import arrays, contents, libraries, memory, pickling, store, unpickling
from gpudesk_notebook.variables.cells import Cell
from gpudesk_notebook.variables.checked_file import PIECE, CheckedFile, Damaged
from gpudesk_notebook.variables.history import History, Loss
from gpudesk_notebook.variables.surroundings import Surroundings


class HasChanged(Exception):
    """The user has to decide."""


class DoesNotFit(Exception):
    """Another job may have what this one lacks."""


def restore(
    shell: Any, history: History, state: store.State, despite_changes: bool, despite_edits: bool
) -> list[Loss]:
    """Returns what is missing. If it raises, the kernel's variables are as they were."""
    if not state.summary or state.summary.format != store.FORMAT:
        raise Damaged
    details, before, losses = state.summary.details, Surroundings.now(), []
    try:
        wanted = history.start.changed(details["surroundings"])
        try:
            wanted.take()
        except OSError:
            losses.append(Loss("folder", f"the working folder {wanted.folder}", "it cannot be opened"))
        edits, upgrades = (
            dict(libraries.edited(details["own_modules"])),
            dict(libraries.changes(details["versions"])),
        )
        changes = {**edits, **upgrades}
        if (upgrades if despite_edits else changes) and not despite_changes:
            raise HasChanged("; ".join(list(changes.values())[:5]))
        _require_devices(details["devices"])
        sys.path[:0] = roots = libraries.import_roots(details["own_modules"])
        losses += _import(shell, details)
        values, problems = _load(state, details)
        for root in roots:
            sys.path.remove(root)
    except BaseException:
        with contextlib.suppress(OSError):
            before.take()
        raise
    _continue_history(shell, history, details)
    for key, value in values.items():
        # An edited file's own values count.
        if not (key[0] == contents.OWN_GLOBAL and key[1].partition(":")[0] in changes):
            try:
                contents.put_back(shell, key, value)
            except Exception as error:
                problems[key] = f"{type(error).__name__}: {str(error)[:150]}"
    losses += [
        Loss(key[0], key[1], history.origin_of(key[1]) + why)
        for key, why in problems.items()
        if key[0] != contents.RESULT
    ]
    return [*(Loss(*loss) for loss in details["lost"]), *losses]


def _require_devices(sizes: dict[str, int]) -> None:
    for device in sorted(sizes.keys() - {memory.CPU}):
        cuda, (kind, _, number) = importlib.import_module("torch").cuda, device.partition(":")
        needs = f"They have {store.size_in_words(sizes[device])} of tensors on {device}"
        if kind != "cuda" or int(number) >= cuda.device_count():
            raise DoesNotFit(f"{needs}, which this notebook lacks")
        if (free := cuda.mem_get_info(int(number))[0]) < sizes[device]:
            raise DoesNotFit(f"{needs}, and it has {store.size_in_words(free)} free")


def _import(shell: Any, details: dict[str, Any]) -> list[Loss]:
    losses = []
    for module in dict.fromkeys([*details["imports"], *details["own_modules"]]):
        try:
            importlib.import_module(module)
        except Exception as error:
            losses.append(Loss("import", f"import {module}", str(error)[:150]))
    for name, line in details["magics"]:
        # It may have failed the first time too.
        with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
            shell.run_line_magic(name, line)
    return losses


def _load(state: store.State, details: dict[str, Any]) -> tuple[dict[Any, Any], dict[Any, str]]:
    pickling.cloudpickle()
    try:
        with state.file.open("rb") as file:
            memory.loaded[:] = _read_memory(file, details)
            file.seek(0)
            values, problems = unpickling.load(file)
        for array in arrays.read_only:
            array.flags.writeable = False
        return values, problems
    except Exception as error:
        if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
            raise DoesNotFit("This notebook has too little memory for them") from None
        raise
    finally:
        memory.loaded.clear()
        arrays.read_only.clear()


def _read_memory(file: io.BufferedIOBase, details: dict[str, Any]) -> list[Any]:
    """Nothing is unpickled before its sum is checked."""
    source = CheckedFile(file)
    try:
        for start in range(0, details["pickle"], PIECE):
            source.fill(bytearray(min(PIECE, details["pickle"] - start)))
        source.fill(table := bytearray(details["table"]))
        if source.checksum() != details["checksums"][0]:
            raise Damaged
        blocks = memory.read(pickle.loads(table), source)
        if source.checksum() != details["checksums"][1]:
            raise Damaged
        return blocks
    finally:
        source.close()


def _continue_history(shell: Any, history: History, details: dict[str, Any]) -> None:
    earlier = [Cell(*cell) for cell in details["cells"]]
    history.made_in = {name: at + len(earlier) for name, at in history.made_in.items()} | details["made_in"]
    history.cells[:0] = earlier
    inputs = shell.history_manager
    if shell.execution_count == 1:
        shell.execution_count = details["count"]
        by_number = {cell.number: cell for cell in earlier}
        for cell in (by_number.get(number, Cell(number, "", "")) for number in range(1, details["count"])):
            inputs.input_hist_raw.append(cell.text)
            inputs.input_hist_parsed.append(cell.python.rstrip("\n"))
    # For tracebacks, and for libraries that compile a function from its source.
    for name, (number, source) in details["sources"].items():
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        getattr(shell.compile, "_filename_map", {}).setdefault(name, number)
