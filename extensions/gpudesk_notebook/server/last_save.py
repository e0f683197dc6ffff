"""Saves a document that JupyterLab could not: the route or the user's access had gone, or the file had changed."""

from itertools import count
from pathlib import PurePosixPath
from typing import Any

from jupyter_core.utils import ensure_async


async def save(contents: Any, path: str, model: dict[str, Any], opened_hash: str) -> str:
    """Returns where it is now. What someone else has written to the file meanwhile is never replaced."""
    if await ensure_async(contents.file_exists(path)):
        on_disk = await ensure_async(contents.get(path, content=False, require_hash=True))
        if on_disk["hash"] != opened_hash or not on_disk["writable"]:
            path = await free_name(contents, PurePosixPath(path), "unsaved", on_disk["writable"])
    elif not await ensure_async(contents.dir_exists(path.rpartition("/")[0])):
        path = await free_name(contents, PurePosixPath(path), "unsaved", beside=False)
    await ensure_async(contents.save(model, path))
    return path


async def free_name(contents: Any, path: PurePosixPath, word: str, beside: bool) -> str:
    """In the home folder, if not beside the file."""
    numbers = count(1)
    while True:
        name = f"{path.stem}-{word}-{next(numbers)}{path.suffix}"
        free = str(path.with_name(name)) if beside else name
        if not await ensure_async(contents.exists(free)):
            return free
