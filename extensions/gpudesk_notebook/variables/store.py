"""The saved states in a user's home: one file each, whose suffix says what the next kernel does with it."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

FORMAT = 1
KEEP_DAYS = 14
MOST_BYTES = 20 * 2**30
DRAFT = ".draft"
SAVED = ".saved"
"""The next kernel loads it by itself."""
LOADING = ".loading"
"""Found by a new kernel, it has killed the last one."""
OUTRUN = ".outrun"
"""A kernel has run further cells since."""
ASIDE = ".aside"
"""Loaded only when the user asks."""
ABANDONED_SECONDS = 600
LONGEST_SUMMARY = 2**24


class Summary(NamedTuple):
    """What can be known of a state without loading it. It is at the file's end, as JSON."""

    notebook: str
    cells: list[str]
    """Marks of the notebook's cells, which tell it from another file of the same name."""
    saved_at: float
    details: dict[str, Any]
    format: int = FORMAT


class State(NamedTuple):
    file: Path
    size: int
    summary: Summary | None
    """None if it is damaged."""

    @property
    def id(self) -> str:
        return self.file.stem

    def as_(self, suffix: str) -> State:
        self.file.replace(self.file.with_suffix(suffix))
        return self._replace(file=self.file.with_suffix(suffix))


def folder() -> Path:
    return Path.home() / ".gpudesk/variables"


def new_draft(notebook: str) -> Path:
    folder().mkdir(parents=True, exist_ok=True)
    folder().chmod(0o700)
    draft = folder() / f"{_prefix(notebook)}{os.urandom(6).hex()}{DRAFT}"
    draft.touch(0o600)
    return draft


def _prefix(notebook: str) -> str:
    """So that even a damaged state has a notebook."""
    return f"{hashlib.sha256(os.fsencode(notebook)).hexdigest()[:12]}-"


def write_summary(output: BinaryIO, summary: Summary) -> None:
    text = json.dumps(summary._asdict()).encode()
    output.write(text + hashlib.sha256(text).digest() + len(text).to_bytes(8, "big"))


def read(file: Path) -> State:
    """Raises OSError."""
    with file.open("rb") as source:
        size, summary = source.seek(0, os.SEEK_END), None
        source.seek(max(0, size - 8))
        length = int.from_bytes(source.read(8), "big")
        if length <= min(size - 40, LONGEST_SUMMARY):
            source.seek(size - 40 - length)
            text = source.read(length)
            if hashlib.sha256(text).digest() == source.read(32):
                summary = Summary(**json.loads(text))
    return State(file, size, summary)


def everything() -> list[State]:
    """The newest first. It deletes those that have expired."""
    found = []
    for file in folder().glob("*.*"):
        with contextlib.suppress(OSError):
            # A rename counts as a use.
            age = time.time() - file.stat().st_ctime
            if age > (ABANDONED_SECONDS if file.suffix == DRAFT else KEEP_DAYS * 86400):
                file.unlink()
            elif file.suffix != DRAFT:
                found.append(read(file))
    return sorted(found, key=lambda state: -state.summary.saved_at if state.summary else 0)


def with_id(wanted: str) -> State | None:
    return next((state for state in everything() if state.id == wanted), None)


def of_notebook(notebook: str) -> list[State]:
    """If it has none, those of a notebook with its cells that is no longer there."""
    states = everything()
    marks = set(cell_marks(notebook)) if states else set()

    named, moved = [], []
    for state in states:
        cells = state.summary.cells if state.summary else []
        if cells and marks.isdisjoint(cells):
            continue
        if state.id.startswith(_prefix(notebook)):
            named.append(state)
        elif state.summary and cells and not os.path.lexists(state.summary.notebook):
            moved.append(state)
    return named or moved


def is_being_saved(notebook: str, within_seconds: float) -> bool:
    """By another job, as in a move to a GPU."""
    with contextlib.suppress(OSError):
        drafts = folder().glob(f"{_prefix(notebook)}*{DRAFT}")
        return any(time.time() - draft.stat().st_mtime < within_seconds for draft in drafts)
    return False


def cell_marks(notebook: str) -> list[str]:
    """Older notebooks' cells have no ids."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        return [
            cell.get("id") or hashlib.sha256("".join(cell["source"]).encode()).hexdigest()[:12]
            for cell in json.loads(Path(notebook).read_bytes())["cells"]
        ]
    return []


def size_in_words(size: int) -> str:
    return f"{size / 2**30:.1f} GB" if size >= 2**30 else f"{size / 2**20:.1f} MB"


def time_in_words(timestamp: float) -> str:
    return time.strftime("%a %d %b, %H:%M %Z", time.localtime(timestamp))
