"""Writes and reads a state's bytes with a checksum, without a copy of them."""

from __future__ import annotations

import io
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

PIECE = 2**22
WORTH_A_THREAD = 2**18


class TooLarge(Exception):
    pass


class Damaged(Exception):
    pass


class CheckedFile:
    """The sum of one piece is worked out while the next is on its way."""

    def __init__(self, file: io.BufferedIOBase, limit: float = float("inf")) -> None:
        self.size, self._file, self._limit = 0, file, limit
        self._sum, self._thread = 0, ThreadPoolExecutor(1)
        self._summing: Future[int] | None = None

    def require_room(self, size: int) -> None:
        if self.size + size > self._limit:
            raise TooLarge

    def write(self, data: Any) -> None:
        view = memoryview(data).cast("B")
        self.require_room(len(view))
        for start in range(0, len(view), PIECE):
            self._add(piece := view[start : start + PIECE])
            self._file.write(piece)
        # The caller may use its buffer again.
        self.checksum()

    def fill(self, buffer: Any) -> None:
        view = memoryview(buffer).cast("B")
        for start in range(0, len(view), PIECE):
            if self._file.readinto(piece := view[start : start + PIECE]) != len(piece):
                raise Damaged
            self._add(piece)
        self.checksum()

    def _add(self, piece: memoryview) -> None:
        self.size += len(piece)
        if len(piece) < WORTH_A_THREAD:
            self._sum = zlib.crc32(piece, self.checksum())
        else:
            self._summing = self._thread.submit(zlib.crc32, piece, self.checksum())

    def checksum(self) -> int:
        if self._summing:
            self._sum, self._summing = self._summing.result(), None
        return self._sum

    def close(self) -> None:
        self._thread.shutdown()
