"""Reads the rows of a text file."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from statistics import median_low

import charset_normalizer

from gpudesk.core.errors import Refusal
from gpudesk.rosters.labels import find_header, label_count
from gpudesk.rosters.limits import LEADING_ROWS, MAX_COLUMNS, MAX_ROWS, filled_rows, too_large
from gpudesk.rosters.model import Row
from gpudesk.rosters.pasted_list import pasted_rows

# A few names are too little to tell code pages apart: left open, "Peña" comes out as "Peńa".
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
# The first wins a tie, so that a single column is not cut at its commas.
SEPARATORS = "\t;,|"
SEPARATOR_LINE = re.compile(r'"?sep=([^\w\n"])"?[,;\t ]*\n', re.IGNORECASE)
SAMPLE = 100_000
# Excel can save a whole sheet of empty rows, but no more than this.
MAX_LINES = 2**20
END = "\0"
SAVE_AGAIN = 'Save the list as an Excel workbook (.xlsx) or as "CSV UTF-8".'


def text_rows(content: bytes) -> list[Row]:
    decoded = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS).best()
    if decoded is None or END in str(decoded):
        raise Refusal("This file is not text, or its encoding is unknown.", SAVE_AGAIN)
    text = re.sub("\r\n?", "\n", str(decoded)).strip("\ufeff\x1a")
    if re.match(r"\s*<(\?xml|!doctype|html|table|meta)\b(?![^>]*@)", text, re.IGNORECASE):
        raise Refusal("This is a web page or an XML file.", SAVE_AGAIN)
    if not text.strip(SEPARATORS + ' "\n'):
        return []
    if text.count("\n") > MAX_LINES:
        raise too_large(f"{MAX_ROWS:,} rows")
    if declared := SEPARATOR_LINE.match(text):
        # Excel hides this line, so it has no row number.
        return filled_rows(_records(text[declared.end() :], declared[1]))
    fits = {separator: _fit(text[:SAMPLE], separator) for separator in SEPARATORS}
    separator = max(fits, key=fits.__getitem__)
    labelled = fits[separator][0] > 0
    return (not labelled and pasted_rows(text)) or filled_rows(_records(text, separator))


def _fit(sample: str, separator: str) -> tuple[int, int]:
    """How many labels this separator brings out, and how wide it makes a usual row."""
    # Line by line, so that a stray quote cannot hide the rows below it.
    lines = [line for line in sample.split("\n") if line.strip(SEPARATORS + ' "')][:LEADING_ROWS]
    rows = [Row(0, next(_reader([line], separator))[:MAX_COLUMNS]) for line in lines]
    header = find_header(rows)
    if header:
        return label_count(header), len(header.cells)
    return 0, median_low([len(row.cells) for row in rows] or [0])


def _reader(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    # A quote that is never closed swallows the rest of the file, END included. The csv module's strict
    # mode would notice too, but also refuses a space after a closing quote.
    number = 0
    with suppress(csv.Error):
        for cells in _reader(io.StringIO(f"{text}\n{END}"), separator):
            if cells and cells[-1].endswith(END):
                if cells == [END]:
                    return
                break
            number += 1
            if cells:
                yield number, cells
    raise Refusal(
        f'Row {number + 1} has a quotation mark (") that is never closed, or a cell that is far too long.',
        "Mend that row, or export the list again.",
    )
