"""How full the home folder is: by its btrfs, ZFS or user quota, or else by its file system's size."""

import contextlib
import fcntl
import os
import shutil
import struct
import subprocess
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

from gpudesk.core.mounts import mount_of

BTRFS_IN_SYSFS = Path("/sys/fs/btrfs")
BTRFS_IOC_FS_INFO = 0x8400941F
BTRFS_IOC_INO_LOOKUP = 0xD0009412
SUBVOLUME_INODE = 256
NEARLY_FULL = 0.9
PLENTY = 10 * 2**30


class Storage(NamedTuple):
    used: int
    limit: int
    is_quota: bool

    @property
    def is_nearly_full(self) -> bool:
        """A tenth of a file system that everyone shares may still be plenty."""
        return self.used >= NEARLY_FULL * self.limit and (self.is_quota or self.limit - self.used < PLENTY)


def in_words(used: int, total: int) -> str:
    unit, size = ("MB", 2**20) if total < 2**30 else ("GB", 2**30) if total < 2**41 else ("TB", 2**40)
    return f"{used / size:.1f} of {total / size:.1f} {unit}"


def why_full(target: Path) -> str:
    folder = target.resolve() if target.is_dir() else target.resolve().parent
    place = "Your home folder" if folder.is_relative_to(Path.home().resolve()) else f"The folder {folder}"
    stored = measure(folder)
    if stored and not stored.is_quota and not stored.is_nearly_full and mount_of(folder).is_nfs:
        stored = None  # The pool has room, so it is a quota that only the file server knows.
    limit = "quota" if not stored or stored.is_quota else "quota or disk"
    amount = f": {in_words(min(stored.used, stored.limit), stored.limit)} are used" if stored else ""
    return (
        f"{place} has no room left in its {limit}{amount}. Delete files there that you do not need, and try again. "
        "What was saved before is unchanged."
    )


def measure(home: Path) -> Storage | None:
    """Blocks, for as long as the file server likes."""
    with contextlib.suppress(OSError):
        if quota := _btrfs_quota(home) or _zfs_quota(home) or _user_quota(home):
            return quota
        usage = shutil.disk_usage(home)
        return Storage(usage.used, usage.used + usage.free, is_quota=False)
    return None


async def with_quota(
    here: Storage | None, ask_portal: Callable[[], Awaitable[dict[str, Any] | None]], before: Storage | None
) -> Storage | None:
    """Over NFS only the file server knows the quota, and a node sees the size of the whole pool."""
    if here and here.is_quota:
        return here
    if (reply := await ask_portal()) is None:
        return before if before and before.is_quota else here
    return Storage(reply["used"], reply["limit"], is_quota=True) if reply["limit"] else here


def _output(*command: str) -> str:
    # `quota` exits with 1 for someone who is over theirs, so the exit code says nothing.
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        env = {**os.environ, "LC_ALL": "C"}
        return subprocess.run(
            command, capture_output=True, text=True, errors="replace", env=env, timeout=10
        ).stdout
    return ""


def _btrfs_qgroup(home: Path) -> Path:
    """`btrfs qgroup show` is for root only. These two calls and sysfs are open to everyone."""
    info, lookup = bytearray(1024), bytearray(struct.pack("=QQ4080x", 0, SUBVOLUME_INODE))
    folder = os.open(home, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.ioctl(folder, BTRFS_IOC_FS_INFO, info)
        fcntl.ioctl(folder, BTRFS_IOC_INO_LOOKUP, lookup)
    finally:
        os.close(folder)
    (subvolume,) = struct.unpack_from("=Q", lookup)
    return BTRFS_IN_SYSFS / str(UUID(bytes=bytes(info[16:32]))) / "qgroups" / f"0_{subvolume}"


def _btrfs_quota(home: Path) -> Storage | None:
    with contextlib.suppress(OSError):
        qgroup = _btrfs_qgroup(home)
        limit, written, pending = (
            int((qgroup / name).read_text()) for name in ("max_referenced", "referenced", "rsv_data")
        )
        return Storage(written + pending, limit, is_quota=True) if limit else None
    return None


def _zfs_quota(home: Path) -> Storage | None:
    uid = os.getuid()
    values = _output("zfs", "get", "-Hp", "-o", "value", f"userused@{uid},userquota@{uid}", str(home)).split()
    if len(values) == 2 and values[1].isdigit() and int(values[1]):
        return Storage(int(values[0]) if values[0].isdigit() else 0, int(values[1]), is_quota=True)
    return None


def _user_quota(home: Path) -> Storage | None:
    mount = next(folder for folder in (home.resolve(), *home.resolve().parents) if folder.is_mount())
    for line in _output("quota", "--no-wrap", "--show-mntpoint", "--hide-device").splitlines():
        name, *numbers = line.replace("*", "").split()[:4] or [""]
        if name == str(mount) and len(numbers) == 3 and all(map(str.isdigit, numbers)):
            used, soft, hard = (int(kilobytes) * 1024 for kilobytes in numbers)
            return Storage(used, soft or hard, is_quota=True) if soft or hard else None
    return None
