"""What reading a roster gives."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gpudesk.core.errors import Refusal

FIELDS = ("login", "email", "given_name", "family_name", "full_name")


class Student(NamedTuple):
    """Has a login, an e-mail address or both, in lower case."""

    login: str | None
    email: str | None
    given_name: str | None
    family_name: str | None


class Skipped(NamedTuple):
    row: int
    text: str
    why: str


@dataclass(frozen=True)
class Roster:
    students: list[Student]
    skipped: list[Skipped]
    flawed: list[Student] = field(default_factory=list)
    """What the broken rows among the skipped say, unchecked. They may mean someone who is in the course."""


class Column(NamedTuple):
    label: str
    samples: list[str]


class UnclearColumns(Refusal):
    """The instructor has to pick. A position in `columns` is what `read_roster` takes for that column."""

    def __init__(self, cause: str, columns: list[Column]) -> None:
        super().__init__(cause, "Pick the column of logins or e-mail addresses, and those of the names.")
        self.columns = columns


class Row(NamedTuple):
    """A row that is not empty, with its number in a spreadsheet program."""

    number: int
    cells: list[str]

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell]


class NoStudent(Exception):
    """Says why a row is skipped."""


class NotInClass(NoStudent):
    """The row is sound, and says that this is no student of the class."""
