"""Joins an IPython kernel to its notebook's saved state: loads it before the first cell, and saves it when asked."""

from __future__ import annotations

import asyncio
import builtins
import contextlib
import json
import os
import re
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

from gpudesk_notebook.variables import background, contents, libraries, notices, sigterm, store
from gpudesk_notebook.variables.cells import Cell
from gpudesk_notebook.variables.checked_file import Damaged, TooLarge
from gpudesk_notebook.variables.history import History, Loss
from gpudesk_notebook.variables.notebook_file import VARIABLE, NotebookFile
from gpudesk_notebook.variables.notices import Notice
from gpudesk_notebook.variables.restoring import DoesNotFit, HasChanged, restore
from gpudesk_notebook.variables.saving import Saving

WRITER_SECONDS = 20
WHY_NOT = {
    store.LOADING: "The last kernel died while it loaded them, perhaps for lack of memory",
    store.OUTRUN: "Further cells have run since, in a kernel that was not saved",
}
current: Session | None = None


class Session:
    def __init__(self, shell: Any, notebook_file: NotebookFile) -> None:
        self._shell, self._file, self._history = shell, notebook_file, History()
        self._is_new, self._threads = True, set(threading.enumerate())
        self._is_awaited = False
        """Whether the user takes this kernel to have the saved variables."""
        self._is_behind = False
        """Whether those are older than the cells that ran in a GPU job which was then lost."""
        self._state: store.State | None = None
        """The one that this kernel has loaded or written."""
        self._unfinished: int | None = None
        self._run_cell, self._show_traceback = shell.run_cell_async, shell.showtraceback
        shell.run_cell_async, shell.showtraceback = self._run, self._show

    async def _run(
        self, text: str, store_history: bool = False, silent: bool = False, *more: Any, **options: Any
    ) -> Any:
        if silent or not text.strip():
            return await self._run_cell(text, store_history, silent, *more, **options)
        why_not = notices.NOT_RUN if self._file.get("ending") else ""
        if self._is_new and not why_not:
            self._is_new = False
            if notice := self._first_notice():
                self._shell.display_pub.publish(notice._repr_mimebundle_())
            if self._is_awaited and not self._state:
                why_not = notices.NOT_RESUMED
            elif self._is_behind:
                why_not = notices.BEHIND
        if why_not:
            # After an error, the kernel drops the other cells that wait.
            options["transformed_cell"] = refusal = f"raise RuntimeError({why_not!r})"
            return await self._run_cell(refusal, False, silent, *more, **options)
        self._mark(store.OUTRUN)
        cell = Cell(self._shell.execution_count, text, options.get("transformed_cell") or text)
        self._history.cells.append(cell)
        try:
            return await self._run_cell(text, store_history, silent, *more, **options)
        finally:
            # Also if it has caught the interrupt.
            self._unfinished = cell.number if self._file.get("ending") else None
            self._history.note_names(self._shell.user_ns)

    def _was_parked(self, state: store.State) -> bool:
        """With a GPU on demand the kernel keeps its id, and to its user it has never stopped."""
        return bool(state.summary and state.summary.details.get("kernel") == self._file.kernel_id)

    def _own(self, state: store.State) -> None:
        self._state = state
        self._file.set("state", state.id)

    def _mark(self, suffix: str) -> None:
        if self._state and self._state.file.suffix != suffix:
            try:
                self._state = self._state.as_(suffix)
            except OSError:
                self._state = None

    def _show(self, *arguments: Any, **options: Any) -> None:
        error = sys.exc_info()[1]
        if isinstance(error, (KeyboardInterrupt, asyncio.CancelledError)) and self._file.get("ending"):
            error.args = (notices.INTERRUPTED,)
        elif isinstance(error, NameError):
            name = re.match(r"name '(\w+)' is not defined", str(error))
            if name and name[1] in self._history.lost:
                error.args = (notices.lost(self._history.lost[name[1]]),)
        self._show_traceback(*arguments, **options)

    def _first_notice(self) -> Notice | None:
        if not (notebook := self._file.get("notebook")):
            return None
        try:
            while store.is_being_saved(notebook, WRITER_SECONDS):
                time.sleep(0.2)
            states = [state for state in store.of_notebook(notebook) if state.file.suffix != store.ASIDE]
            if not states:
                return None
            newest, *older = states
            self._is_awaited = self._was_parked(newest)
            # In the job that had the state, it is the kernel that has died.
            is_lost_job = self._is_awaited and self._file.get("state") != newest.id
            self._is_behind = is_lost_job and newest.file.suffix == store.OUTRUN
            why = None if self._is_behind else WHY_NOT.get(newest.file.suffix)
            if newest.summary and newest.summary.notebook != notebook and not self._was_parked(newest):
                why = f"They are those of {newest.summary.notebook}, which this file may have been"
            notice = (
                notices.not_loaded(newest.as_(store.ASIDE), why, self._file.kernel_id)
                if why
                else self._load(newest, despite_changes=False)
            )
            return notice._replace(lines=[*notice.lines, *map(notices.still_waiting, older)])
        except OSError as error:
            return Notice([f"This kernel is fresh. The saved variables cannot be read: {error.strerror}."])

    def _load(self, state: store.State, despite_changes: bool) -> Notice:
        suffix, kernel_id = state.file.suffix, self._file.kernel_id
        # A full home may refuse even a new name.
        with contextlib.suppress(OSError):
            state = state.as_(store.LOADING)
        try:
            losses = restore(self._shell, self._history, state, despite_changes, self._was_parked(state))
        except DoesNotFit as why:
            words = f"{why}. They stay saved for a notebook that has more"
            return notices.not_loaded(state.as_(suffix), words, kernel_id, can_load=False)
        except HasChanged as why:
            return notices.not_loaded(state.as_(suffix), f"{why}, so they may not work as before", kernel_id)
        except Damaged:
            return notices.not_loaded(
                state.as_(store.ASIDE), "Their file is damaged", kernel_id, can_load=False
            )
        except (Exception, KeyboardInterrupt) as error:
            words = f"Loading ended with {type(error).__name__} {str(error)[:200]}".strip()
            return notices.not_loaded(state.as_(store.ASIDE), words, kernel_id)
        if state.id in (own.id for own in store.of_notebook(self._file.get("notebook"))):
            self._mark(store.ASIDE)
            self._own(state)
        else:
            state.as_(suffix)
        self._mark(store.OUTRUN)
        assert state.summary
        self._note_lost([*(Loss(*loss) for loss in state.summary.details["lost_before"]), *losses])
        orders = contents.orders_of_sets(contents.variables(self._shell))
        reordered = [
            name
            for name, was in state.summary.details.get("sets", {}).items()
            if orders.get(name, was) != was
        ]
        edits = [words for _, words in libraries.edited(state.summary.details["own_modules"])]
        return notices.restored(state, losses, reordered, edits if self._was_parked(state) else [], kernel_id)

    def _note_lost(self, losses: list[Loss]) -> None:
        namespace = self._shell.user_ns
        for loss in losses:
            if loss.kind == contents.VARIABLE and loss.name not in namespace:
                self._history.lost[loss.name] = loss
                if hasattr(builtins, loss.name):
                    namespace[loss.name] = _NotKept(loss)
        self._history.note_names(namespace, is_of_last_cell=False)

    def load(self, state_id: str) -> Notice:
        """At the user's word, over what the kernel has."""
        self._is_new = False
        if not (state := store.with_id(state_id)):
            return Notice(["There are no such saved variables. The side panel lists those that there are."])
        if self._state and self._state.id == state.id:
            self._state = None
        return self._load(state, despite_changes=True)

    def background_work(self, _: None) -> list[str]:
        return background.work(self._threads)

    def save(self, room: int) -> dict[str, Any]:
        """`room` is what is free in the home. A kernel with nothing to save leaves the saved state to the next one."""
        has_variables = any(kind == contents.VARIABLE for (kind, _), _ in contents.variables(self._shell))
        if not (notebook := self._file.get("notebook")) or not (has_variables or self._state):
            return {}
        is_saved = self._state and self._state.file.suffix == store.SAVED
        if not is_saved:
            try:
                self._write(notebook, room)
            except TooLarge:
                return {"problem": "your home folder has no room for them"}
            except Exception as error:
                return {"problem": str(getattr(error, "strerror", None) or repr(error))[:200]}
        assert self._state and self._state.summary
        details = self._state.summary.details
        lost = [contents.in_words((kind, name)) for kind, name, _ in details["lost"]]
        return {"variables": details["variables"], "lost": lost, "size": 0 if is_saved else self._state.size}

    def _write(self, notebook: str, room: int) -> None:
        """In the end it takes half of the room at most. Until then the old state needs its own."""
        old = self._state
        limit = min(store.MOST_BYTES, (room + (old.size if old else 0)) // 2, room * 9 // 10)
        saving = Saving(self._shell, self._history, notebook, self._file.kernel_id)
        new = saving.write(limit, self._unfinished)
        if saving.was_too_large:
            self._mark(store.ASIDE)
        elif old:
            old.file.unlink(missing_ok=True)
        self._own(new)


class _NotKept:
    """In the place of a variable like `input`, whose name would otherwise give the built-in."""

    def __init__(self, loss: Loss) -> None:
        self._loss = loss

    def __getattr__(self, *_: Any, **__: Any) -> Any:
        raise NameError(notices.lost(self._loss))

    __call__ = __iter__ = __next__ = __bool__ = __len__ = __getitem__ = __repr__ = __getattr__


def join(shell: Any) -> None:
    """The variable goes, so that a kernel which a cell starts does not take this one's place."""
    global current
    if (file := os.environ.pop(VARIABLE, "")) and not current:
        current = Session(shell, NotebookFile(Path(file)))
        sigterm.ask_the_server_first(NotebookFile(Path(file)))


def answer(method: str, argument: Any) -> Any:
    """For the server, which evaluates this in the kernel. An interrupt that was meant for a cell may still come."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return json.dumps(getattr(current, method)(argument)) if current else "null"
    finally:
        signal.signal(signal.SIGINT, handler)
