"""Class rosters: from the file that an instructor brings to a list of students."""

from gpudesk.rosters.cells import is_login
from gpudesk.rosters.limits import MAX_BYTES, MAX_ROWS
from gpudesk.rosters.model import FIELDS, Column, Roster, Skipped, Student, UnclearColumns
from gpudesk.rosters.read import read_roster

__all__ = [
    "FIELDS",
    "MAX_BYTES",
    "MAX_ROWS",
    "Column",
    "Roster",
    "Skipped",
    "Student",
    "UnclearColumns",
    "is_login",
    "read_roster",
]
