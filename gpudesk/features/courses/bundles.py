"""An assignment's or a submission's files, as one zip. Jobs import this, so it needs only the standard library."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Mapping

from gpudesk.core.errors import Refusal

MOST_FILES = 500
MOST_BYTES = 50_000_000
MOST_PACKED_BYTES = 14_000_000
MOST_DEPTH = 10
# Windows reads a backslash and a colon as parts of a path. Surrogates stand for bytes that are not UTF-8.
UNSAFE = re.compile(r"[\x00-\x1f\x7f\\:\ud800-\udfff]")
TAKE_OUT = "Take data, models and large outputs out."
Files = dict[str, bytes]


def is_left_out(name: str) -> bool:
    """What programs leave beside the work."""
    return name.startswith(".") or name in ("__pycache__", "__MACOSX")


def check(sizes: Iterable[tuple[str, int]]) -> None:
    """It stops at the first file that is too many."""
    seen: dict[str, int] = {}
    total = 0
    for path, size in sizes:
        parts = path.split("/")
        is_odd = UNSAFE.search(path) or any(
            part in ("", "..", ".") or len(part.encode()) > 200 for part in parts
        )
        if is_odd or len(parts) - 1 > MOST_DEPTH:
            shown = UNSAFE.sub("?", path)[:100]
            raise Refusal(
                f'The path "{shown}" is too long or deep, or has a colon or backslash.', "Rename it."
            )
        if path in seen:
            raise Refusal(f"Two files are called {path}.", "Rename one.")
        seen[path], total = size, total + size
        if len(seen) > MOST_FILES:
            raise Refusal(f"There are more than {MOST_FILES} files.", TAKE_OUT)
        if total > MOST_BYTES:
            largest = max(seen, key=seen.__getitem__)
            raise Refusal(
                f"The files have more than {MOST_BYTES // 10**6} MB, and {largest} is large.", TAKE_OUT
            )
    if not seen:
        raise Refusal("There are no files.", "Hidden ones, whose names begin with a dot, do not count.")
    folders = {path[: slash.start()] for path in seen for slash in re.finditer("/", path)}
    if both := folders & seen.keys():
        raise Refusal(f"{min(both)} is both a file and a folder.", "Rename one.")


def pack(files: Mapping[str, bytes]) -> bytes:
    """The same files give the same bytes, and so the same checksum."""
    check((path, len(content)) for path, content in files.items())
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path in sorted(files):
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, files[path], zipfile.ZIP_DEFLATED)
    return _not_too_large(packed.getvalue())


def unpack(packed: bytes, only: str | None = None) -> Files:
    """Without what is left out. With `only`, the other files are empty."""
    try:
        with zipfile.ZipFile(io.BytesIO(_not_too_large(packed))) as archive:
            entries = [one for one in archive.infolist() if not one.is_dir() and not _is_hidden(one.filename)]
            # zipfile holds only this method to the size that an entry claims.
            if any(one.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for one in entries):
                raise NotImplementedError
            check((one.filename, one.file_size) for one in entries)
            return {
                one.filename: _read(archive, one) if only in (None, one.filename) else b"" for one in entries
            }
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
        RuntimeError,
        ValueError,
        IndexError,
    ):
        raise Refusal("The zip file is damaged, locked or of an unusual kind.", "Make it anew.") from None


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with archive.open(entry) as file:
        return file.read(entry.file_size + 1)


def _is_hidden(path: str) -> bool:
    return any(part != ".." and is_left_out(part) for part in path.split("/"))


def _not_too_large(packed: bytes) -> bytes:
    if len(packed) > MOST_PACKED_BYTES:
        raise Refusal(f"Packed, the files have more than {MOST_PACKED_BYTES // 10**6} MB.", TAKE_OUT)
    return packed
