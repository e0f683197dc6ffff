"""Runs a jupyterhub_config.py, and prints its settings as JSON. It gets a process of its own, to do as it likes."""

import builtins
import json
import os
import sys
import traceback
import types
from pathlib import Path
from typing import Any

from traitlets import BaseDescriptor, TraitType
from traitlets.config import Config
from traitlets.config.loader import LazyConfigValue

NEVER_IMPORTED = ("batchspawner", "wrapspawner", "jupyterhub_moss", "slurmformspawner")
# The classes of any other package are the site's own.
LIBRARIES = ("", "builtins", "traitlets", "jupyterhub", *NEVER_IMPORTED)
absent: list[str] = []
not_run: list[str] = []


class StandIn(type):
    """For anything from a package that is not installed here, and whatever comes of it."""

    # A loop over it would never end, or leave out settings unnoticed.
    __iter__ = None

    def __getattr__(cls, name: str) -> "StandIn":
        if name.startswith("__"):
            raise AttributeError(name)
        return _stand_in(f"{cls.__qualname__}.{name}")

    def __getitem__(cls, _: object) -> "StandIn":
        return cls

    def __call__(cls, *arguments: Any, **options: Any) -> "StandIn":
        for config in (each for each in (*arguments, *options.values()) if isinstance(each, Config)):
            if cls.__qualname__ == "jupyterhub_moss.set_config":
                config.JupyterHub.spawner_class = "jupyterhub_moss.MOSlurmSpawner"
            else:
                not_run.append(f"What {cls.__qualname__}() sets, as its package is not installed here.")
        return cls


def _stand_in(path: str) -> StandIn:
    return StandIn(path.rpartition(".")[2], (), {"__module__": "", "__qualname__": path, "__all__": []})


def _import(name: str, own: Any = None, local: Any = None, names: Any = (), level: int = 0) -> Any:
    """Only the file's own imports are forgiven. Libraries have to see theirs fail."""
    package = name.partition(".")[0]
    if package not in NEVER_IMPORTED:
        try:
            return builtins.__import__(name, own, local, names, level)
        except ImportError:
            absent.append(name)
    if names == ("*",) and package not in NEVER_IMPORTED:
        not_run.append(f"What comes from {name}, which is not installed here.")
    return _stand_in(name if names else package)


def settings_of(path: Path) -> Config:
    """Like JupyterHub, it reads both NAME.py and NAME.json, and the second has the last word."""
    config = Config()

    def run(file: Path) -> None:
        namespace = {
            "__name__": "jupyterhub_config",
            "__file__": str(file),
            "__builtins__": vars(builtins) | {"__import__": _import},
            "c": config,
            "get_config": lambda: config,
            "load_subconfig": lambda name, path=None: run_if_there(Path(path or file.parent, name)),
        }
        exec(compile(file.read_bytes(), file, "exec"), namespace)
        # traitlets' own get_config() gives another one here.
        if isinstance(other := namespace.get("c"), Config) and other is not config:
            config.merge(other)

    def run_if_there(file: Path) -> None:
        if file.exists():
            run(file)
        else:
            not_run.append(f"{file}, which does not exist.")

    is_json = path.suffix.lower() == ".json"
    python, as_json = (path.with_suffix(".py"), path) if is_json else (path, path.with_suffix(".json"))
    if python.exists():
        run(python)
    if as_json.exists():
        config.merge(Config(json.loads(as_json.read_bytes())))
    return config


def _plain(value: object) -> object:
    if isinstance(value, LazyConfigValue):
        # `c.X.y.append(...)` and `.update(...)` work before y has a value.
        changes = value.to_dict()
        inserted = [item for _, item in changes.get("inserts", [])]
        return [*changes.get("prepend", []), *inserted, *changes.get("extend", [])] or changes.get("update")
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, Path):
        return str(value)
    if not isinstance(value, type):
        return {"code": True}
    bases = value.__mro__[-2::-1]
    own = {
        key: each
        for base in bases
        if base.__module__.partition(".")[0] not in LIBRARIES
        for key, each in vars(base).items()
    }
    code = (types.FunctionType, property, staticmethod, classmethod, BaseDescriptor)
    methods = [k for k, each in own.items() if isinstance(each, code) and not isinstance(each, TraitType)]
    given = {k: each for k, each in own.items() if k not in methods and not k.startswith("_")}
    given = {k: each.default() if isinstance(each, TraitType) else each for k, each in given.items()}
    return {
        "classes": [base.__name__ for base in bases],
        "unseen": [base.__name__ for base in bases if not base.__module__],
        "settings": given,
        "methods": methods,
    }


def main() -> None:
    path, answer = Path(sys.argv[1]), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    before = dict(os.environ)
    try:
        settings = settings_of(path)
        if changed := sorted(name for name, value in os.environ.items() if before.get(name) != value):
            not_run.append(f"The variables that it sets in os.environ: {', '.join(changed)}.")
        answer.write(json.dumps([settings, not_run], default=_plain, skipkeys=True))
    except json.JSONDecodeError as error:
        sys.exit(f"it reads JSON that is not valid: {error}")
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        where = [f"line {frame.lineno}: " for frame in frames if frame.filename == str(path)]
        lacking = f" (not installed here: {', '.join(dict.fromkeys(absent))})" if absent else ""
        sys.exit(
            f"{''.join(where[-1:])}{type(error).__name__}: {' '.join(str(error).split())[:300]}{lacking}"
        )
    answer.close()


if __name__ == "__main__":
    main()
