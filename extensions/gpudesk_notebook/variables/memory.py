"""The memory of arrays and tensors, which is saved apart from the pickle. What overlapped still does."""

from __future__ import annotations

import ctypes
import importlib
import mmap
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from gpudesk_notebook.variables.checked_file import PIECE, CheckedFile

CPU = "cpu"
MADV_HUGEPAGE = 14
loaded: list[Any] = []
"""The blocks of the state that is being loaded."""


class Block(NamedTuple):
    """The whole of a NumPy array that is no view, or a PyTorch storage."""

    device: str
    start: int
    size: int
    layout: tuple[Any, ...] | None
    """An array's shape, dtype, strides, and where its first element lies. None for a storage."""
    owns: bool
    """Whether it has allocated the memory, and fills it without gaps."""


class Stretch(NamedTuple):
    """Blocks that overlap, by their numbers. The first spans it, if any does."""

    device: str
    start: int
    size: int
    blocks: list[tuple[int, Block]]


class Memory:
    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}
        self._blocks: list[Block] = []
        self._holders: list[Any] = []

    def number_of(self, key: object, holder: Any, block: Block) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(self._blocks)
            self._blocks.append(block)
            self._holders.append(holder)
        return self._numbers[key]

    def stretches(self) -> list[Stretch]:
        found: list[Stretch] = []
        for number, block in sorted(
            enumerate(self._blocks), key=lambda each: (*each[1][:2], -each[1].size, not each[1].owns)
        ):
            last = found[-1] if found else None
            if last and block.size and last.device == block.device and block.start < last.start + last.size:
                last.blocks.append((number, block))
                found[-1] = last._replace(size=max(last.size, block.start + block.size - last.start))
            else:
                found.append(Stretch(*block[:3], [(number, block)]))
        return found

    def write(self, stretches: list[Stretch], output: CheckedFile) -> None:
        for stretch in stretches:
            if stretch.device == CPU:
                output.write(_at(stretch.start, stretch.size))
                continue
            done = stretch.start
            for number, block in stretch.blocks:
                for piece in _pieces(self._holders[number], done - block.start):
                    here = piece.cpu()
                    output.write(_at(here.data_ptr(), len(here)))
                done = max(done, block.start + block.size)


def bytes_by_device(stretches: list[Stretch]) -> dict[str, int]:
    sizes: Counter[str] = Counter()
    for stretch in stretches:
        sizes[stretch.device] += stretch.size
    return dict(sizes)


def _at(address: int, size: int) -> Any:
    return (ctypes.c_ubyte * size).from_address(address) if size else bytearray()


def _as_bytes(storage: Any) -> Any:
    torch = importlib.import_module("torch")
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _pieces(storage: Any, start: int = 0) -> Iterator[Any]:
    whole = _as_bytes(storage)
    return (whole[at : at + PIECE] for at in range(start, len(whole), PIECE))


def read(stretches: list[Stretch], source: CheckedFile) -> list[Any]:
    """The arrays and storages, by their numbers."""
    found = {}
    for stretch in stretches:
        number, first = stretch.blocks[0]
        if not (first.owns and first.size == stretch.size):
            number, first = -1, _plain_bytes(stretch)
        found[number] = host = _allocated(first)
        if stretch.device == CPU:
            source.fill(_at(host.ctypes.data if first.layout else host.data_ptr(), stretch.size))
        else:
            for piece in _pieces(host):
                here = piece.new_empty(len(piece), device=CPU)
                source.fill(_at(here.data_ptr(), len(here)))
                piece.copy_(here)
        for other, block in stretch.blocks:
            if other != number:
                found[other] = _within(host, first, block)
    found.pop(-1, None)
    return [found[number] for number in range(len(found))]


def _plain_bytes(stretch: Stretch) -> Block:
    has_array = any(block.layout for _, block in stretch.blocks)
    return Block(*stretch[:3], ((stretch.size,), "u1", (1,), 0) if has_array else None, owns=True)


def _allocated(block: Block) -> Any:
    if not block.layout:
        storage = importlib.import_module("torch").UntypedStorage(block.size, device=block.device)
        if block.device == CPU and block.size > PIECE:
            _ask_for_huge_pages(storage.data_ptr(), block.size)
        return storage
    shape, dtype, strides, _ = block.layout
    return importlib.import_module("numpy").ndarray(shape, dtype, strides=strides if block.size else None)


def _ask_for_huge_pages(address: int, size: int) -> None:
    """As NumPy does by itself. Otherwise page faults take longer than the reading."""
    skip = -address % mmap.PAGESIZE
    ctypes.CDLL(None).madvise(ctypes.c_void_p(address + skip), ctypes.c_size_t(size - skip), MADV_HUGEPAGE)


def flat_bytes(array: Any) -> Any:
    """Of an array that has no gaps."""
    return array.ravel(order="K").view("u1")


def _within(host: Any, of_host: Block, block: Block) -> Any:
    start = block.start - of_host.start
    if not (block.layout or of_host.layout):
        return host[start : start + block.size]
    memory = (flat_bytes(host) if of_host.layout else _as_bytes(host).numpy())[start : start + block.size]
    if not block.layout:
        return importlib.import_module("torch").from_numpy(memory).untyped_storage()
    shape, dtype, strides, offset = block.layout
    return importlib.import_module("numpy").ndarray(shape, dtype, memory, offset, strides)


def block(number: int) -> Any:
    return loaded[number]
