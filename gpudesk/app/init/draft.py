"""A site file in the making: its tables, their comments, and what its reader should know."""

import re
import textwrap
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import tomli_w
from pydantic import TypeAdapter, ValidationError

from gpudesk.app.init.slurm import Cluster
from gpudesk.core.wording import one_line

Table = dict[str, Any]
WIDTH = 110
NAMED_TABLES = ("gpus", "partitions", "profiles", "groups")


@dataclass
class Draft:
    cluster: Cluster
    settings: Table = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    """By key, like "hub.listen" or "groups"."""
    to_check: list[str] = field(default_factory=list)
    not_carried_over: list[str] = field(default_factory=list)

    @property
    def notes(self) -> dict[str, list[str]]:
        lists = {"To check": self.to_check, "Not carried over from JupyterHub": self.not_carried_over}
        return {heading: list(dict.fromkeys(notes)) for heading, notes in lists.items() if notes}

    def text(self) -> str:
        return "".join(f"{line}\n" for line in self._lines())

    def _lines(self) -> Iterator[str]:
        yield "# Written by `gpudesk init`. After each change, run `gpudesk site check`."
        for heading, notes in self.notes.items():
            yield f"#\n# {heading}:"
            for note in notes:
                yield from textwrap.wrap(
                    one_line(note), WIDTH, initial_indent="# - ", subsequent_indent="#   "
                )
        yield ""
        yield from self._keys("", {k: v for k, v in self.settings.items() if not isinstance(v, dict)})
        for section, table in self.settings.items():
            if not isinstance(table, dict):
                continue
            named = {f"{section}.{_key(n)}": t for n, t in table.items()} if section in NAMED_TABLES else None
            for number, (heading, keys) in enumerate(({section: table} if named is None else named).items()):
                yield ""
                yield from [] if number else self._comment(section)
                yield f"[{heading}]"
                yield from self._keys(f"{heading}.", keys)

    def _keys(self, prefix: str, table: Table) -> Iterator[str]:
        """None stands for a key that is only explained."""
        for key, value in table.items():
            yield from self._comment(prefix + key)
            if value is not None:
                yield f"{_key(key)} = {_value(value)}"

    def _comment(self, key: str) -> Iterator[str]:
        for line in self.comments.get(key, "").splitlines():
            yield from textwrap.wrap(line, WIDTH, initial_indent="# ", subsequent_indent="# ")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: object) -> str:
    """On one line, where tomli-w would spread lists and tables over many."""
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").strip()


def is_valid(kind: Any, value: object) -> bool:
    try:
        TypeAdapter(kind).validate_python(value, strict=True)
    except ValidationError:
        return False
    return True


def new_name(words: str, taken: Collection[str] = ()) -> str:
    stem = re.sub(r"[^a-z0-9_]+", "-", words.lower()).strip("-_")[:36] or "default"
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)
