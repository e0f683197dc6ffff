"""`gpudesk roster`"""

import json
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from gpudesk.core.cli_options import print_table
from gpudesk.core.errors import Refusal
from gpudesk.rosters import FIELDS, MAX_BYTES, Roster, UnclearColumns, read_roster

app = typer.Typer(help="Read class lists.", no_args_is_help=True)
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="FIELD=NUMBER",
        help=f"Pick a column, counting from 1. Once for each of: {', '.join(FIELDS)}.",
    ),
]


@app.command()
def check(
    file: Annotated[Path, typer.Argument(help="A CSV file, an Excel workbook or a plain list.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the students as JSON.")] = False,
    column: ColumnOption = None,
) -> None:
    """Show the students in a class list, and the rows that are skipped."""
    roster = read_roster_file(file, column or [])
    if as_json:
        print(json.dumps([student._asdict() for student in roster.students], indent=2))
        for skipped in roster.skipped:
            print(f"Skipped row {skipped.row}: {skipped.why}", file=sys.stderr)
        return
    print_table(["Login", "E-mail", "Given name", "Family name"], roster.students)
    print(f"\nStudents: {len(roster.students)}. Skipped rows: {len(roster.skipped)}.")
    if roster.skipped:
        print()
        print_table(["Row", "Text", "Why it is skipped"], roster.skipped)


def read_roster_file(file: Path, picks: list[str]) -> Roster:
    try:
        with file.open("rb") as opened:
            content = opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refusal(f"{file}: {error.strerror}.", "Give the path of a readable file.") from None
    try:
        return read_roster(content, _columns(picks))
    except UnclearColumns as unclear:
        listed = "".join(
            f"  {number}. {label}: {' | '.join(samples)}\n"
            for number, (label, samples) in enumerate(unclear.columns, 1)
        )
        next_step = f"Pick the columns with --column FIELD=NUMBER. The fields are {', '.join(FIELDS)}."
        raise Refusal(f"{unclear.cause}\n{listed}", next_step) from None


def _columns(picks: list[str]) -> dict[str, int]:
    columns = {}
    for pick in picks:
        parts = re.fullmatch(r"(\w+)=([1-9][0-9]{0,5})", pick)
        if not parts or parts[1] in columns:
            raise Refusal(
                f"--column {pick!r} cannot be used.",
                "Name each field once, with its column's number from 1, as in --column login=2.",
            )
        columns[parts[1]] = int(parts[2]) - 1
    return columns
