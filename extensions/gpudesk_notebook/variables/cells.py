"""What the cells that have run have done besides binding names, read from their source."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterable
from typing import NamedTuple

# These only set something, so saying them again computes nothing.
SETTING_MAGICS = (
    "load_ext",
    "reload_ext",
    "autoreload",
    "aimport",
    "matplotlib",
    "precision",
    "xmode",
    "config",
)


class Cell(NamedTuple):
    number: int
    text: str
    """As the user wrote it."""
    python: str

    def __str__(self) -> str:
        return f"cell [{self.number}]"


class Effects(NamedTuple):
    imports: list[str]
    """Dotted names, of which some are modules."""
    assigned: list[tuple[str, ...]]
    """Like ("torch", "backends", "cudnn", "benchmark")."""
    magics: list[tuple[str, str]]


def effects_of(cells: Iterable[Cell]) -> Effects:
    found = Effects([], [], [])
    for source in reversed(dict.fromkeys(cell.python for cell in reversed(list(cells)))):
        _note_all(source, found)
    return found._replace(
        imports=list(dict.fromkeys(found.imports)), assigned=list(dict.fromkeys(found.assigned))
    )


def _note_all(source: str, found: Effects) -> None:
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(source)):
            _note(node, found)


def _note(node: ast.AST, found: Effects) -> None:
    if isinstance(node, ast.Import):
        found.imports.extend(alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module:
        found.imports.extend([node.module, *(f"{node.module}.{alias.name}" for alias in node.names)])
    elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
        if re.fullmatch(r"[\w.]+", dotted := ast.unparse(node)):
            found.assigned.append(tuple(dotted.split(".")))
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in (
        "run_line_magic",
        "run_cell_magic",
    ):
        name, line, body, *_ = [str(getattr(each, "value", "$")) for each in node.args] + ["", "", ""]
        if name in ("time", "prun"):
            _note_all(body or line, found)
        elif name in SETTING_MAGICS and not re.search(r"[$(]|\{\w", line):
            found.magics.append((name, line))
