"""Writes CSV that a spreadsheet program can open safely."""

import csv
import io
from collections.abc import Iterable


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    sheet = io.StringIO()
    # All text is quoted, for programs that split at semicolons.
    csv.writer(sheet, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_defused, row) for row in rows)
    return sheet.getvalue()


def _defused(cell: object) -> object:
    """A spreadsheet would run such text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in tuple("=+-@") else cell
