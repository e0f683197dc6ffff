"""What is mounted where on this machine. Jobs and the file server import this, so it imports nothing heavy."""

import contextlib
import os
import re
from pathlib import Path
from typing import NamedTuple

TABLE = Path("/proc/self/mounts")


class Mount(NamedTuple):
    source: str
    point: str
    kind: str
    options: str

    @property
    def is_nfs(self) -> bool:
        return self.kind in ("nfs", "nfs4")

    @property
    def needs_ticket(self) -> bool:
        return self.is_nfs and "sec=krb5" in self.options


def read_table(file: Path) -> list[Mount]:
    """In the form of /etc/fstab, which writes a space as \\040."""
    try:
        rows = [line.split() for line in os.fsdecode(file.read_bytes()).splitlines()]
    except FileNotFoundError:
        return []
    return [
        Mount(*(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), word) for word in [*row, ""][:4]))
        for row in rows
        if len(row) >= 3 and not row[0].startswith("#")
    ]


def mounted() -> list[Mount]:
    return read_table(TABLE)


def mount_of(path: Path | str) -> Mount:
    """The path need not exist. Blocks while its file server does not answer."""
    real = Path(os.path.realpath(path))
    above = [mount for mount in reversed(mounted()) if real.is_relative_to(mount.point)]
    return max(above, key=lambda mount: len(mount.point), default=Mount("", "/", "", ""))


def is_missing(path: Path | str) -> bool:
    """False too where this account may not look. Blocks while its file server does not answer."""
    for _ in range(2):
        try:
            os.stat(path)  # noqa: PTH116
        except FileNotFoundError:
            # NFS remembers for a minute that a name was missing, unless the folder above it is opened.
            for folder in reversed(Path(path).parents):
                with contextlib.suppress(OSError):
                    os.scandir(folder).close()
        except OSError:
            return False
        else:
            return False
    return True
