"""Files in a user's home folder, such as a notebook job's log. Runs as that user."""

import contextlib
import errno
import os
import stat
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from gpudesk.core import mounts
from gpudesk.core.errors import Refusal
from gpudesk.core.threads import in_own_thread

LOGS = Path(".gpudesk/logs")
KEEP_LOGS_DAYS = 30
TAIL_BYTES = 4000
TAIL_LINES = 20
READ_SECONDS = 3
FOLDER_SECONDS = 20
# What the kernel answers when rpc.gssd finds no ticket, or an expired one.
NO_TICKET = (errno.EACCES, errno.EKEYEXPIRED)

T = TypeVar("T")


def unless_hung(what: str, work: Callable[[], T]) -> T:
    """For work on a folder whose file server may never answer."""
    try:
        return in_own_thread(work).result(FOLDER_SECONDS)
    except TimeoutError:
        raise Refusal(
            f"The file server of {what} gave no answer in {FOLDER_SECONDS} s.",
            "Try again in a few minutes, and tell the administrator if it lasts.",
        ) from None


def prepare_logs(home: Path) -> bool:
    """Make the log folder. False if the home is full; raises if the home cannot be used at all."""
    return unless_hung(f"your home folder {home}", lambda: _prepare_logs(home))


def _prepare_logs(home: Path) -> bool:
    tell_admin = "Tell the administrator."
    if mounts.is_missing(home):
        raise Refusal(f"Your home folder {home} does not exist.", tell_admin)
    probe = home / LOGS / f".probe-{os.getpid()}"
    try:
        (home / LOGS.parent).mkdir(mode=0o700, exist_ok=True)
        (home / LOGS).mkdir(mode=0o700, exist_ok=True)
        for log in (home / LOGS).glob("*.log"):
            with contextlib.suppress(OSError):  # What cannot be tidied away is no reason not to start.
                if log.lstat().st_mtime < time.time() - KEEP_LOGS_DAYS * 86400:
                    log.unlink()
        try:
            probe.unlink(missing_ok=True)
            with probe.open("xb") as stream:
                stream.write(os.urandom(16384))
        finally:
            probe.unlink(missing_ok=True)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return False
        if error.errno in NO_TICKET and mounts.mount_of(home).needs_ticket:
            raise Refusal(
                f"Your home folder {home} is on NFS with Kerberos, and gpudesk's jobs have no Kerberos ticket.",
                "Nothing is wrong with your files. Tell the administrator, for whom `gpudesk doctor` has the mend.",
            ) from None
        if error.errno == errno.EACCES and not os.access(home, os.X_OK):
            raise Refusal(f"Your account may not enter your home folder {home}.", tell_admin) from None
        if error.errno in (errno.EROFS, errno.EACCES):
            raise Refusal(f"Your home folder {home} is read-only ({error.strerror}).", tell_admin) from None
        raise Refusal(f"Cannot write to {home / LOGS}: {error.strerror}.", tell_admin) from None
    return True


def log_tail(home: Path, job_id: str) -> str:
    return tail(home / LOGS / f"{job_id}.log")


def tail(file: Path) -> str:
    return "\n".join(_text(file, None, TAIL_BYTES).splitlines()[-TAIL_LINES:])


def head(file: Path, limit: int) -> str:
    return _text(file, 0, limit)


def _text(file: Path, start: int | None, limit: int) -> str:
    try:
        return (
            in_own_thread(lambda: piece(file, start, limit)).result(READ_SECONDS)[1].decode(errors="replace")
        )
    except (OSError, ValueError):  # Also for a time-out, and for a NUL in the path.
        return ""


def piece(file: Path, start: int | None, limit: int) -> tuple[int, bytes]:
    """Where it starts, and at most `limit` bytes: without a start, the last. A FIFO or a device reads as empty."""
    # NFS may remember a look from before the node made it.
    if not mounts.is_missing(file):
        with open(file, "rb", opener=_open_without_waiting) as stream:
            if stat.S_ISREG((status := os.fstat(stream.fileno())).st_mode):
                position = stream.seek(max(0, status.st_size - limit) if start is None else start)
                return position, stream.read(limit) or b""
    return start or 0, b""


def _open_without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY)
