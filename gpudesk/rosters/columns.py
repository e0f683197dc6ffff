"""Decides which column holds which field, or asks."""

import re
from collections.abc import Mapping
from statistics import mode

from gpudesk.core.errors import Refusal
from gpudesk.rosters.cells import is_login, mailbox, short, value_of
from gpudesk.rosters.labels import ID_FIELDS
from gpudesk.rosters.model import FIELDS, UnclearColumns
from gpudesk.rosters.table import Table


def picked_columns(table: Table, picked: Mapping[str, int]) -> Mapping[str, int]:
    offered = table.describe()
    for field, column in picked.items():
        if field not in FIELDS:
            raise Refusal(f'A roster has no field "{short(field)}".', f"Use one of {', '.join(FIELDS)}.")
        if not 0 <= column < len(offered):
            raise UnclearColumns(f"The file has no column {column + 1}.", offered)
    if not ID_FIELDS & picked.keys():
        raise UnclearColumns("No column is picked for logins or e-mail addresses.", offered)
    if len(set(picked.values())) < len(picked):
        raise UnclearColumns("One column is picked for two fields.", offered)
    return picked


def labelled_columns(table: Table) -> Mapping[str, int]:
    found = {field: table.columns_of(field) for field in FIELDS}
    found["given_name"] = found["given_name"] or table.columns_of("called_name")
    # "Name" is whichever part the other labels leave open, as in the German "Name, Vorname".
    open_parts = [part for part in ("given_name", "family_name") if not found[part]]
    if len(open_parts) == 1:
        found[open_parts[0]] = table.columns_of("name")
    elif open_parts:
        found["full_name"] = table.columns_of("name") + found["full_name"]
    if found["given_name"] and found["family_name"]:
        found["full_name"] = []
    if not found["login"] and not found["email"]:
        raise UnclearColumns("No column is labelled as logins or e-mail addresses.", table.describe())
    columns = {}
    for field, candidates in found.items():
        # Columns that are empty, or that agree, leave nothing to choose.
        values = {
            tuple(row.cell(column).lower() for row in table.body): column for column in candidates[::-1]
        }
        rivals = sorted(column for cells, column in values.items() if any(cells))
        if len(rivals) > 1 and field not in ID_FIELDS:
            rivals = _best_spelling(table, rivals)
        if len(rivals) > 1:
            labels = " and ".join(f'"{table.label(column)}"' for column in rivals[:5])
            what = field.replace("_", " ").replace("email", "e-mail address")
            raise UnclearColumns(f"The columns {labels} could each hold the {what}.", table.describe())
        if candidates:
            columns[field] = (rivals or candidates)[0]
    return columns


def _best_spelling(table: Table, rivals: list[int]) -> list[int]:
    """Columns that spell the same names differently leave nothing to ask. "Family, Given" says the most."""
    people = [row for row in table.body if len(row.filled) > 1]  # Not a note below the table.
    spellings = [
        [set(re.findall(r"\w+", row.cell(column).casefold())) for column in rivals if row.cell(column)]
        for row in people
    ]
    agreements = [bool(set.intersection(*words)) for words in spellings if words]
    if 2 * sum(agreements) < len(agreements):
        return rivals

    def rank(column: int) -> tuple[int, int]:
        cells = [row.cell(column) for row in people]
        return sum(map(bool, cells)), sum(cell.count(",") == 1 for cell in cells)

    return [max(rivals, key=rank)]


def bare_list_column(table: Table) -> Mapping[str, int]:
    """With no known label, only a single column of logins or addresses speaks for itself."""
    filled = [row.filled for row in table.body]
    column = mode(columns[0] for columns in filled)
    values = [value_of(row.cell(column)) for row in table.body if row.filled == [column]]
    if any(value.endswith(">") and mailbox(value) for value in values):
        return {"email": column}  # A lone word among these is a piece of a name, not a login.
    logins = [value for value in values if is_login(value.removeprefix("#"))]
    words = [login for login in logins if login.isalpha() and login.istitle()]
    if table.header:
        cause = f"Row {table.header.number} has no label that is known to mean logins or e-mail addresses."
    elif len(logins) + sum(1 for value in values if mailbox(value)) < len(filled) / 2:
        cause = "The file has no known column labels, and is not a plain list of logins or e-mail addresses."
    elif words:
        cause = f'The list has no label, and "{words[0]}" could be a name or a login.'
    else:
        return {"login": column}
    raise UnclearColumns(cause, table.describe())
