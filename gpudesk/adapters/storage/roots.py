"""Keeps the helper off an empty mount point, and says why root is refused on another machine's file system."""

import os
import re
from pathlib import Path

from gpudesk.adapters.storage.folders import UnsupportedHere
from gpudesk.adapters.storage.requests import Root
from gpudesk.core import mounts
from gpudesk.core.errors import Refusal

STATE = Path("/var/lib/gpudesk-storage")
FSTAB = Path("/etc/fstab")
UNITS = Path("/etc/systemd/system")


def _seen() -> list[str]:
    file = STATE / "mounts"
    return file.read_text().splitlines() if file.exists() else []


def require_mounted(folder: str) -> None:
    """What is made below a missing mount fills the wrong disk, and is hidden once the mount is back."""
    named_in = dict.fromkeys(_seen(), STATE / "mounts")
    for unit in filter(Path.is_file, UNITS.glob("*.mount")):
        named_in |= dict.fromkeys(re.findall(r"^Where *= *(\S+)", unit.read_text(), re.MULTILINE), unit)
    named_in |= {entry.point: FSTAB for entry in mounts.read_table(FSTAB)}
    spellings = Path(folder), Path(os.path.realpath(folder))
    there = {"/", *(mount.point for mount in mounts.mounted())}
    for point, file in named_in.items():
        if any(path.is_relative_to(point) for path in spellings) and os.path.realpath(point) not in there:
            raise Refusal(
                f"{point} is not mounted on {os.uname().nodename}, so nothing is made in it.",
                f"Ask the administrator to mount it or, if it is a plain folder now, to take it out of {file}.",
            )


def remember_mount(folder: str) -> None:
    """No file lists what ZFS or a script mounts."""
    mount = mounts.mount_of(folder)
    if mount.point not in ("/", *_seen()) and mount.kind != "tmpfs":
        with (STATE / "mounts").open("a") as file:
            print(mount.point, file=file)


def explained(error: Refusal | OSError, what: str, root: Root) -> Refusal:
    refusal = error if isinstance(error, Refusal) else None
    cause = error.cause if isinstance(error, Refusal) else f"{what}: {error.strerror}."
    if isinstance(error, UnsupportedHere | PermissionError):
        mount = mounts.mount_of(root.local)
        if mount.is_nfs or mount.kind == "autofs":
            below = Path(os.path.realpath(root.local)).relative_to(mount.point)
            source = Path(mount.source, below) if mount.is_nfs else "SERVER:/FOLDER"
            return Refusal(
                f"{cause} {root.path} is mounted by NFS, over which root cannot do this.",
                f'Ask the administrator to set storage.{root.key}_server = "{source}" in the site file, '
                "and to put the storage helper there with `gpudesk storage installer`.",
            )
    return refusal or Refusal(cause, "Ask the administrator to check the file system.")
