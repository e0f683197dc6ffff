"""Imports Jupyter without the parts that a notebook server never uses. Most of a start is imports.

All of it happens in the server's process and is undone afterwards, so kernels and other extensions see
nothing of it. docs/reference/performance.md has the profile.
"""

import gc
import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

# jsonschema loads these when they are installed, to check that text in an event is a URI or a duration.
# The first builds a parser on import.
LEFT_OUT = ["rfc3987_syntax", "rfc3986_validator", "isoduration"]
# JupyterHub's single-user side imports the hub's pages and database layer for these few names.
DEFERRED: dict[str, dict[str, Any]] = {
    "jupyterhub.handlers.pages": {"HealthCheckHandler": type("HealthCheckHandler", (), {})},
    "jupyterhub.metrics": {"prometheus_log_method": lambda handler: None},
    "jupyterhub.orm": {},
    "jupyterhub.roles": {},
    # JupyterLab needs this one only to fetch lists of extensions.
    "requests": {},
    "sqlalchemy": {},
    "sqlalchemy.exc": {"SQLAlchemyError": type("SQLAlchemyError", (Exception,), {})},
}


class Deferred(ModuleType):
    """Stands in for a module. Any name that it lacks loads the real one, so nothing can go missing."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        _remove_stand_ins()
        return getattr(importlib.import_module(self.__name__), name)


def _remove_stand_ins() -> None:
    for name in [*LEFT_OUT, *DEFERRED]:
        if isinstance(sys.modules.get(name, 0), Deferred | None):
            del sys.modules[name]


@contextmanager
def trimmed_imports() -> Iterator[None]:
    modules: dict[str, Any] = sys.modules
    modules.update(dict.fromkeys(LEFT_OUT))
    for name, names in DEFERRED.items():
        modules[name] = Deferred(name)
        vars(modules[name]).update(names)
    # Where it finds Node, JupyterLab runs yarn on import, only to learn a registry's address.
    path, os.environ["PATH"] = os.environ["PATH"], ""
    gc.disable()
    try:
        yield
    finally:
        os.environ["PATH"] = path
        _remove_stand_ins()
        gc.freeze()
        gc.enable()
