"""Writes into the notebook's file the outputs that no tab is there to save."""

import asyncio
import time
from collections import defaultdict
from pathlib import PurePosixPath
from typing import Any
from weakref import WeakKeyDictionary

import nbformat
from jupyter_core.utils import ensure_async
from tornado.web import HTTPError

from gpudesk_notebook.outputs import placing
from gpudesk_notebook.outputs.executions import Execution, Executions
from gpudesk_notebook.outputs.followers import Followers
from gpudesk_notebook.server import last_save
from gpudesk_notebook.server.contents import CHANGED

LEAST_SECONDS = 5
MOST_SECONDS = 120
# A night's output must not keep the file server busy.
BYTES_PER_SECOND = 30_000
TRIES = 3
UNREADABLE = (400, 403, 404)


class Writer:
    def __init__(self, contents: Any, executions: Executions, followers: Followers) -> None:
        self._contents, self._executions, self._followers = contents, executions, followers
        self._one_at_a_time = asyncio.Lock()
        self._rest_until: dict[str, tuple[float, float]] = {}
        """For a cell that has ended, and for one that goes on."""
        self.elsewhere: dict[str, str] = {}
        """The file that has the outputs for which a notebook had no place."""
        self._problems: dict[str, str] = {}
        self._unplaced_since: WeakKeyDictionary[Execution, float] = WeakKeyDictionary()

    @property
    def problems(self) -> dict[str, str]:
        """Why a notebook's outputs are only in memory."""
        unsaved = {execution.path for execution in self._executions if not execution.is_saved}
        return {path: why for path, why in self._problems.items() if path in unsaved}

    async def write_what_is_due(self) -> None:
        await self._write(is_last=False)

    async def write_everything(self) -> None:
        await self._write(is_last=True)

    async def _write(self, is_last: bool) -> None:
        async with self._one_at_a_time:
            by_path = defaultdict(list)
            for execution in self._executions:
                is_attended = not execution.is_taken_over and self._followers.has(execution.tab)
                if not execution.is_saved and (is_last or not is_attended):
                    by_path[execution.path].append(execution)
            for path, executions in by_path.items():
                for_ended, for_running = self._rest_until.get(path, (0, 0))
                has_ended = any(execution.is_done for execution in executions)
                if is_last or time.monotonic() >= (for_ended if has_ended else for_running):
                    await self._write_notebook(path, executions, is_last)

    async def _write_notebook(self, path: str, executions: list[Execution], is_last: bool) -> None:
        began, size = time.monotonic(), 0
        try:
            size, left = await self._write_in_place(path, executions)
            # Until the cell ends, the file may yet come back, as after a look at another branch.
            if left := [execution for execution in left if is_last or self._has_waited(execution)]:
                await self._write_elsewhere(path, left)
            self._problems.pop(path, None)
        except (HTTPError, OSError) as error:
            self._problems[path] = (error.get_message() if isinstance(error, HTTPError) else None) or str(
                error
            )
        now = time.monotonic()
        rest = max(10 * (now - began), LEAST_SECONDS if path in self._problems else 0)
        slowly = max(rest, LEAST_SECONDS, size / BYTES_PER_SECOND)
        self._rest_until[path] = now + min(rest, MOST_SECONDS), now + min(slowly, MOST_SECONDS)

    def _has_waited(self, execution: Execution) -> bool:
        """A tab says where its cells are only a moment after it has saved."""
        now = time.monotonic()
        return execution.is_done and now - self._unplaced_since.setdefault(execution, now) >= LEAST_SECONDS

    async def _write_in_place(self, path: str, executions: list[Execution]) -> tuple[int, list[Execution]]:
        """Returns the file's size, and the executions that it has no place for."""
        for tries_left in reversed(range(TRIES)):
            file = await self._read(path)
            # While the file was read, a tab may have saved or the user have run a cell again.
            executions = [each for each in executions if self._executions.get(each.id) and not each.is_saved]
            if not file or not file["writable"] or not (places := placing.place(file["content"], executions)):
                break
            before = {execution: (execution.version, execution.place) for execution in places}
            try:
                saved = await self._save(path, file["content"], file["hash"])
            except HTTPError as error:
                if error.status_code == CHANGED and tries_left:
                    continue
                raise
            is_news = any(each.is_done or (place and place.edit) for each, (_, place) in before.items())
            for execution, (version, place) in before.items():
                if execution.place is place:
                    execution.saved_version, execution.place = version, places[execution]
            if is_news:
                self._followers.tell_of_change(path)
            return saved["size"] or 0, [execution for execution in executions if execution not in places]
        return 0, executions

    async def _write_elsewhere(self, path: str, executions: list[Execution]) -> None:
        file = await self._read(self.elsewhere[path]) if path in self.elsewhere else None
        if file:
            name, notebook = self.elsewhere[path], file["content"]
        else:
            name, notebook = await self._name_beside(path), nbformat.v4.new_notebook()  # type: ignore[no-untyped-call]
        versions = {execution: execution.version for execution in executions}
        cells = {cell["metadata"].get("execution", {}).get(placing.MARK): cell for cell in notebook["cells"]}
        for execution in executions:
            if not (cell := cells.get(execution.id)):
                notebook["cells"].append(cell := nbformat.v4.new_code_cell(execution.code))  # type: ignore[no-untyped-call]
            placing.fill(cell, execution)
        await self._save(name, notebook, file["hash"] if file else "")
        self.elsewhere[path] = name
        for execution, version in versions.items():
            execution.saved_version = version

    async def _name_beside(self, path: str) -> str:
        folder = path.rpartition("/")[0]
        is_open = await ensure_async(self._contents.dir_exists(folder))
        is_open = is_open and (await ensure_async(self._contents.get(folder, content=False)))["writable"]
        notebook = PurePosixPath(path).with_suffix(".ipynb")
        return await last_save.free_name(self._contents, notebook, "outputs", beside=is_open)

    async def _read(self, path: str) -> dict[str, Any] | None:
        try:
            return dict(await ensure_async(self._contents.get(path, type="notebook", require_hash=True)))
        except HTTPError as error:
            if error.status_code in UNREADABLE:
                return None
            raise

    async def _save(self, path: str, notebook: dict[str, Any], replaces: str) -> Any:
        model = {"type": "notebook", "format": "json", "content": notebook, "replaces": replaces}
        return await ensure_async(self._contents.save(model, path))
