"""Shows each tab the cells that it has not run itself, or has lost touch with."""

import asyncio
import json
from typing import Any

from gpudesk_notebook.outputs.cell_outputs import Output
from gpudesk_notebook.outputs.executions import Execution, Executions
from gpudesk_notebook.tabs.messages import ExecutionUpdate, FileChange, OutputChange, Tab

PAUSE_SECONDS = 0.15
MOST_PAUSE_SECONDS = 3
BYTES_PER_SECOND = 500_000


class Follower:
    """One notebook in one tab."""

    def __init__(self, socket: Tab, name: str, path: str, executions: Executions) -> None:
        self.socket, self.name, self.path, self._executions = socket, name, path, executions
        self.sent: dict[str, tuple[int, list[Output]]] = {}
        self._news = asyncio.Event()
        self._news.set()
        executions.listeners.add(self._news)
        self._following = asyncio.create_task(self._follow())

    def stop(self) -> None:
        self._executions.listeners.discard(self._news)
        self._following.cancel()

    async def _follow(self) -> None:
        while await self._news.wait():
            self._news.clear()
            size = 0
            for execution in filter(self._lacks, self._executions):
                text = json.dumps({"execution": self._update(execution)})
                size += len(text)
                await self.socket.deliver(text)
            self.sent = {key: sent for key, sent in self.sent.items() if self._executions.get(key)}
            await asyncio.sleep(min(PAUSE_SECONDS + size / BYTES_PER_SECOND, MOST_PAUSE_SECONDS))

    def _lacks(self, execution: Execution) -> bool:
        if execution.path != self.path:
            return False
        if execution.id in self.sent:
            return self.sent[execution.id][0] != execution.version
        is_own = execution.tab == self.name and not execution.is_taken_over
        return not is_own and not (execution.is_done and execution.is_saved)

    def _update(self, execution: Execution) -> ExecutionUpdate:
        version, shown = self.sent.get(execution.id, (0, []))
        outputs, place = execution.outputs.as_list(), execution.place
        self.sent[execution.id] = execution.version, outputs
        update = ExecutionUpdate(
            tab=self.name,
            id=execution.id,
            version=execution.version,
            isDone=execution.is_done,
            count=execution.count,
            prompt=execution.prompt,
            length=len(outputs),
            changes=changes(shown, outputs),
        )
        if not version:
            update["earlier"] = execution.earlier
            if place:
                update["place"] = {"cell": place.cell, "index": place.index, "source": execution.code}
        return update


def changes(shown: list[Output], outputs: list[Output]) -> list[OutputChange]:
    found = []
    for index, output in enumerate(outputs):
        old: dict[str, Any] = shown[index] if index < len(shown) else {}
        if output == old:
            continue
        lines = old["text"][: old["text"].rfind("\n") + 1] if "text" in old else ""
        continues = bool(lines) and output.get("name") == old["name"] and output["text"].startswith(lines)
        rest = {**output, "text": output["text"][len(lines) :]} if continues else output
        found.append(OutputChange(index=index, output=rest, continues=continues))
    return found


class Followers:
    def __init__(self, executions: Executions) -> None:
        self._executions = executions
        self._by_name: dict[str, Follower] = {}

    def has(self, name: str) -> bool:
        return name in self._by_name

    def add(self, socket: Tab, tab: str, path: str, unfinished: list[str]) -> None:
        """The tab may have missed anything of what it calls unfinished, even its end."""
        self.remove(tab)
        follower = self._by_name[tab] = Follower(socket, tab, path, self._executions)
        for execution in filter(None, map(self._executions.get, unfinished)):
            follower.sent[execution.id] = 0, []
            if execution.tab == tab:
                self._executions.take_over(execution)
        socket.send(
            {"changed": FileChange(tab=tab, gone=list(self._executions.gone.intersection(unfinished)))}
        )

    def remove(self, tab: str) -> None:
        if follower := self._by_name.pop(tab, None):
            follower.stop()

    def remove_all_of(self, socket: Tab) -> None:
        for follower in [each for each in self._by_name.values() if each.socket is socket]:
            self.remove(follower.name)

    def tell_of_change(self, path: str, but: str = "") -> None:
        for follower in self._by_name.values():
            if follower.path == path and follower.name != but:
                follower.socket.send({"changed": FileChange(tab=follower.name, gone=[])})
