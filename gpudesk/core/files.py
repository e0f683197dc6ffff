"""Replaces a file in one step, so that a reader or an interrupted writer finds the old one or the new one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path, mode: int | None = 0o666) -> Iterator[Path]:
    """A hidden draft beside `path`, which takes its place if the block ends without an error.

    The draft is an empty file with `mode`, less the umask. Without a mode, the block makes it.
    """
    # Several writers may be at it at once.
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    if mode is not None:
        draft.touch(mode, exist_ok=False)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
