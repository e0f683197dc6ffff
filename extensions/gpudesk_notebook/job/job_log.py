"""The job's log lies in the home. A line that finds no room there is dropped, and ends nothing."""

import contextlib
import io
import os
import sys
from typing import Any


class Tolerant(io.RawIOBase):
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def fileno(self) -> int:
        return self._descriptor

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        with contextlib.suppress(OSError):
            os.write(self._descriptor, data)
        return len(data)


def tolerate_full_disk() -> None:
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.BufferedWriter(Tolerant(n)), errors="backslashreplace", line_buffering=True)
        for n in (1, 2)
    )
