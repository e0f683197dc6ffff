"""Courses' zips and secrets, by checksum in the worker's own folder. None ever changes. Its calls block."""

import contextlib
import hashlib
import os

from gpudesk.core import deployment
from gpudesk.core.errors import Unavailable
from gpudesk.core.files import replacing
from gpudesk.core.settings.site import BaseSite

TELL = "Tell the administrator."


def keep(site: BaseSite, content: bytes) -> str:
    """Returns its SHA-256, once it is on the disk."""
    folder, checksum = deployment.kept_files(site), hashlib.sha256(content).hexdigest()
    try:
        folder.mkdir(0o700, exist_ok=True)
        with replacing(folder / checksum, 0o600) as draft, draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise Unavailable(f"Nothing was stored: the hub's disk says {error.strerror}.", TELL) from None
    return checksum


def size(site: BaseSite, checksum: str) -> int:
    """0 for one that is lost, which must not keep anyone from handing in."""
    with contextlib.suppress(OSError):
        return (deployment.kept_files(site) / checksum).stat().st_size
    return 0


def read(site: BaseSite, checksum: str) -> bytes:
    try:
        return (deployment.kept_files(site) / checksum).read_bytes()
    except OSError as error:
        raise Unavailable(f"The files {checksum[:12]} cannot be read: {error.strerror}.", TELL) from None


def forget(site: BaseSite, checksum: str) -> None:
    """Only for a file that is unlike any other, such as one with a random part."""
    (deployment.kept_files(site) / checksum).unlink(missing_ok=True)
