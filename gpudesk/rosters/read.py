"""Reads a roster."""

from collections.abc import Mapping

from gpudesk.core.errors import Refusal
from gpudesk.rosters.cells import short
from gpudesk.rosters.columns import bare_list_column, labelled_columns, picked_columns
from gpudesk.rosters.csv_file import SAVE_AGAIN, text_rows
from gpudesk.rosters.duplicates import without_duplicates
from gpudesk.rosters.excel_file import workbook_sheets
from gpudesk.rosters.limits import MAX_BYTES, MAX_ROWS, too_large
from gpudesk.rosters.model import NoStudent, NotInClass, Roster, Row, Skipped, UnclearColumns
from gpudesk.rosters.row_reader import RowReader
from gpudesk.rosters.table import Table, table_of

# A file's name says little: Blackboard calls a text file ".xls".
OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Excel file (.xls), or a workbook with a password",
    b"%PDF-": "a PDF file",
    b"{\\rtf": "a rich text file (.rtf)",
}


def read_roster(content: bytes, columns: Mapping[str, int] | None = None) -> Roster:
    """`columns` gives fields their 0-based columns in place of the labels. Other fields stay empty."""
    table, other_sheets = _choose_sheet(_sheets(content))
    if len(table.body) > MAX_ROWS:
        raise too_large(f"{MAX_ROWS:,} rows")
    if not table.body:
        raise Refusal("The file has column labels, but no students.", "Export the list again.")
    if columns:
        columns = picked_columns(table, columns)
    else:
        columns = labelled_columns(table) if table.labels_known else bare_list_column(table)
    reader = RowReader(table, columns)
    found, left_out, flawed = [], [], []
    for row in table.body:
        try:
            found.append((row, reader.student(row)))
        except NoStudent as why:
            left_out.append((row, str(why)))
            flawed += [] if isinstance(why, NotInClass) else reader.as_typed(row)
    if not found:
        row, reason = left_out[len(left_out) // 2]  # The first and the last are the least typical.
        raise UnclearColumns(f"No row holds a student. Row {row.number}: {reason}", table.describe())
    students, repeats = without_duplicates(found)
    left_out += repeats + [(row, "Above the table.") for row in table.titles]
    if table.header and not table.labels_known:
        left_out.append((table.header, "Looks like the column labels."))
    skipped = [Skipped(row.number, short(", ".join(filter(None, row.cells))), why) for row, why in left_out]
    return Roster(students, sorted(skipped) + other_sheets, flawed[:MAX_ROWS])


def _sheets(content: bytes) -> dict[str, list[Row]]:
    if len(content) > MAX_BYTES:
        raise too_large("5 MB")
    for signature, name in OTHER_FORMATS.items():
        if content.startswith(signature):
            raise Refusal(f"This is {name}.", SAVE_AGAIN)
    return workbook_sheets(content) if content.startswith(b"PK\x03\x04") else {"": text_rows(content)}


def _choose_sheet(sheets: dict[str, list[Row]]) -> tuple[Table, list[Skipped]]:
    """The one sheet that lists people, and a note for each of the others."""
    tables = {name: table_of(rows) for name, rows in sheets.items() if rows}
    if not tables:
        raise Refusal("The roster is empty.", "Check that this is the right file.")
    keyed = [name for name, table in tables.items() if table.columns_of("login") or table.columns_of("email")]
    chosen, *rivals = [name for name in keyed if tables[name].body] or list(tables)
    if any(tables[name] != tables[chosen] for name in rivals):
        names = " and ".join(f'"{short(name)}"' for name in [chosen, *rivals[:4]])
        raise Refusal(
            f"The sheets {names} could each be the class.", "Keep only the class's sheet in the file."
        )
    why = f'Only the sheet "{short(chosen)}" is read.'
    return tables[chosen], [Skipped(1, f'Sheet "{short(name)}"', why) for name in tables if name != chosen]
