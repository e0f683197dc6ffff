"""A kernel's folder, environment and sys.path. Only what the user has changed goes to the next job."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple


class Surroundings(NamedTuple):
    folder: str
    environment: dict[str, str]
    path: list[str]

    @classmethod
    def now(cls) -> Surroundings:
        folder = ""
        with contextlib.suppress(OSError):
            folder = str(Path.cwd())
        return cls(folder, dict(os.environ), list(map(str, sys.path)))

    def changes(self) -> dict[str, Any]:
        """Since these were taken. A variable is the parts around its former value, as in PATH=mine:$PATH."""
        now, before = self.now(), self.environment
        kept = [at for at, entry in enumerate(now.path) if entry in self.path] or [0]
        variables: dict[str, list[str] | None] = dict.fromkeys(before.keys() - now.environment.keys())
        for name, value in now.environment.items():
            if value != (old := before.get(name)):
                variables[name] = value.split(old, 1) if old and old.startswith("/") else [value]
        return {
            "folder": "" if now.folder == self.folder else now.folder,
            "environment": variables,
            "first": now.path[: kept[0]],
            "last": [entry for entry in now.path[kept[0] :] if entry not in self.path],
        }

    def changed(self, changes: dict[str, Any]) -> Surroundings:
        environment = dict(self.environment)
        for name, parts in changes["environment"].items():
            old = environment.pop(name, "")
            environment.update({} if parts is None else {name: old.join(parts)})
        path = [*changes["first"], *self.path, *changes["last"]]
        return Surroundings(changes["folder"] or self.folder, environment, path)

    def take(self) -> None:
        """Raises OSError if the folder has gone."""
        for name in os.environ.keys() - self.environment.keys():
            del os.environ[name]
        os.environ.update(self.environment)
        sys.path[:] = self.path
        os.chdir(self.folder)
