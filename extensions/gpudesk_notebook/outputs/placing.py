"""Puts executions into a notebook as it is on disk now, and changes nothing else in it."""

from collections.abc import Sequence
from typing import Any

from gpudesk_notebook.outputs.executions import Execution, Place

Cell = dict[str, Any]
# By this a tab that has slept knows its own cell's outputs. JupyterLab removes it when the cell runs again.
MARK = "gpudesk.id"


def place(notebook: dict[str, Any], executions: Sequence[Execution]) -> dict[Execution, Place]:
    """Returns where each is now. Missing are those whose cell someone else has removed, or has edited too."""
    cells: list[Cell] = notebook["cells"]
    found: dict[Execution, Cell] = {}
    new: list[tuple[Place, Execution]] = []
    free = {index: cell for index, cell in enumerate(cells) if cell["cell_type"] == "code"}
    has_ids, length = notebook["nbformat_minor"] >= 5, len(cells)
    ids = {cell.get("id") for cell in cells}
    places = {execution: execution.place for execution in executions if execution.place}
    for execution, wanted in places.items():
        has_other_ids = bool(wanted.ids) and not wanted.is_new and ids.isdisjoint(wanted.ids)
        index = _index_of(wanted, free, by_source=not has_ids or has_other_ids)
        if index is not None:
            cell = free.pop(index)
            if wanted.edit is not None and cell["source"] in wanted.sources:
                cell["source"] = wanted.edit
            if wanted.edit in (None, cell["source"]):
                found[execution] = cell
        elif wanted.is_new and wanted.cell not in ids:
            new.append((wanted, execution))
    for wanted, execution in sorted(new, key=lambda each: (each[0].index, each[0].order), reverse=True):
        found[execution] = {"cell_type": "code", "source": execution.code, "metadata": {}}
        found[execution].update({"id": wanted.cell} if has_ids else {})
        cells.insert(min(wanted.index, length), found[execution])
    indexes = {id(cell): index for index, cell in enumerate(cells)}
    for execution, cell in found.items():
        fill(cell, execution)
    return {
        execution: Place(
            cell.get("id", places[execution].cell), indexes[id(cell)], [cell["source"]], is_new=False
        )
        for execution, cell in found.items()
    }


def fill(cell: Cell, execution: Execution) -> None:
    cell["outputs"] = execution.outputs.as_list()
    cell["execution_count"] = execution.count if execution.is_done else None
    cell["metadata"].update(trusted=True, execution={MARK: execution.id})


def _index_of(wanted: Place, cells: dict[int, Cell], by_source: bool) -> int | None:
    for index, cell in cells.items():
        if cell.get("id") == wanted.cell:
            return index
    alike = [index for index, cell in cells.items() if by_source and _is_alike(cell, index, wanted)]
    return min(alike, key=lambda index: abs(index - wanted.index), default=None)


def _is_alike(cell: Cell, index: int, wanted: Place) -> bool:
    # A new cell may well repeat another one, and empty cells are all alike.
    return cell["source"] in wanted.sources and (index == wanted.index or not wanted.is_new)
