"""Where images are kept: NAME/VERSION.sif is never overwritten, and NAME/current.json names one of them."""

import contextlib
import json
import os
import re
import secrets
import stat
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gpudesk.adapters.storage import roots
from gpudesk.adapters.storage.folders import Folder, UnsupportedHere
from gpudesk.adapters.storage.requests import Root
from gpudesk.core.errors import Refusal

if TYPE_CHECKING:
    from gpudesk.core.settings.site import BaseSite

OWNER = 0
IMAGES = "images"
CURRENT = "current.json"
NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")


class Image(NamedTuple):
    name: str
    title: str
    description: str
    path: str
    """The current version's file."""


class NewImage(NamedTuple):
    name: str
    title: str
    description: str
    size: int


def folder_of(site: "BaseSite") -> Path:
    return Path(site.storage.shared, IMAGES)


def is_trusted(folder: Path) -> bool:
    """Whoever can put an image here runs code as everyone who uses it, and the shared folder may be open to all."""
    status = folder.lstat()
    return stat.S_ISDIR(status.st_mode) and status.st_uid == OWNER and not status.st_mode & 0o022


def installed(site: "BaseSite") -> dict[str, Image]:
    """By name. Reads shared storage, so it blocks."""
    images, top = {}, folder_of(site)
    try:
        folders = sorted(top.iterdir()) if is_trusted(top) else []
    except OSError:
        return {}
    for folder in folders:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            if NAME.fullmatch(folder.name) and is_trusted(folder):
                current = json.loads((folder / CURRENT).read_text())
                if (file := folder / current["file"]).is_file():
                    images[folder.name] = Image(
                        folder.name, current["title"], current["description"], str(file)
                    )
    return images


def check_new(name: str) -> None:
    if not NAME.fullmatch(name):
        raise Refusal(
            f"{name!r} cannot be an image's name.",
            "Use up to 40 small letters, digits, - and _, starting with a letter.",
        )
    if os.geteuid() != OWNER:
        raise Refusal("Only root may add images.", "Run this with sudo.")


@contextlib.contextmanager
def new_version(shared: str, name: str, title: str, description: str) -> Iterator[Path]:
    """A path to write an image to. It becomes the current version if the block ends without an error."""
    check_new(name)
    roots.require_mounted(shared)
    folder = Path(shared, IMAGES, name)
    try:
        for level in (folder.parent, folder):
            _make_trusted(level)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as drafts:
            draft, record = Path(drafts, "image.sif"), Path(drafts, CURRENT)
            yield draft
            version = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(4)}.sif"
            record.write_text(json.dumps({"title": title, "description": description, "file": version}))
            for file, final in ((draft, version), (record, CURRENT)):
                file.chmod(0o444)
                with file.open("rb") as written:
                    os.fsync(written.fileno())
                file.replace(folder / final)
    except (OSError, UnsupportedHere) as error:
        what = f"The image could not be stored in {folder}"
        raise roots.explained(error, what, Root("shared", shared, shared)) from None


def _make_trusted(folder: Path) -> None:
    with contextlib.suppress(FileExistsError), Folder.root(str(folder.parent)) as parent:
        parent.make(folder.name)
        folder.chmod(0o755)
    if not is_trusted(folder):
        raise Refusal(
            f"{folder} is not a folder that only root may change.", "Move it away, and run this again."
        )
