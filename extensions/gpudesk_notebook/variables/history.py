"""What a kernel remembers of its cells, in order to save itself."""

from __future__ import annotations

import linecache
from itertools import chain
from typing import Any, NamedTuple

from gpudesk_notebook.variables.cells import Cell
from gpudesk_notebook.variables.libraries import OwnModules
from gpudesk_notebook.variables.surroundings import Surroundings


class Loss(NamedTuple):
    kind: str
    name: str
    words: str
    """Which cell made it, and why it is gone."""


class History:
    def __init__(self) -> None:
        self.start, self.own_modules = Surroundings.now(), OwnModules()
        self.cells: list[Cell] = []
        self.made_in: dict[str, int] = {}
        """Each variable's cell, by its place in `cells`."""
        self.lost: dict[str, Loss] = {}
        """The variables that an earlier job could not hand on, until the name is used anew."""
        self._identities: dict[str, int] = {}

    def note_names(self, namespace: dict[str, Any], is_of_last_cell: bool = True) -> None:
        now = {name: id(value) for name, value in list(namespace.items())}
        for name, _ in now.items() - self._identities.items() if is_of_last_cell else ():
            self.made_in[name] = len(self.cells) - 1
            self.lost.pop(name, None)
        self._identities = now
        self.own_modules.look()

    def mentions(self, word: str) -> bool:
        """In a cell, or in a module of the user's."""
        files = (file for file, _ in self.own_modules.files().values())
        sources = chain(
            (cell.text for cell in self.cells), ("".join(linecache.getlines(file)) for file in files)
        )
        return any(word in source for source in sources)

    def origin_of(self, name: str) -> str:
        return f"from {self.cells[self.made_in[name]]}: " if name in self.made_in else ""
