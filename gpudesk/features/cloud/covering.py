"""Puts an empty, closed file system over a folder. On NFS root is squashed, and may be unable to get there."""

import ctypes
import os
from pathlib import Path

from gpudesk.core.errors import Refusal

MS_RDONLY = 1


def cover(folder: Path, owner_uid: int) -> Path | None:
    """Returns what was covered: the folder or, if neither root nor its owner gets in, the closed one above it."""
    if os.geteuid():
        raise Refusal(f"{folder} cannot be covered by this account.", "Run this as root.")
    for place in (folder, *folder.parents[:-1]):
        for uid in (0, owner_uid):
            try:
                descriptor = _open_as(uid, place)
            except PermissionError:
                continue
            except (FileNotFoundError, NotADirectoryError):
                return None
            # By its descriptor, as root cannot follow the path.
            target, libc = b"/proc/self/fd/%d" % descriptor, ctypes.CDLL(None, use_errno=True)
            has_failed = libc.mount(
                b"gpudesk-on-premises", target, b"tmpfs", ctypes.c_ulong(MS_RDONLY), b"mode=0"
            )
            os.close(descriptor)
            if has_failed:
                why = os.strerror(ctypes.get_errno())
                raise Refusal(f"{place} cannot be covered ({why}).", "Run this as root, outside a container.")
            return place
    raise Refusal(f"Root cannot reach {folder} to cover it.", "Check how the shared folder is mounted.")


def _open_as(uid: int, folder: Path) -> int:
    os.seteuid(uid)
    try:
        return os.open(folder, os.O_PATH | os.O_DIRECTORY)
    finally:
        os.seteuid(0)
