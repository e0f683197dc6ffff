"""Links in ~/Shared to the user's other folders, as the file browser shows only the home."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

NAME = "Shared"
MADE = Path(".gpudesk/shared-links")


def link(home: Path, wanted: Mapping[str, str]) -> None:
    """`wanted` has each folder by its link's path. Only links that were made here are ever removed.

    An empty folder leaves the link as it is: this node lacks it, and another job may be using it.
    """
    root, made = home / NAME, home / MADE
    with contextlib.suppress(OSError):
        before = set(made.read_text().splitlines()) if made.exists() else set()
        for name in before - wanted.keys():
            _remove(root, root / name)
        kept = {name for name, folder in wanted.items() if _add(root / name, folder, name in before)}
        if kept != before:
            made.write_text("".join(f"{name}\n" for name in sorted(kept)))


def is_in_data_set(home: Path, path: Path) -> bool:
    """Below its link."""
    data, path = home / NAME / "data", Path(os.path.normpath(path))
    return any(parent.parent == data and parent.is_symlink() for parent in path.parents)


def _add(path: Path, folder: str, is_ours: bool) -> bool:
    """Whether the link is there, and is one of these."""
    if not folder:
        return is_ours
    with contextlib.suppress(OSError):
        if path.is_symlink() and path.readlink() == Path(folder):
            return True
        if is_ours and path.is_symlink():
            path.unlink()
        if os.access(f"{folder}/", os.R_OK | os.X_OK):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(folder)
            return True
    return False


def _remove(root: Path, path: Path) -> None:
    with contextlib.suppress(OSError):
        if path.is_symlink():
            path.unlink()
            # Only where that leaves them empty.
            for folder in dict.fromkeys([path.parent, root]):
                folder.rmdir()
