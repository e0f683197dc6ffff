"""The format of a backup: a ZIP file with a manifest, which names its versions and every file's digest."""

import errno
import hashlib
import json
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, ValidationError

from gpudesk.core.errors import Refusal
from gpudesk.core.files import replacing

FORMAT = 1
MANIFEST = "manifest.json"
SITE_FILE = "site.toml"
HUB_CONFIG = "jupyterhub_config.py"
DATABASE = "gpudesk.sqlite"
HUB = "hub"
FILES = "files"
SECRETS = "secrets"
PROGRAMS = ("gpudesk", "jupyterhub")
# A line for each submission: enough for three million.
MAX_MANIFEST_BYTES = 500_000_000
# What zipfile raises for a changed byte depends on the field that it hits.
DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, KeyError, RuntimeError, ValueError)


class Manifest(BaseModel):
    format: int
    site: str
    made_at: datetime
    versions: dict[str, str]
    files: dict[str, str]
    """The SHA-256 of each."""


def pack(folder: Path, kept: Iterable[tuple[str, bytes]], site_id: str, target: Path) -> None:
    """The target appears whole or not at all, with mode 600. The kept files are packed already, and may be many."""
    files = {
        path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()
    }
    manifest = Manifest(
        format=FORMAT,
        site=site_id,
        made_at=datetime.now(UTC).replace(microsecond=0),
        versions={name: version(name) for name in PROGRAMS},
        files={name: _digest(path) for name, path in files.items()},
    )
    with replacing(target, 0o600) as draft, draft.open("wb") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, path in files.items():
                path.chmod(0o600)
                archive.write(path, name)
            for name, content in kept:
                archive.writestr(f"{FILES}/{name}", content, zipfile.ZIP_STORED)
                manifest.files[f"{FILES}/{name}"] = hashlib.sha256(content).hexdigest()
            archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
        file.flush()
        os.fsync(file.fileno())


def unpack(source: Path, folder: Path) -> Manifest:
    """Refuses what is damaged, and what a newer version made."""
    if not source.is_file():
        raise Refusal(f"There is no file {source}.", "Give the file that `gpudesk backup` wrote.")
    try:
        with zipfile.ZipFile(source) as archive:
            with archive.open(MANIFEST) as file:
                fields = json.loads(file.read(MAX_MANIFEST_BYTES))
            if (
                isinstance(fields, dict)
                and isinstance(fields.get("format"), int)
                and fields["format"] > FORMAT
            ):
                raise _too_new(source, f"has format {fields['format']}, and this gpudesk reads {FORMAT}")
            manifest = Manifest.model_validate(fields)
            for name in PROGRAMS:
                if _numbers(made_by := manifest.versions[name]) > _numbers(version(name)):
                    raise _too_new(source, f"is from {name} {made_by}, and this machine has {version(name)}")
            for name in {SITE_FILE, DATABASE} - manifest.files.keys():
                raise ValueError(f"it lacks {name}")
            for name, digest in manifest.files.items():
                if name.startswith("/") or ".." in PurePosixPath(name).parts:
                    raise ValueError(f"{name} lies outside it")
                if _digest(Path(archive.extract(name, folder))) != digest:
                    raise ValueError(f"{name} has changed")
    except (*DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise  # The disk's fault, and not that of a wrong offset.
        detail = "its manifest is not valid" if isinstance(error, ValidationError) else str(error).strip('"')
        raise Refusal(
            f"{source} is damaged, or is no backup of gpudesk ({detail or 'it ends early'}).",
            "Nothing was changed. Use another copy, or an earlier backup.",
        ) from None
    return manifest


def _too_new(source: Path, why: str) -> Refusal:
    return Refusal(f"{source} {why}.", "Nothing was changed. Upgrade first, then restore.")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
