"""Prints verdicts, for a person or as JSON."""

import json
import shutil
import textwrap
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import typer

from gpudesk.core.verdict import Status, Verdict
from gpudesk.core.wording import count

COLOURS = {"ok": "green", "warning": "yellow", "failed": "red", "not checked": None}
STATUS_WIDTH, NAME_WIDTH = 13, 23


class Finding(NamedTuple):
    check: str
    server: str | None
    verdict: Verdict


def print_text(findings: Iterable[Finding]) -> Counter[Status]:
    counts: Counter[Status] = Counter()
    for check, server, (status, message, mend, _) in findings:
        counts[status] += 1
        lines = _wrapped(f"{server}: {message}" if server and server not in message else message)
        lines += _wrapped(f"Mend: {mend}") if mend else []
        label = typer.style(f"{status:{STATUS_WIDTH}}", fg=COLOURS[status], bold=status == "failed")
        typer.echo(f"{label}{check:{NAME_WIDTH}}" + f"\n{' ' * (STATUS_WIDTH + NAME_WIDTH)}".join(lines))
    warnings = count(counts["warning"], "warning")
    typer.echo(
        f"\n{counts['ok']} ok, {warnings}, {counts['failed']} failed, {counts['not checked']} not checked."
    )
    return counts


def _wrapped(text: str) -> list[str]:
    """A job's log is a user's text, and must not steer root's terminal."""
    width = max(40, shutil.get_terminal_size((10_000, 0)).columns - STATUS_WIDTH - NAME_WIDTH)
    plain = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.wrap(plain, width, break_long_words=False, break_on_hyphens=False)


def print_json(findings: Iterable[Finding]) -> Counter[Status]:
    found = list(findings)
    counts = Counter(finding.verdict.status for finding in found)
    checks = [
        {"check": check, "server": server, "status": status, "message": message, "mend": mend or None}
        for check, server, (status, message, mend, _) in found
    ]
    print(json.dumps({"ok": not counts["failed"], "checks": checks}, indent=2))
    return counts
