"""Joins the parts of `gpudesk_notebook.outputs` to the server."""

from pathlib import PurePosixPath
from typing import Any

from gpudesk_notebook.outputs import connection
from gpudesk_notebook.outputs.executions import Executions
from gpudesk_notebook.outputs.followers import Followers
from gpudesk_notebook.server.output_writer import Writer
from gpudesk_notebook.status.notebook_status import NotebookStatus
from gpudesk_notebook.tabs.messages import Kept, SavedCell


class Outputs:
    def __init__(self, server: Any, status: NotebookStatus) -> None:
        self._server, self._status = server, status
        self.executions = server.web_app.settings[connection.SETTING] = Executions()
        self.followers = Followers(self.executions)
        self._writer = Writer(server.contents_manager, self.executions, self.followers)
        status.outputs_elsewhere = self._writer.elsewhere
        schema = server.contents_manager.event_schema_id
        server.event_logger.add_listener(schema_id=schema, listener=self._on_file_event)

    async def _on_file_event(self, logger: Any, schema_id: str, data: dict[str, str]) -> None:
        if data["action"] == "rename":
            self.executions.rename(data["source_path"].strip("/"), data["path"].strip("/"))
        elif data["action"] == "delete":
            self.executions.rename(data["path"].strip("/"), None)

    def note_saved(self, tab: str, path: str, cells: list[SavedCell]) -> None:
        self.executions.note_saved(tab, cells)
        self.followers.tell_of_change(path, but=tab)

    async def save_what_is_due(self) -> None:
        await self._writer.write_what_is_due()
        self._status.unsaved_outputs = list(self._writer.problems)

    async def save(self) -> None:
        await self._writer.write_everything()
        for remark in self.remarks:
            self._server.log.warning("gpudesk: %s", remark.sentence)

    @property
    def remarks(self) -> list[Kept]:
        """On outputs that are not where the user will look for them."""
        return [
            Kept("moved", f"Some outputs of {_name(path)} are in {other}.")
            for path, other in self._writer.elsewhere.items()
        ] + [
            Kept("unsaved", f"The latest outputs of {_name(path)} could not be saved. {why}")
            for path, why in self._writer.problems.items()
        ]

    async def close(self) -> None:
        manager = self._server.kernel_manager
        for kernel_id in manager.list_kernel_ids():
            manager.get_kernel(kernel_id).close_runner("the notebook ended while this cell ran")
        await self.save()


def _name(path: str) -> str:
    return PurePosixPath(path).name
