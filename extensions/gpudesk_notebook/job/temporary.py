"""A job's private TMPDIR, which goes with the job."""

import contextlib
import fcntl
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

TMP = Path("/tmp")
# Short, as programs put Unix sockets below it.
NAME = re.compile(r"gpudesk-[0-9]+-[0-9a-z_]{8}")
# A folder is not locked in the moment after it is made.
NEW_SECONDS = 60
LAST_JOB_SECONDS = 15


@contextlib.contextmanager
def private_folder(name: str = "") -> Iterator[Path]:
    """Below the site's own TMPDIR, if it sets one. With a name, each job in turn has the same path."""
    _remove_abandoned()
    base = Path(tempfile.gettempdir())
    # No job's id begins with 0.
    folder = (name and _named(base / f"gpudesk-0{os.getuid()}-{name}")) or Path(
        tempfile.mkdtemp(prefix=f"gpudesk-{os.environ.get('SLURM_JOB_ID', 0)}-", dir=base)
    )
    lock = _lock(folder)
    os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
    try:
        yield folder
    finally:
        remove(folder)
        if lock:
            os.close(lock)


def _named(folder: Path) -> Path | None:
    """None if someone else has taken the name."""
    deadline = time.monotonic() + LAST_JOB_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(FileExistsError):
            folder.mkdir(0o700)
            return folder
        with contextlib.suppress(FileNotFoundError):
            if folder.lstat().st_uid != os.getuid():
                break
            _remove_if_unused(folder)
            time.sleep(0.1)
    return None


def _lock(folder: Path) -> int | None:
    with contextlib.suppress(OSError), contextlib.ExitStack() as undo:
        undo.callback(os.close, descriptor := os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW))
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        undo.pop_all()
        return descriptor
    return None


def _remove_abandoned() -> None:
    """Of this user's jobs that were killed. Only in /tmp: on a shared file system, a lock may not be seen."""
    for folder in TMP.glob("gpudesk-*"):
        with contextlib.suppress(OSError):
            status = folder.lstat()
            is_old = status.st_mtime < time.time() - NEW_SECONDS
            if status.st_uid == os.getuid() and is_old and NAME.fullmatch(folder.name):
                _remove_if_unused(folder)


def _remove_if_unused(folder: Path) -> None:
    if lock := _lock(folder):
        remove(folder)
        os.close(lock)


def remove(folder: Path) -> None:
    """Also through folders that a program has made read-only."""
    for parent, names, _ in os.walk(folder):
        for inner in (Path(parent, name) for name in names):
            with contextlib.suppress(OSError):
                if not inner.is_symlink():
                    inner.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
