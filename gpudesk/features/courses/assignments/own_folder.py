"""A student's folder for an assignment. Jobs import this, so it needs only the standard library. Its calls block."""

import contextlib
import hashlib
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from gpudesk.core.errors import Refusal
from gpudesk.core.files import replacing
from gpudesk.core.wording import count
from gpudesk.features.courses import bundles

ROOT = Path("assignments")
FETCHED = ".fetched.json"


def folder_of(course: str, name: str) -> Path:
    return Path.home() / ROOT / course / name


def fetched(folder: Path) -> dict[str, str]:
    """The checksum of each file as it was handed out, and that of them all under "". Empty before the first fetch."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / FETCHED).read_text()))
    return {}


def put(folder: Path, packed: bytes) -> str:
    """Never over a file that is there: it may be open, with changes that are not saved yet. Says what it did."""
    before, now, added, beside = fetched(folder), {"": _checksum(packed)}, 0, []
    try:
        for path, content in bundles.unpack(packed).items():
            file, now[path] = folder / path, _checksum(content)
            if not os.path.lexists(file):
                added += _write(file, content)
            elif before.get(path) != now[path] and not (file.is_file() and file.read_bytes() == content):
                names = (file.with_stem(f"{file.stem}.new{number or ''}") for number in range(1000))
                _write(other := next(name for name in names if not os.path.lexists(name)), content)
                beside.append(other.name)
        _write(folder / FETCHED, json.dumps(now).encode())
    except OSError as error:
        raise Refusal(
            f"Cannot write into {folder}: {error.strerror}.",
            "Make room, or move what is in the way, and fetch again.",
        ) from None
    done = f"{count(added, 'file')} fetched into" if added else "You have all its files in"
    newer = (
        f" Yours are kept, and the newer versions are beside them: {', '.join(beside[:5])}." if beside else ""
    )
    return f"{done} ~/{folder.relative_to(Path.home())}.{newer}"


def _write(file: Path, content: bytes) -> bool:
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as draft:
        draft.write_bytes(content)
    return True


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def pack(source: Path) -> tuple[bytes, list[str]]:
    """A folder, or one file. Also returns the links to folders and the special files, which are left out."""
    left_out: list[str] = []
    try:
        root = source if stat.S_ISDIR(source.stat().st_mode) else source.parent
        found: dict[str, Path] = {}

        def sizes() -> Iterator[tuple[str, int]]:
            for file in _files_in(source, left_out) if root == source else [source]:
                found[path := file.relative_to(root).as_posix()] = file
                yield path, file.stat().st_size

        bundles.check(sizes())
        return bundles.pack({path: file.read_bytes() for path, file in found.items()}), left_out
    except FileNotFoundError as error:
        raise Refusal(
            f"There is no {error.filename}.", "Fetch the assignment, and work in its folder."
        ) from None
    except OSError as error:
        raise Refusal(
            f"Cannot read {error.filename}: {error.strerror}.", "Nothing was handed in. Mend that."
        ) from None


def _files_in(folder: Path, left_out: list[str]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if bundles.is_left_out(path.name):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _files_in(path, left_out)
        elif path.is_file():
            yield path
        else:
            left_out.append(path.name)
