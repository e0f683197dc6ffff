"""Reads one student from one row."""

import re
from collections.abc import Mapping
from statistics import mode

from gpudesk.core.errors import Refusal
from gpudesk.rosters import enrolment
from gpudesk.rosters.cells import given_and_family, is_login, mailbox, short, value_of, without_repeat
from gpudesk.rosters.labels import ID_FIELDS, is_given_name_first, kind_of
from gpudesk.rosters.model import FIELDS, NoStudent, NotInClass, Row, Student
from gpudesk.rosters.table import Table

SUMMARY = re.compile(
    r"((grand |sub)?totals?|count|average|points possible|(gesamt)?summe|gesamt|anzahl|durchschnitt|mittelwert)"
    r"[:\s\d]*",
    re.IGNORECASE,
)
MAX_NAME = 200
MOST_SHIFTED_CELLS = 20


class RowReader:
    def __init__(self, table: Table, columns: Mapping[str, int]) -> None:
        self.columns = columns
        self.header = table.header
        self.usual_width = mode(len(row.cells) for row in table.body)
        self.checks = [
            (kind, table.label(at), at) for kind in enrolment.KINDS for at in table.columns_of(kind)
        ]
        self.has_given_name_first = "full_name" in columns and is_given_name_first(
            table.label(columns["full_name"])
        )
        self.has_open_name = bool(set(table.columns_of("name")) & set(columns.values()))
        # Brightspace starts every key with "#". On only a few rows, it comments them out.
        logins = [row.cell(columns.get("login")) for row in table.body]
        marked = sum(login.startswith("#") and is_login(login[1:]) for login in logins)
        self.login_mark = "#" if marked > sum(map(is_login, logins)) else ""

    def student(self, row: Row) -> Student:
        self._check_shape(row)
        for kind, label, column in self.checks:
            enrolment.require_enrolled(kind, label, row.cell(column))
        login, email, given, family, full = (value_of(row.cell(self.columns.get(field))) for field in FIELDS)
        login = login.removeprefix(self.login_mark).removeprefix("'")
        # Many platforms log people in by their address.
        if mailbox(login):
            login, email = "", email if mailbox(email) else login
        if found := mailbox(email):
            full, email = full or found[0], found[1]
        elif "@" in email or (email and not login):
            raise NoStudent(f'"{short(email)}" is not an e-mail address.')
        else:
            email = ""  # "hidden", "none"
        if full and not (given and family):
            parts = given_and_family(full)
            parts = parts[::-1] if all(parts) and self.has_given_name_first else parts
            if all(parts) or not (given or family):
                given, family = given or parts[0], family or parts[1]
            elif f" {given or family} " in f" {full} ":
                given, family = without_repeat(given or full, family or full)
        if given and family and self.has_open_name:
            given, family = without_repeat(given, family)
        if enrolment.is_test_student(login.lower(), given, family):
            raise NotInClass("The learning platform's test student.")
        if max(len(given), len(family)) > MAX_NAME:
            raise NoStudent(f"A name has more than {MAX_NAME} characters.")
        if login:
            _check_login(login)
        elif not email:
            raise NoStudent("No login and no e-mail address.")
        return Student(login.lower() or None, email or None, given or None, family or None)

    def as_typed(self, row: Row) -> list[Student]:
        """Whom a broken row may mean. Where its cells have shifted, any of them may hold the login or the address."""
        login, email, given, family, full = (
            short(value_of(row.cell(self.columns.get(f))), 300) for f in FIELDS
        )
        found = [Student(login.lower() or None, email.lower() or None, given or None, family or full or None)]
        if self._has_too_many_cells(row):
            cells = (short(value_of(cell), 300).lower() for cell in row.cells[:MOST_SHIFTED_CELLS] if cell)
            found += [
                Student(None, cell, None, None) if "@" in cell else Student(cell, None, None, None)
                for cell in cells
            ]
        return found

    def _has_too_many_cells(self, row: Row) -> bool:
        width = len(self.header.cells) if self.header else self.usual_width
        return any(row.cells[width:]) or len(row.cells) > max(width, self.usual_width)

    def _check_shape(self, row: Row) -> None:
        if SUMMARY.fullmatch(row.cells[row.filled[0]]) and not any("@" in cell for cell in row.cells):
            raise NotInClass("A summary row.")
        if self.header:
            self._check_for_labels(row, self.header)
        if self._has_too_many_cells(row):
            raise NoStudent("More cells than there are columns. A name with a comma needs quotation marks.")

    def _check_for_labels(self, row: Row, header: Row) -> None:
        """Lists that were joined bring their own headers, and not always in the same order."""
        kinds = {field: kind_of(row.cell(column)) for field, column in self.columns.items()}
        if not ID_FIELDS & set(kinds.values()):
            return
        if all(kinds[field] == kind_of(header.cell(column)) for field, column in self.columns.items()):
            raise NotInClass("The column labels again.")
        if sum(map(bool, kinds.values())) > 1:
            raise Refusal(
                f"Row {row.number} starts a second table with other columns.", "Keep one table in the file."
            )


def _check_login(login: str) -> None:
    if re.fullmatch(r"[\d.,-]+", login):
        raise NoStudent(f'"{short(login)}" is a number, and a login needs a letter.')
    if not is_login(login):
        raise NoStudent(f'"{short(login)}" is not a login: up to 32 of a-z, 0-9, ".", "_" and "-".')
