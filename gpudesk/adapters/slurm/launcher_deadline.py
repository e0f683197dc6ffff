"""Ends a launcher that takes too long. The hub cannot: it may not signal another user's process."""

import os
import select
import signal
import time
from collections.abc import Callable
from typing import NoReturn


def run_within(seconds: float, work: Callable[[], bytes]) -> bytes | None:
    """What `work` returns in a child process, or None if that is late. It is killed with all that it started.

    A child that a dead file server holds beyond SIGKILL is left behind, and nobody waits for it.
    """
    ends_at, (reading, writing) = time.monotonic() + seconds, os.pipe()
    if not (child := os.fork()):
        _work_and_exit(work, writing)
    os.close(writing)
    os.setpgid(child, child)
    output = b""
    try:
        while select.select([reading], [], [], max(0, ends_at - time.monotonic()))[0]:
            if not (chunk := os.read(reading, 65536)):
                return output
            output += chunk
        return None
    finally:
        os.killpg(child, signal.SIGKILL)
        os.close(reading)


def _work_and_exit(work: Callable[[], bytes], writing: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        # The hub reads until every copy of these is closed.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(nowhere, descriptor)
        with open(writing, "wb") as pipe:
            pipe.write(work())
    finally:
        os._exit(0)
