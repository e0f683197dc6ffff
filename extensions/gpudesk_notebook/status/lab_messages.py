"""What the server sends to JupyterLab. extensions/lab/src/messages.ts describes each field."""

from collections.abc import Mapping
from typing import Literal, NotRequired, Protocol, TypedDict

from gpudesk_notebook.status.status_file import Sections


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


class FarewellMessage(TypedDict):
    farewell: str
    otherTabs: int


class KeptMessage(TypedDict):
    kept: list[str]


class Outcome(TypedDict):
    worked: bool
    text: str


class LastSave(TypedDict):
    path: str
    at: NotRequired[str]
    problem: NotRequired[str]


class Tab(Protocol):
    def send(self, message: Mapping[str, object]) -> None: ...

    async def save_all(self, farewell: str, answer_seconds: float, save_seconds: float) -> None: ...
