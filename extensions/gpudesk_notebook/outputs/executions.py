"""The latest execution of each cell that a tab has asked for."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpudesk_notebook.outputs.cell_outputs import CellOutputs
from gpudesk_notebook.tabs.messages import CellOrigin, InputPrompt, SavedCell


@dataclass
class Place:
    """Where the cell is in the file, or belongs."""

    cell: str
    index: int
    sources: list[str]
    """What the file may have for it. A notebook from before format 4.5 has no ids to go by."""
    is_new: bool
    order: int = 0
    """Among the new cells that belong at one index."""
    edit: str | None = None
    """The code that ran, if the tab had not saved it."""
    ids: list[str] = field(default_factory=list)
    """Some that the tab has read from the file. If it has none of them, a program makes its ids up each time."""


@dataclass(eq=False)
class Execution:
    id: str
    path: str
    tab: str
    code: str
    place: Place | None
    """None once the user has deleted the cell, or discarded the changes."""
    earlier: list[str] = field(default_factory=list)
    """The executions of this cell that it has replaced, newest last."""
    outputs: CellOutputs = field(default_factory=CellOutputs)
    count: int | None = None
    prompt: InputPrompt | None = None
    is_done: bool = False
    is_taken_over: bool = False
    """The tab that asked for it has missed some of it, or must not keep it all. It follows like any other."""
    has_kernel: bool = True
    """Until then a thread may add to it, or a later cell update it."""
    version: int = 1
    saved_version: int = 0

    @classmethod
    def of(cls, message_id: str, cell: str, code: str, origin: CellOrigin) -> "Execution":
        edit = None if origin["sources"][-1:] == [code] and not origin["isNew"] else code
        place = Place(
            cell,
            origin["index"],
            origin["sources"],
            origin["isNew"],
            origin["order"],
            edit,
            [cell, *origin["neighbours"]],
        )
        earlier = [origin["earlier"]] if origin["earlier"] else []
        return cls(message_id, origin["path"], origin["tab"], code, place, earlier)

    @property
    def is_saved(self) -> bool:
        return self.saved_version == self.version or not self.place


class Executions:
    def __init__(self) -> None:
        self._by_id: dict[str, Execution] = {}
        self.gone: set[str] = set()
        self.listeners: set[asyncio.Event] = set()

    def __iter__(self) -> Iterator[Execution]:
        return iter(list(self._by_id.values()))

    def get(self, execution_id: str) -> Execution | None:
        return self._by_id.get(execution_id)

    def add(self, new: Execution) -> None:
        assert new.place
        for old in self:
            is_same_cell = old.path == new.path and old.place and old.place.cell == new.place.cell
            if is_same_cell or old.id in new.earlier:
                new.earlier = list(dict.fromkeys([*old.earlier[-8:], old.id, *new.earlier]))
                self._drop(old)
            elif old.is_saved and not old.has_kernel:
                self._drop(old)
        self._by_id[new.id] = new
        self.announce()

    def _drop(self, execution: Execution) -> None:
        del self._by_id[execution.id]
        self.gone.add(execution.id)

    def clear(self, id: str) -> None:
        if execution := self.get(id):
            execution.outputs.take("clear_output", {}, 0)
            execution.count = None if execution.is_done else execution.count
            self.changed(execution)

    def changed(self, execution: Execution) -> None:
        execution.version += 1
        execution.is_taken_over |= execution.outputs.is_cut
        self.announce()

    def take_over(self, execution: Execution) -> None:
        execution.is_taken_over = True
        self.announce()

    def announce(self) -> None:
        for listener in self.listeners:
            listener.set()

    def note_saved(self, tab: str, cells: list[SavedCell]) -> None:
        """A tab has written its copy over the file, or the user has discarded that."""
        for saved in cells:
            if not (execution := self.get(saved["id"])):
                continue
            old, new = execution.place, saved["place"]
            if tab != execution.tab and old and old.edit and new and new["source"] in old.sources:
                # That tab shows the outputs, and has yet to get the code that made them.
                old.index = new["index"]
                continue
            is_whole = saved["isDone"] and saved["version"] in (None, execution.version)
            execution.saved_version = execution.version if is_whole else 0
            execution.place = Place(new["cell"], new["index"], [new["source"]], is_new=False) if new else None

    def rename(self, old: str, new: str | None) -> None:
        """Of a file or a folder. Without a new name, it has been deleted."""
        for execution in self:
            if f"{execution.path}/".startswith(f"{old}/"):
                if new is None:
                    self._drop(execution)
                else:
                    execution.path = new + execution.path.removeprefix(old)
