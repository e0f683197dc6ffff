"""How large a roster may be."""

from collections.abc import Iterable
from itertools import islice

from gpudesk.core.errors import Refusal
from gpudesk.rosters.model import Row

MAX_BYTES = 5_000_000
MAX_ROWS = 10_000
MAX_COLUMNS = 1_000
MAX_CELL = 1_000
# Titles and the column labels stand within this many rows, and do not count toward MAX_ROWS.
LEADING_ROWS = 50


def too_large(what: str) -> Refusal:
    return Refusal(
        f"This roster has more than {what}.", "Keep only one class's names, logins and addresses in the file."
    )


def filled_rows(numbered: Iterable[tuple[int, list[str]]]) -> list[Row]:
    """Drops empty rows, and stops reading as soon as there are too many others."""
    rows = []
    for number, cells in numbered:
        if not any(map(str.strip, cells)):
            continue
        if any(islice(cells, MAX_COLUMNS, None)):
            raise too_large(f"{MAX_COLUMNS:,} columns")
        rows.append(Row(number, [cell[:MAX_CELL].strip() for cell in cells[:MAX_COLUMNS]]))
        if len(rows) > MAX_ROWS + LEADING_ROWS:
            raise too_large(f"{MAX_ROWS:,} rows")
    return rows
