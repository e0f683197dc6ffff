"""Which Python, image and modules a state was made with. On others it may load and yet compute something else."""

from __future__ import annotations

import hashlib
import importlib
import json
import os
import platform
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

PYTHON, IMAGE = "Python", "The image"
OF_THE_KERNEL = ("gpudesk", "IPython", "ipykernel")
EDITION = "edition "
STANDARD = sysconfig.get_path("stdlib")


def _file_of(module: object) -> str:
    return str(getattr(module, "__dict__", {}).get("__file__") or "")


def _is_installed(file: str) -> bool:
    return "/site-packages/" in file or "/dist-packages/" in file


def _edition(file: str) -> str:
    try:
        return EDITION + hashlib.sha256(Path(file).read_bytes()).hexdigest()[:12]
    except OSError:
        return "none"


def version_of(module: ModuleType) -> str:
    version = getattr(module, "__version__", None) if _is_installed(_file_of(module)) else None
    return str(version) if isinstance(version, str) else _edition(_file_of(module))


def is_own(name: str) -> bool:
    file = _file_of(sys.modules.get(name))
    is_given = _is_installed(file) or file.startswith(STANDARD) or name.startswith("gpudesk")
    return file.endswith(".py") and Path(file).is_absolute() and not is_given


class OwnModules:
    """The user's own files, each as it was when it was imported."""

    def __init__(self) -> None:
        self.editions: dict[str, str] = {}
        self._imports: dict[str, object] = {}
        self._seen = set(sys.modules)

    def look(self) -> None:
        if len(sys.modules) != len(self._seen):
            new, self._seen = sys.modules.keys() - self._seen, set(sys.modules)
            self._imports.update(dict.fromkeys(filter(is_own, new)))
        for name, before in list(self._imports.items()):
            if (module := sys.modules.get(name)) and (now := _import_of(name, module)) != before:
                self._imports[name], self.editions[name] = now, _edition(_file_of(module))

    def files(self) -> dict[str, tuple[str, str]]:
        """By module, with their editions."""
        return {
            n: (_file_of(sys.modules[n]), edition) for n, edition in self.editions.items() if n in sys.modules
        }


def _import_of(name: str, module: ModuleType) -> object:
    """It changes with each reload. %autoreload keeps the spec, and notes the file's time."""
    magics = sys.modules["IPython"].get_ipython().magics_manager.registry.get("AutoreloadMagics")
    return id(getattr(module, "__spec__", None)), magics and magics._reloader.modules_mtimes.get(name)


def edited(files: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    """Without an import, which would run them."""
    return (
        (name, f"{name} has been changed") for name, (file, was) in files.items() if _edition(file) != was
    )


def import_roots(files: dict[str, list[str]]) -> list[str]:
    """They may have been found through a working folder that was left since."""
    depths = {file: name.count(".") + file.endswith("/__init__.py") for name, (file, _) in files.items()}
    return list(dict.fromkeys(str(Path(file).parents[depth]) for file, depth in depths.items()))


def versions(modules: Iterable[str], own: OwnModules) -> dict[str, str]:
    found = _of_the_job()
    for name in sorted(
        {module.partition(".")[0] for module in modules} & sys.modules.keys() - own.editions.keys()
    ):
        file = _file_of(sys.modules[name])
        if (
            file
            and (_is_installed(file) or not file.startswith(STANDARD))
            and not name.startswith(OF_THE_KERNEL)
        ):
            found[name] = version_of(sys.modules[name])
    return found


def _of_the_job() -> dict[str, str]:
    image = json.loads(os.environ.get("GPUDESK_IMAGE", "null"))
    path = image and (
        "/".join(Path(image["path"]).parts[-2:]) if image["path"].startswith("/") else image["path"]
    )
    return {PYTHON: platform.python_version(), IMAGE: path or "none"}


def changes(saved: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Each name, with what has changed in words. It imports the modules."""
    now = _of_the_job()
    for name, before in saved.items():
        try:
            version = now.get(name) or version_of(importlib.import_module(name))
        except Exception as error:
            yield name, f"{name} cannot be imported ({type(error).__name__}: {str(error)[:100]})"
        else:
            if version != before:
                yield (
                    name,
                    f"{name} has been changed"
                    if EDITION in before
                    else f"{name} was {before} and is {version}",
                )
