"""Reads the rows of an Excel workbook."""

import warnings
from collections.abc import Iterable, Iterator
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from gpudesk.core.errors import Refusal
from gpudesk.rosters.csv_file import SAVE_AGAIN
from gpudesk.rosters.limits import MAX_BYTES, filled_rows, too_large
from gpudesk.rosters.model import Row

MAX_PARTS = 1_000
# Empty cells and rows take no room in the file, but take time to read.
MAX_CELLS = 3_000_000


def workbook_sheets(content: bytes) -> dict[str, list[Row]]:
    """The rows of each visible sheet, by its name."""
    import openpyxl  # Slow to import, and every command loads this module.

    try:
        # It warns of styles and extensions that it drops, which say nothing about the values.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            book = openpyxl.load_workbook(
                _unpacked(content), read_only=True, data_only=True, keep_links=False
            )
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            budget = _CellBudget()
            for sheet in sheets:
                sheet.reset_dimensions()  # Some exporters state a wrong size, which would cut rows off.
            return {sheet.title: _padded(filled_rows(budget.read(sheet.values))) for sheet in sheets}
    except Refusal:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file.
        raise Refusal("This file is damaged, or is not an Excel workbook.", SAVE_AGAIN) from error


def _unpacked(content: bytes) -> BytesIO:
    """An uncompressed copy, so that a part which understates its size never swells in memory."""
    copy = BytesIO()
    with ZipFile(BytesIO(content)) as packed, ZipFile(copy, "w") as plain:
        parts = packed.infolist()
        if len(parts) > MAX_PARTS or sum(part.file_size for part in parts) > MAX_BYTES:
            raise too_large("5 MB once it is unpacked")
        if "content.xml" in packed.namelist():
            raise Refusal("This is an OpenDocument file (.ods).", SAVE_AGAIN)
        for part in parts:
            if part.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                raise ValueError("zipfile unpacks other methods without a bound")
            with packed.open(part) as file:
                plain.writestr(part.filename, file.read(part.file_size))
    return copy


class _CellBudget:
    """Counts the cells of all sheets together."""

    left = MAX_CELLS

    def read(self, rows: Iterable[tuple[object, ...]]) -> Iterator[tuple[int, list[str]]]:
        for number, values in enumerate(rows, 1):
            self.left -= len(values) or 1
            if self.left < 0:
                raise too_large(f"{MAX_CELLS:,} cells")
            if values:
                yield number, [_text(value) for value in values]


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)


def _padded(rows: list[Row]) -> list[Row]:
    """Rows of one width, as a spreadsheet shows them: a note beside the table has shifted nothing."""
    width = max((len(row.cells) for row in rows), default=0)
    return [Row(row.number, row.cells + [""] * (width - len(row.cells))) for row in rows]
