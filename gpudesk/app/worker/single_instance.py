"""Refuses a second worker. Two would each carry out half of what is wanted, and undo the other's half."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from gpudesk.app.site import Site
from gpudesk.core import deployment
from gpudesk.core.errors import Refusal


@contextmanager
def as_only_worker(site: Site) -> Iterator[None]:
    """The kernel lifts the lock however the worker ends. It is on the folder, so root's try leaves no file."""
    folder = deployment.folder_of(site, "worker")
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise Refusal(
            f"Cannot open {folder}: {error.strerror}.",
            f"Run `gpudesk hub prepare` as root, and run the worker as {deployment.account_of('worker')}.",
        ) from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal(
                "Another gpudesk worker is already running for this site.",
                "Read its log with `journalctl -u gpudesk-worker`, or first run `systemctl stop gpudesk-worker`.",
            ) from None
        yield
    finally:
        os.close(descriptor)
