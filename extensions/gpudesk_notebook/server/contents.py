"""Saves files so that a full disk never costs the last good version, and says that it is full."""

import asyncio
import contextlib
import errno
import os
import shutil
from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from jupyter_server.services.contents.largefilemanager import AsyncLargeFileManager
from tornado.web import HTTPError

from gpudesk_notebook.home import shared_folders, storage
from gpudesk_notebook.job import job_folder

CHANGED = 409
FULL = 507
LAST_PIECE = -1
Version = tuple[int, int, int]


@dataclass
class Replacement:
    file: Path
    compared: Version | None
    written: bytes = b""


_replacement: ContextVar[Replacement | None] = ContextVar("replacement", default=None)


class ContentsManager(AsyncLargeFileManager):
    uploads = 0
    """Pieces of large files so far. A long upload is work too."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._saving: list[str] = []
        self._replacing = asyncio.Lock()

    @contextlib.contextmanager
    def atomic_writing(self, os_path: str, text: bool = True, encoding: str = "utf-8") -> Iterator[IO[Any]]:
        """Jupyter's own empties the file first, and on a second try replaces its backup with that empty file."""
        file = Path(os_path).resolve()
        with self.perm_to_403(os_path):
            _require_writable(file)
            beside = os.access(file.parent, os.W_OK) or not file.exists()
            folder = file.parent if beside else job_folder.path()
            draft = folder / f".~{os.urandom(6).hex()}.saving"
            try:
                with draft.open("x", encoding=encoding, newline="\n") if text else draft.open("xb") as output:
                    can_replace = beside and _take_on_identity(draft, file)
                    yield output
                    output.flush()
                    os.fsync(output.fileno())
                if (replacement := _replacement.get()) and replacement.file == file:
                    replacement.written = draft.read_bytes()
                    if replacement.compared != _version(file):
                        raise _changed(file)
                draft.replace(file) if can_replace else _overwrite(file, draft)
            finally:
                draft.unlink(missing_ok=True)

    def _is_in_data_set(self, path: str) -> bool:
        """Kernels see it read-only. Its owner could otherwise change it here by a slip."""
        return shared_folders.is_in_data_set(Path.home(), Path(self.root_dir, path.strip("/")))

    def _refuse_data_sets(self, *paths: str) -> None:
        if any(map(self._is_in_data_set, paths)):
            raise HTTPError(403, "A data set is read-only here. Copy the file to a folder of your own.")

    def is_writable(self, path: str) -> bool:
        return not self._is_in_data_set(path) and super().is_writable(path)  # type: ignore[no-untyped-call]

    async def rename_file(self, old_path: str, new_path: str) -> None:
        self._refuse_data_sets(old_path, new_path)
        await super().rename_file(old_path, new_path)  # type: ignore[no-untyped-call]

    async def delete_file(self, path: str) -> None:
        """Jupyter's own fails on a link to a folder."""
        self._refuse_data_sets(path)
        file = self._get_os_path(path.strip("/"))  # type: ignore[no-untyped-call]
        with self.perm_to_403(file):
            was_link = await asyncio.to_thread(_unlink_if_link, Path(file))
        if not was_link:
            await super().delete_file(path)  # type: ignore[no-untyped-call]

    async def save(self, model: dict[str, Any], path: str = "") -> Any:
        self._refuse_data_sets(path)
        if "replaces" in model:
            return await self._replace(model.pop("replaces"), model, path)
        self._saving.append(path.strip("/"))
        try:
            async with self._explaining(path):
                if model.get("chunk") is not None:
                    return await self._save_piece(model, path.strip("/"))
                return await super().save(model, path)  # type: ignore[no-untyped-call]
        finally:
            self._saving.remove(path.strip("/"))

    async def _replace(self, expected_hash: str, model: dict[str, Any], path: str) -> Any:
        """Saves only over the version that the writer has seen, or "" for none. The answer has the new one's hash."""
        file = await asyncio.to_thread(Path(self._get_os_path(path)).resolve)  # type: ignore[no-untyped-call]
        async with self._replacing:
            token = _replacement.set(replacement := Replacement(file, _version(file)))
            try:
                on_disk = replacement.compared and await self.get(path, content=False, require_hash=True)  # type: ignore[no-untyped-call]
                if (on_disk["hash"] if on_disk else "") != expected_hash:
                    raise _changed(file)
                return {**await self.save(model, path), **self._get_hash(replacement.written)}
            finally:
                _replacement.reset(token)

    async def _save_piece(self, model: dict[str, Any], path: str) -> Any:
        """Jupyter's own replaces the file with the first piece of an upload that may yet fail."""
        self.uploads += 1
        file = Path(self._get_os_path(path))  # type: ignore[no-untyped-call]
        draft = file.with_name(f"{file.name}.uploading")
        try:
            saved = await super().save(model, f"{path}.uploading")  # type: ignore[no-untyped-call]
            if model["chunk"] != LAST_PIECE:
                return saved
            with self.perm_to_403(str(file)):
                await asyncio.to_thread(_finish_upload, draft, file)
        except (HTTPError, OSError):
            with contextlib.suppress(OSError):
                draft.unlink()
            raise
        return await self.get(path, content=False)  # type: ignore[no-untyped-call]

    async def list_checkpoints(self, path: str) -> Any:
        """Even this makes their folder, which an image loader would take for a class."""
        return [] if self._is_in_data_set(path) else await super().list_checkpoints(path)  # type: ignore[no-untyped-call]

    async def create_checkpoint(self, path: str) -> Any:
        self._refuse_data_sets(path)
        try:
            async with self._explaining(path):
                return await super().create_checkpoint(path)  # type: ignore[no-untyped-call]
        except HTTPError as error:
            # The notebook itself is saved by now.
            if error.status_code != FULL or path not in self._saving:
                raise

    async def copy(self, from_path: str, to_path: str | None = None) -> Any:
        # The copy goes into that folder, or takes its name.
        self._refuse_data_sets(f"{to_path}/copy" if to_path is not None else from_path)
        async with self._explaining(to_path or from_path):
            return await super().copy(from_path, to_path)  # type: ignore[no-untyped-call]

    @contextlib.asynccontextmanager
    async def _explaining(self, path: str) -> AsyncIterator[None]:
        try:
            yield
        except (HTTPError, OSError) as error:
            cause = error.__cause__ if isinstance(error, HTTPError) else error
            if getattr(cause, "errno", None) not in (errno.ENOSPC, errno.EDQUOT):
                raise
            text = await asyncio.to_thread(storage.why_full, Path(self.root_dir, path.strip("/")))
            raise HTTPError(FULL, text) from None


def _unlink_if_link(file: Path) -> bool:
    if is_link := file.is_symlink() and file.is_dir():
        file.unlink()
    return is_link


def _version(file: Path) -> Version | None:
    with contextlib.suppress(FileNotFoundError):
        status = file.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _changed(file: Path) -> HTTPError:
    return HTTPError(CHANGED, "Something else keeps changing %s. Save it again in a moment.", file.name)


def _require_writable(file: Path) -> None:
    """A rename would replace a read-only file."""
    if file.exists() and not os.access(file, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


def _finish_upload(draft: Path, file: Path) -> None:
    _require_writable(file)
    _take_on_identity(draft, file)
    shutil.move(draft, file.resolve())


def _take_on_identity(draft: Path, file: Path) -> bool:
    """False if a new file in its place would lose its owner, its group or its other names."""
    if not file.exists():
        return True
    status = file.stat()
    with contextlib.suppress(OSError):
        shutil.copystat(file, draft)
        draft.touch()
        os.chown(draft, -1, status.st_gid)
        return status.st_uid == os.getuid() and status.st_nlink == 1
    return False


def _overwrite(file: Path, draft: Path) -> None:
    """What it grows by is written first, so that a lack of room leaves the old content whole."""
    content = draft.read_bytes()
    with file.open("r+b", buffering=0) as output:
        size = output.seek(0, os.SEEK_END)
        try:
            _write_all(output, content[size:])
        except OSError:
            output.truncate(size)
            raise
        output.seek(0)
        _write_all(output, content[:size])
        output.truncate(len(content))


def _write_all(output: IO[bytes], content: bytes) -> None:
    while content:
        content = content[output.write(content) :]
    os.fsync(output.fileno())
