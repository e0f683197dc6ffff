"""Takes the TMPDIR of one GPU job to the next, through the home. Variables may name the files in it."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from gpudesk_notebook.job import temporary
from gpudesk_notebook.tabs.messages import Kept

FOLDER = Path(".gpudesk/tmp")
MOST_BYTES = 200 * 2**20
MOST_FILES = 5000
# Their programs make these again.
CACHES = ("torchinductor_", "pip-", "pymp-", "jupyter_checkpoints")


class TemporaryFiles:
    """Its calls block."""

    def __init__(self, session: str) -> None:
        self._kept, self._own = Path.home() / FOLDER / session, Path(os.environ["TMPDIR"])
        self._draft = self._kept.with_suffix(".new")
        self._copied: list[tuple[str, int, int]] | None = None

    def forget(self) -> None:
        for folder in (self._kept, self._draft):
            temporary.remove(folder)

    def bring_back(self) -> None:
        """All or none: a missing file gives an error, and half a one may not."""
        try:
            if self._kept.exists():
                shutil.copytree(self._kept, self._own, symlinks=True, dirs_exist_ok=True)
        except OSError:
            for path in self._own.iterdir():
                temporary.remove(path) if path.is_dir() else path.unlink()
        self._copied = list(self._listing(self._own))

    def keep(self) -> list[Kept]:
        """Says only what could not be kept."""
        try:
            if (listing := list(self._listing(self._own))) == self._copied:
                return []
            self._copied = None
            self.forget()
            if len(listing) > MOST_FILES or sum(size for _, size, _ in listing) > MOST_BYTES:
                most = f"{MOST_BYTES >> 20} MB or {MOST_FILES:,} files"
                return [Kept("lost", f"TMPDIR holds more than the {most} that can be kept.")]
            if listing:
                shutil.copytree(self._own, self._draft, symlinks=True, ignore=_left_out)
                self._draft.rename(self._kept)
        except OSError:
            self.forget()
            return [Kept("lost", "The files in TMPDIR cannot be kept. Is your home folder full?")]
        self._copied = listing
        return []

    def _listing(self, folder: Path) -> Iterator[tuple[str, int, int]]:
        names = sorted(path.name for path in folder.iterdir())
        for name in (name for name in names if not _left_out(str(folder), [name])):
            with contextlib.suppress(FileNotFoundError):
                status = (folder / name).lstat()
                yield str(folder / name), status.st_size, status.st_mtime_ns
                if stat.S_ISDIR(status.st_mode):
                    yield from self._listing(folder / name)


def _left_out(folder: str, names: list[str]) -> list[str]:
    paths = (Path(folder, name) for name in names)
    is_top = folder == os.environ["TMPDIR"]
    return [
        path.name
        for path in paths
        if (is_top and path.name.startswith(CACHES)) or path.is_socket() or path.is_fifo()
    ]
