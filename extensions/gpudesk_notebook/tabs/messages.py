"""What the server and JupyterLab send each other. extensions/lab/src/messages.ts describes each field."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, NotRequired, Protocol, TypedDict

from gpudesk_notebook.tabs.sections import Sections


class Notice(TypedDict):
    id: str
    text: str
    action: str | None
    label: str | None
    save: bool
    level: Literal["warning", "success"]


class StatusMessage(TypedDict):
    sections: Sections
    summary: str
    notices: list[Notice]
    moveTo: str | None
    turn: int
    job: str
    unsavedOutputs: list[str]
    help: str | None


class FarewellMessage(TypedDict):
    farewell: str
    otherTabs: int


class Kept(NamedTuple):
    how: Literal["whole", "partly", "lost", "moved", "unsaved"]
    """The first three are about variables, and the others about outputs."""
    sentence: str


class KeptMessage(TypedDict):
    kept: list[str]


class Outcome(TypedDict):
    folder: NotRequired[str]
    worked: bool
    text: str


class LastSave(TypedDict):
    path: str
    at: NotRequired[str]
    problem: NotRequired[str]


class CellOrigin(TypedDict):
    tab: str
    path: str
    index: int
    order: int
    sources: list[str]
    isNew: bool
    neighbours: list[str]
    earlier: str | None


class CellPlace(TypedDict):
    cell: str
    index: int
    source: str


class SavedCell(TypedDict):
    id: str
    isDone: bool
    version: int | None
    place: CellPlace | None


class InputPrompt(TypedDict):
    prompt: str
    password: bool
    header: dict[str, Any]


class OutputChange(TypedDict):
    index: int
    output: dict[str, Any]
    continues: bool


class ExecutionUpdate(TypedDict):
    tab: str
    id: str
    version: int
    isDone: bool
    count: int | None
    prompt: InputPrompt | None
    length: int
    changes: list[OutputChange]
    earlier: NotRequired[list[str]]
    place: NotRequired[CellPlace]


class FileChange(TypedDict):
    tab: str
    gone: list[str]


class Tab(Protocol):
    def send(self, message: Mapping[str, object]) -> None: ...

    async def deliver(self, text: str) -> None: ...

    async def save_all(self, farewell: str, answer_seconds: float, save_seconds: float) -> None: ...
