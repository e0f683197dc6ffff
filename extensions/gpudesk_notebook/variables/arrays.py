"""NumPy's arrays and pandas' tables, so that views stay views and copies stay copies."""

from __future__ import annotations

import array as plain_array
import importlib
import mmap
import sys
from typing import Any

from gpudesk_notebook.variables import memory
from gpudesk_notebook.variables.memory import CPU, Block, Memory

read_only: list[Any] = []
"""They are closed once all their views are made."""


def reduce_array(array: Any, blocks: Memory) -> Any:
    numpy = sys.modules["numpy"]
    root = _root_of(array)
    if isinstance(root.base, mmap.mmap) and root is array and getattr(root, "filename", None):
        return _reduce_mapped(root)
    if type(array).__name__ == "MaskedConstant" or (array.dtype.hasobject and root is array):
        return NotImplemented
    layout = (array.shape, array.dtype, array.strides)
    if array.dtype.hasobject:
        how: tuple[Any, ...] = (view_of_objects, root, _address(array) - _address(root), *layout)
        view_of_objects(*how[1:])  # What fails here is reported now, and not at the next start.
    elif isinstance(buffer := getattr(root.base, "obj", root.base), (bytearray, plain_array.array)):
        how = (view_of_buffer, buffer, _address(array) - _address(numpy.frombuffer(buffer, "u1")), *layout)
    elif root is array:
        how = (memory.block, blocks.number_of(id(root), root, _block_of(root)))
    else:
        how = (view, root, _address(array) - _block_of(root).start, *layout)
    attributes = {name: value for name, value in getattr(array, "__dict__", {}).items() if name != "_mmap"}
    return (
        finished,
        (type(array), array.flags.writeable, *how),
        attributes or None,
        None,
        None,
        set_attributes,
    )


def _root_of(array: Any) -> Any:
    """as_strided puts an object between an array and its base."""
    root, base = array, array.base
    while base is not None:
        if isinstance(base, sys.modules["numpy"].ndarray):
            root = base
        elif type(base).__name__ != "DummyArray":
            break
        base = base.base
    return root


def _address(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def _block_of(array: Any) -> Block:
    reaches = [(length - 1) * stride for length, stride in zip(array.shape, array.strides)]
    before = -sum(reach for reach in reaches if reach < 0) if array.size else 0
    size = sum(map(abs, reaches)) + array.itemsize if array.size else 0
    is_dense = array.flags.owndata or array.flags.forc
    layout = (array.shape, array.dtype, array.strides, before)
    return Block(CPU, _address(array) - before, size, layout, owns=is_dense and size == array.nbytes)


def _reduce_mapped(array: Any) -> Any:
    if array.mode == "c":
        raise TypeError("it maps a file and keeps its changes in memory")
    array.flush()
    mode, order = "r" if array.mode == "r" else "r+", "C" if array.flags.c_contiguous else "F"
    return type(array), (str(array.filename), array.dtype, mode, array.offset, array.shape, order)


def finished(kind: type, is_writable: bool, make: Any, *arguments: Any) -> Any:
    array = make(*arguments)
    array = array if type(array) is kind else importlib.import_module("numpy").ndarray.view(array, kind)
    if not is_writable:
        read_only.append(array)
    return array


def set_attributes(target: Any, attributes: dict[str, Any]) -> None:
    vars(target).update(attributes)


def view(root: Any, offset: int, shape: Any, dtype: Any, strides: Any) -> Any:
    numpy = importlib.import_module("numpy")
    # A root with gaps has become a view of the bytes that were read for it.
    whole = numpy.asarray(_root_of(root))
    offset += _block_of(root).start - _address(whole)
    return numpy.ndarray(shape, dtype, memory.flat_bytes(whole), offset if all(shape) else 0, strides)


def view_of_buffer(buffer: Any, offset: int, shape: Any, dtype: Any, strides: Any) -> Any:
    return importlib.import_module("numpy").ndarray(shape, dtype, buffer, offset, strides)


def view_of_objects(root: Any, offset: int, shape: Any, dtype: Any, strides: Any) -> Any:
    if dtype != root.dtype or not root.flags.forc:
        raise TypeError("it is an unusual view of an array of objects")
    first = root.ravel(order="K")[offset // root.itemsize :]
    return importlib.import_module("numpy.lib.stride_tricks").as_strided(first, shape, strides)


def is_of_pandas(kind: type) -> bool:
    names = {(base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__}
    return not names.isdisjoint(
        ("pandas", name) for name in ("Block", "Index", "BlockValuesRefs", "SingleBlockManager")
    )


def reduce_pandas(part: Any, _: Memory) -> Any:
    """pandas copies shared memory before it writes, but only if it knows who else has it. Its pickles forget that."""
    if type(part).__name__ == "BlockValuesRefs":
        return type(part), ()
    if type(part).__name__ == "SingleBlockManager":
        return type(part), (part.blocks[0], part.axes[0])
    name = "refs" if hasattr(part, "refs") else "_references"
    if (sharers := part.refs if name == "refs" else vars(part).get(name)) is None:
        return NotImplemented
    return sharing, (name, sharers, *part.__reduce__())


def sharing(name: str, sharers: Any, make: Any, arguments: Any, state: Any = None) -> Any:
    part = make(*arguments)
    if state is not None:
        part.__setstate__(state)
    setattr(part, name, sharers)
    (sharers.add_reference if name == "refs" else sharers.add_index_reference)(part)
    return part
