"""A course's grades, as the CSV that Canvas or Moodle imports."""

from collections.abc import Mapping, Sequence

from gpudesk.core.spreadsheet import as_csv
from gpudesk.features.courses.assignments.store import Assignment, Work
from gpudesk.features.courses.store import StudentRow

PLATFORMS = ("canvas", "moodle")


def grade_sheet(
    platform: str, students: Sequence[StudentRow], work: Mapping[Assignment, Mapping[str, Work]]
) -> str:
    """Only released grades, since a platform shows what it imports."""
    graded = [one for one in work if one.due_at]
    titles = [one.title for one in graded]
    # Both tell columns apart by their headings.
    headings = [one.title if titles.count(one.title) == 1 else f"{one.title}, {one.name}" for one in graded]

    def points(student: StudentRow) -> list[object]:
        own = (work[one].get(student.login) for one in graded)
        return [one.final_points if one and one.released_at else None for one in own]

    if platform == "moodle":
        rows = ([s.login, s.email, s.given_name, s.family_name, *points(s)] for s in students)
        return as_csv([["Username", "Email address", "First name", "Last name", *headings], *rows])
    rows = ([f"{s.family_name}, {s.given_name}", None, None, s.login, None, *points(s)] for s in students)
    most = ["Points Possible", None, None, None, None, *(one.most_points for one in graded)]
    return as_csv([["Student", "ID", "SIS User ID", "SIS Login ID", "Section", *headings], most, *rows])
