"""Makes one student of the rows that name the same person."""

from gpudesk.core.errors import Refusal
from gpudesk.rosters.model import Row, Student


def without_duplicates(found: list[tuple[Row, Student]]) -> tuple[list[Student], list[tuple[Row, str]]]:
    """The students in the file's order, and the rows that repeat one."""
    login_by_email = {student.email: student.login for _, student in found if student.email and student.login}
    kept: dict[str | None, tuple[Row, Student]] = {}
    repeats = []
    for row, student in found:
        key = student.login or login_by_email.get(student.email or "") or student.email
        if key not in kept:
            kept[key] = row, student
            continue
        first_row, first = kept[key]
        # A one-time password goes to this address, so the choice is not ours.
        if first.email and student.email and first.email != student.email:
            raise Refusal(
                f'Rows {first_row.number} and {row.number} give the login "{key}" different e-mail addresses.',
                "Delete or correct one of the two rows.",
            )
        named = first if first.given_name or first.family_name else student
        kept[key] = (
            first_row,
            named._replace(login=first.login or student.login, email=first.email or student.email),
        )
        renamed = any(student[2:]) and student[2:] != named[2:]
        repeats.append((row, f"Repeats row {first_row.number}{', under another name' if renamed else ''}."))
    return [student for _, student in kept.values()], repeats
