"""Files in a user's home folder, such as a notebook job's log. Runs as that user."""

import errno
import os
import stat
import time
from pathlib import Path

from gpudesk.errors import Refusal

LOGS = Path(".gpudesk/logs")
KEEP_LOGS_DAYS = 30
TAIL_BYTES = 4000
TAIL_LINES = 20


def prepare_logs(home: Path) -> bool:
    """Make the log folder. False if the home is full; raises if the home cannot be used at all."""
    tell_admin = "Tell the administrator."
    if not os.path.isdir(home):  # noqa: PTH112 - Path.is_dir raises without permission
        raise Refusal(f"Your home folder {home} does not exist.", tell_admin)
    probe = home / LOGS / f".probe-{os.getpid()}"
    try:
        (home / LOGS.parent).mkdir(mode=0o700, exist_ok=True)
        (home / LOGS).mkdir(mode=0o700, exist_ok=True)
        for log in (home / LOGS).glob("*.log"):
            if log.lstat().st_mtime < time.time() - KEEP_LOGS_DAYS * 86400:
                log.unlink(missing_ok=True)
        try:
            probe.write_bytes(os.urandom(16384))
        finally:
            probe.unlink(missing_ok=True)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return False
        if error.errno in (errno.EROFS, errno.EACCES):
            raise Refusal(f"Your home folder {home} is read-only ({error.strerror}).", tell_admin) from None
        raise Refusal(f"Cannot write to {home / LOGS}: {error.strerror}.", tell_admin) from None
    return True


def log_tail(home: Path, job_id: str) -> str:
    return tail(home / LOGS / f"{job_id}.log")


def tail(file: Path) -> str:
    return "\n".join(_read(file, TAIL_BYTES, from_end=True).splitlines()[-TAIL_LINES:])


def head(file: Path, limit: int) -> str:
    return _read(file, limit, from_end=False)


def _read(file: Path, limit: int, *, from_end: bool) -> str:
    """At most `limit` bytes of a regular file. Anything else, such as a FIFO or a device, reads as empty."""
    try:
        with open(file, "rb", opener=_open_without_waiting) as stream:
            status = os.fstat(stream.fileno())
            if not stat.S_ISREG(status.st_mode):
                return ""
            stream.seek(max(0, status.st_size - limit) if from_end else 0)
            return (stream.read(limit) or b"").decode(errors="replace")
    except (OSError, ValueError):  # ValueError: the path holds a NUL
        return ""


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY)
