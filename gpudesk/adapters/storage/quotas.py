"""The quotas of the folders in one parent: read with one command, and set only where they differ."""

import fcntl
import re
import stat
import struct
import subprocess
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from gpudesk.adapters.storage.folders import Folder, UnsupportedHere, by_descriptor
from gpudesk.adapters.storage.requests import GB
from gpudesk.core.errors import Refusal

TIMEOUT = 60
SUBVOLUME_INODE = 256
BTRFS_IOC_INO_LOOKUP = 0xD0009412

Holder = Literal["user", "group"]


class Usage(NamedTuple):
    used: int
    limit: int


class Quotas:
    """As it stands, this serves a site without quotas. Limits are in bytes, and 0 is none."""

    def __init__(self, parent: Folder, holder: Holder) -> None:
        self.parent = parent
        self.holder = holder

    def make_folder(self, parent: Folder, name: str) -> None:
        parent.make(name)

    def limit(self, folder: Folder, owner: int, quota_gb: int | None) -> None:
        pass

    def read(self) -> dict[int, Usage]:
        return {}

    def usage(self) -> dict[int, Usage]:
        """By owner, of those who have a limit."""
        return {owner: usage for owner, usage in self.read().items() if usage.limit}


class _Enforced(Quotas):
    def limit(self, folder: Folder, owner: int, quota_gb: int | None) -> None:
        size = (quota_gb or 0) * GB
        try:
            key = self._key(folder, owner)
        except Refusal:
            if size:
                raise
            return
        if isinstance(self._limits, Refusal):
            raise UnsupportedHere(self._limits.cause, self._limits.next_step)
        if self._limits.get(key, 0) != size:
            self._write(key, size)
            self._limits[key] = size

    @cached_property
    def _limits(self) -> dict[int, int] | Refusal:
        """A failure is kept too, or a command that hangs would do so once for each of 5,000 homes."""
        try:
            return {key: usage.limit for key, usage in self.read().items()}
        except Refusal as refusal:
            return refusal

    def _key(self, folder: Folder, owner: int) -> int:
        """What the limit hangs on. Refuses a folder that no limit would bind."""
        if folder.status.st_dev != self.parent.status.st_dev:
            raise Refusal(
                f"{folder.path} is a file system of its own, which a quota on {self.parent.path} does not bind.",
                "Ask the administrator to limit it by hand, or to make it a plain folder.",
            )
        return owner

    def _write(self, key: int, size: int) -> None:
        raise NotImplementedError

    def _run(self, *command: str) -> str:
        try:
            done = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=TIMEOUT,
                pass_fds=[self.parent.descriptor],
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            detail = getattr(error, "strerror", "timed out")
        else:
            if not done.returncode:
                return done.stdout
            detail = done.stderr.strip()[-300:] or f"exit code {done.returncode}"
        raise UnsupportedHere(
            f"`{command[0]}` failed on {self.parent.path} ({detail}).",
            "Ask the administrator to check that it is installed, that quotas are on there, "
            "and that `quotas` in the site file fits that file system.",
        )


def _table(pattern: str, output: str, unit: int = 1) -> dict[int, Usage]:
    rows = re.findall(pattern, output, re.MULTILINE)
    return {int(key): Usage(int(used) * unit, int(limit) * unit) for key, used, limit in rows}


class Zfs(_Enforced):
    @cached_property
    def _dataset(self) -> str:
        return self._run("zfs", "list", "-H", "-o", "name", str(self.parent.local_path)).strip()

    def read(self) -> dict[int, Usage]:
        output = self._run("zfs", f"{self.holder}space", "-Hnp", "-o", "name,used,quota", self._dataset)
        return _table(r"^(\d+)\t(\d+)\t(\d+)$", output)

    def _write(self, key: int, size: int) -> None:
        self._run("zfs", "set", f"{self.holder}quota@{key}={size or 'none'}", self._dataset)


class Setquota(_Enforced):
    @cached_property
    def _mount(self) -> str:
        path = self.parent.local_path
        return str(next(folder for folder in (path, *path.parents) if folder.is_mount()))

    def read(self) -> dict[int, Usage]:
        # Without --verbose it leaves out those who own no file yet.
        output = self._run("repquota", f"--{self.holder}", "--verbose", "--no-names", self._mount)
        return _table(r"^#(\d+) +[-+]{2} +(\d+) +\d+ +(\d+)", output, unit=1024)

    def _write(self, key: int, size: int) -> None:
        self._run("setquota", f"--{self.holder}", str(key), "0", str(size // 1024), "0", "0", self._mount)


def subvolume_id(folder: Folder) -> int | None:
    if folder.status.st_ino != SUBVOLUME_INODE:
        return None
    lookup = bytearray(struct.pack("=QQ4080x", 0, SUBVOLUME_INODE))
    fcntl.ioctl(folder.descriptor, BTRFS_IOC_INO_LOOKUP, lookup)
    return int(struct.unpack_from("=Q", lookup)[0])


def _subvolumes(parent: Folder, depth: int = 3) -> Iterator[tuple[int, int | None]]:
    """Each home's owner and subvolume. Folders of root's may hold further homes."""
    for name in parent.names():
        if not name.startswith(".") and stat.S_ISDIR(parent.status_of(name).st_mode):
            with parent.open(name) as folder:
                if folder.status.st_uid:
                    yield folder.status.st_uid, subvolume_id(folder)
                elif depth > 1:
                    yield from _subvolumes(folder, depth - 1)


class Btrfs(_Enforced):
    def make_folder(self, parent: Folder, name: str) -> None:
        self._run("btrfs", "subvolume", "create", f"{by_descriptor(parent.descriptor)}/{name}")

    def _key(self, folder: Folder, owner: int) -> int:
        if (subvolume := subvolume_id(folder)) is None:
            raise Refusal(
                f"{folder.path} is a plain folder, and btrfs can limit only a subvolume.",
                "Ask the administrator to move it aside, and to copy its files into the one that gpudesk then makes.",
            )
        return subvolume

    def read(self) -> dict[int, Usage]:
        output = self._run("btrfs", "qgroup", "show", "-r", "--raw", by_descriptor(self.parent.descriptor))
        return _table(r"^0/(\d+) +(\d+) +\d+ +(\d+)", output)

    def usage(self) -> dict[int, Usage]:
        of_subvolumes = super().usage()
        return {owner: of_subvolumes[key] for owner, key in _subvolumes(self.parent) if key in of_subvolumes}

    def _write(self, key: int, size: int) -> None:
        place = by_descriptor(self.parent.descriptor)
        self._run("btrfs", "qgroup", "limit", str(size or "none"), f"0/{key}", place)


BY_SETTING: dict[str | None, type[Quotas]] = {None: Quotas, "zfs": Zfs, "setquota": Setquota, "btrfs": Btrfs}
