"""Imports JupyterLab without three costs that no notebook needs. Most of a start is imports.

Every module that the server and its extensions import is the real one.
"""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

IRI_PARSER = "rfc3987_syntax"


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """What imports make lasts as long as the process, so no later collection need look at it either."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def import_jupyterlab() -> None:
    import_jsonschema()
    # Where it finds Node, JupyterLab runs yarn on import, only to learn a registry's address.
    # For an empty PATH it would search the system's default one.
    path, os.environ["PATH"] = os.environ["PATH"], os.devnull
    try:
        import_module("jupyterlab.labapp")
    finally:
        os.environ["PATH"] = path


def import_jsonschema() -> None:
    """It takes one function from a parser that needs a second to load. That is put off until the first call."""
    if find_spec(IRI_PARSER):
        modules: dict[str, Any] = sys.modules
        modules[IRI_PARSER] = SimpleNamespace(
            is_valid_syntax=lambda *arguments: import_module(IRI_PARSER).is_valid_syntax(*arguments)
        )
        try:
            import_module("jsonschema")
        finally:
            del modules[IRI_PARSER]
