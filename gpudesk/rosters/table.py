"""Splits a file's rows into titles, the header and the people."""

from dataclasses import dataclass
from statistics import median_low

from gpudesk.rosters.cells import is_login, short
from gpudesk.rosters.labels import find_header, kind_of
from gpudesk.rosters.limits import LEADING_ROWS
from gpudesk.rosters.model import Column, Row


@dataclass(frozen=True)
class Table:
    titles: list[Row]
    header: Row | None
    labels_known: bool
    body: list[Row]

    def columns_of(self, kind: str) -> list[int]:
        labels = self.header.cells if self.header else []
        return [column for column, label in enumerate(labels) if kind_of(label) == kind]

    def label(self, column: int) -> str:
        return (self.header and short(self.header.cell(column))) or f"Column {column + 1}"

    def describe(self) -> list[Column]:
        rows = [*self.body, self.header] if self.header else self.body
        width = max(row.filled[-1] for row in rows) + 1
        shown = self.body[:LEADING_ROWS]
        return [
            Column(self.label(column), [short(row.cell(column)) for row in shown if row.cell(column)][:3])
            for column in range(width)
        ]


def table_of(rows: list[Row]) -> Table:
    if header := find_header(rows):
        at = rows.index(header)
        return Table(rows[:at], header, True, rows[at + 1 :])
    at = 0
    if median_low(len(row.filled) for row in rows) > 1:
        at = next(at for at, row in enumerate(rows) if len(row.filled) > 1)
    first, below = rows[at], rows[at + 1 :]
    if below and any(_stands_out(first, below[:LEADING_ROWS], column) for column in first.filled):
        return Table(rows[:at], first, False, below)
    return Table(rows[:at], None, False, rows[at:])


def _stands_out(first: Row, below: list[Row], column: int) -> bool:
    """Whether a cell is unlike all those below it, the way that a label in any language is."""
    top, values = first.cell(column), [row.cell(column) for row in below if row.cell(column)]
    if not values or any(letter.isdigit() or letter == "@" for letter in top):
        return False
    if len(first.filled) == 1:
        return bool(kind_of(top)) or (top.isalpha() and not top.islower() and all(map(str.islower, values)))
    return all("@" in value or value.isdigit() for value in values) or (
        not top.islower() and all(value.islower() and is_login(value) for value in values)
    )
