"""Runs a jupyterhub_config.py, and prints its settings as JSON. It gets a process of its own, to do as it likes."""

import builtins
import json
import os
import sys
import traceback
import types
from pathlib import Path
from typing import Any

from traitlets import TraitType
from traitlets.config import Config
from traitlets.config.loader import LazyConfigValue

NEVER_IMPORTED = ("batchspawner", "wrapspawner")


class StandIn(type):
    """For a class or function of a package that is not installed here."""

    def __getattr__(cls, name: str) -> "StandIn":
        if name.startswith("__"):
            raise AttributeError(name)
        return StandIn(name, (), {"__module__": "", "__init__": lambda *_, **__: None})


def _import(name: str, *arguments: Any, **options: Any) -> Any:
    """Only the file's own imports are forgiven. Libraries have to see theirs fail."""
    if name.partition(".")[0] not in NEVER_IMPORTED:
        try:
            return builtins.__import__(name, *arguments, **options)
        except ImportError:
            pass
    return StandIn(name, (), {"__all__": []})


def settings_of(path: Path) -> Config:
    config = Config()

    def run(file: Path) -> None:
        namespace = {
            "__name__": "jupyterhub_config",
            "__file__": str(file),
            "__builtins__": vars(builtins) | {"__import__": _import},
            "c": config,
            "get_config": lambda: config,
            "load_subconfig": lambda name, path=None: run(Path(path or file.parent, name)),
        }
        exec(compile(file.read_bytes(), file, "exec"), namespace)

    run(path)
    return config


def _plain(value: object) -> object:
    if isinstance(value, LazyConfigValue):
        # `c.X.y.append(...)` and `.update(...)` work before y has a value.
        changes = value.to_dict()
        return changes.get("extend") or changes.get("update") or None
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, Path):
        return str(value)
    if not isinstance(value, type):
        return {"code": True}
    own = {
        k: v
        for each in value.__mro__[::-1]
        if each.__module__ == "jupyterhub_config"
        for k, v in vars(each).items()
    }
    given = {key: each.default_value if isinstance(each, TraitType) else each for key, each in own.items()}
    return {
        "classes": [each.__name__ for each in value.__mro__[-2::-1]],
        "settings": {k: v for k, v in given.items() if isinstance(v, str) and not k.startswith("_")},
        "methods": [key for key, each in own.items() if isinstance(each, types.FunctionType | property)],
    }


def main() -> None:
    path, answer = Path(sys.argv[1]), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    try:
        answer.write(json.dumps(settings_of(path), default=_plain, skipkeys=True))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        where = [f"line {frame.lineno}: " for frame in frames if frame.filename == str(path)]
        sys.exit(f"{''.join(where[-1:])}{type(error).__name__}: {' '.join(str(error).split())[:300]}")
    answer.close()


if __name__ == "__main__":
    main()
