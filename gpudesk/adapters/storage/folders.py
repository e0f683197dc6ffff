"""Opens, makes and walks folders by descriptor, so that no link or rename can redirect root."""

import contextlib
import os
import stat
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from gpudesk.core.errors import Refusal

MAX_DEPTH = 40
# For one folder. Everybody else's folders wait meanwhile.
WALK_SECONDS = 20
NAMES_AT_ONCE = 10_000
DIRECTORY = os.O_RDONLY | os.O_DIRECTORY


def by_descriptor(descriptor: int) -> str:
    """A path to the very file that is open, whatever has become of its name."""
    return f"/proc/self/fd/{descriptor}"


def names_in(descriptor: int) -> Iterator[str]:
    """In sorted batches, as a user's folder may hold more than fit in memory."""
    with os.scandir(by_descriptor(descriptor)) as listing:
        while batch := sorted(entry.name for entry in islice(listing, NAMES_AT_ONCE)):
            yield from batch


class TooManyFilesError(Exception):
    """A walk has run out of time."""


class UnsupportedHere(Refusal):
    """The file system, as this machine has mounted it, does not let root do that."""


class Entry(NamedTuple):
    parts: tuple[str, ...]
    descriptor: int
    """Opened with O_PATH, which neither waits on a FIFO nor wakes a device."""
    status: os.stat_result

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)


class Folder:
    def __init__(self, descriptor: int, path: Path) -> None:
        self.descriptor = descriptor
        self.path = path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    @classmethod
    def root(cls, path: str, known_as: str | None = None) -> Self:
        """One of the site's roots. The administrator chose that path, so it alone may hold links."""
        try:
            return cls(os.open(path, DIRECTORY), Path(known_as or path))
        except OSError as error:
            raise Refusal(
                f"Cannot open {path}: {error.strerror}.",
                "Ask the administrator to make or mount it, or to mend [storage] in the site file.",
            ) from None

    @property
    def status(self) -> os.stat_result:
        return os.fstat(self.descriptor)

    @property
    def local_path(self) -> Path:
        """On a file server, `path` is the one that users see."""
        return Path(by_descriptor(self.descriptor)).readlink()

    def names(self) -> list[str]:
        return list(names_in(self.descriptor))

    def has(self, name: str) -> bool:
        with contextlib.suppress(FileNotFoundError):
            self.status_of(name)
            return True
        return False

    def open(self, name: str) -> "Folder":
        try:
            return Folder(os.open(name, DIRECTORY | os.O_NOFOLLOW, dir_fd=self.descriptor), self.path / name)
        except NotADirectoryError:
            raise Refusal(
                f"{self.path / name} is a link or a file, not a folder.",
                "Ask the administrator to move it away.",
            ) from None

    def status_of(self, name: str) -> os.stat_result:
        return os.stat(name, dir_fd=self.descriptor, follow_symlinks=False)

    def make(self, name: str, mode: int = 0o700) -> None:
        os.mkdir(name, mode, dir_fd=self.descriptor)
        # Where everyone may write, a squashed root succeeds, and its folder would be in the way for good.
        if self.status_of(name).st_uid != 0:
            os.rmdir(name, dir_fd=self.descriptor)
            raise UnsupportedHere(
                f"What root makes in {self.path} belongs to someone else.",
                "Ask the administrator to let root on the hub's machine write there as root.",
            )

    def try_making(self) -> None:
        self.make(name := f".gpudesk-probe-{os.urandom(4).hex()}")
        os.rmdir(name, dir_fd=self.descriptor)

    def ensure(
        self, name: str, prepare: Callable[["Folder"], None], make: Callable[["Folder", str], None] = make
    ) -> "Folder":
        """Open `name`. If it is missing, it is prepared under a hidden name and appears only when whole."""
        if not self.has(name):
            draft = f".gpudesk-new-{name}"
            if not self.has(draft):
                make(self, draft)
            with self.open(draft) as folder:
                prepare(folder)
            os.rename(draft, name, src_dir_fd=self.descriptor, dst_dir_fd=self.descriptor)
        return self.open(name)

    def require_owner(self, uid: int, gid: int | None = None) -> None:
        status = self.status
        if status.st_uid != uid or gid not in (None, status.st_gid):
            raise Refusal(
                f"{self.path} exists and belongs to someone else (uid {status.st_uid}, gid {status.st_gid}).",
                "Ask the administrator to move it away, or to give it to its rightful owner.",
            )

    def require_only_root_writes(self) -> None:
        self.require_owner(0)
        if self.status.st_mode & 0o022:
            raise Refusal(
                f"Accounts other than root can write to {self.path}.",
                f"Ask the administrator to run `chmod go-w {self.path}`.",
            )


@contextlib.contextmanager
def shared_area(top: Folder, name: str) -> Iterator[Folder]:
    """A folder of root's that everyone may read, as that of all projects. Anyone may be able to write next to it."""
    if not top.has(name):
        top.make(name, 0o755)
    with top.open(name) as area:
        area.require_only_root_writes()
        yield area


def walk(folder: int, may_enter: Callable[[os.stat_result], bool]) -> Iterator[Entry]:
    """Everything below a folder, links as links. Each descriptor is open until the next entry is taken."""
    deadline = time.monotonic() + WALK_SECONDS

    def below(parent: int, above: tuple[str, ...]) -> Iterator[Entry]:
        for name in names_in(parent):
            if time.monotonic() >= deadline:
                raise TooManyFilesError
            with opened(parent, (*above, name)) as entry:
                if entry:
                    yield entry
                    if entry.is_folder and may_enter(entry.status) and len(entry.parts) < MAX_DEPTH:
                        yield from below(entry.descriptor, entry.parts)

    return below(folder, ())


@contextlib.contextmanager
def opened(parent: int, parts: tuple[str, ...]) -> Iterator[Entry | None]:
    """The last of `parts`, which lies in `parent`. None if it has gone."""
    try:
        descriptor = os.open(parts[-1], os.O_PATH | os.O_NOFOLLOW, dir_fd=parent)
    except (FileNotFoundError, NotADirectoryError):
        yield None
        return
    try:
        yield Entry(parts, descriptor, os.fstat(descriptor))
    finally:
        os.close(descriptor)
