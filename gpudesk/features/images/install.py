"""Installs a new version of an image: from a recipe, a .sif file or an OCI reference."""

import contextlib
import io
import os
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from gpudesk.adapters.storage import file_server, images
from gpudesk.adapters.storage.orders import Order, as_json
from gpudesk.adapters.storage.requests import Probe
from gpudesk.core import mounts
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.settings.values import suggest
from gpudesk.features.images.catalogue import recipes

# Of a SIF file's header: the magic word, and the start and length of the data.
SIF_HEADER = struct.Struct("<32x10s70xqq")


def build(
    site: BaseSite, recipe: str, title: str | None = None, description: str | None = None
) -> images.Image:
    """`recipe` is a name in the catalogue, or a definition file, after which the image is named."""
    file = recipes()[recipe].file if recipe in recipes() else Path(recipe)
    if not file.is_file():
        raise Refusal(
            f"There is no recipe {recipe}.",
            f"Give an Apptainer definition file, or a name in the catalogue. {suggest(recipe, recipes())}",
        )
    with _new_version(site, file.stem, *_labels(site, file.stem, title, description)) as draft:
        # A recipe's %files are named from its own folder.
        _apptainer_build(draft, str(file.absolute()), file.parent)
    return _installed(site, file.stem)


def import_image(
    site: BaseSite, name: str, source: str, title: str | None = None, description: str | None = None
) -> images.Image:
    is_file = Path(source).is_file()
    if is_file:
        _require_whole_sif(Path(source))
    elif not source.partition(":")[1]:
        raise Refusal(
            f"There is no file {source}.", "Give a .sif file, or a reference such as docker://HOST/NAME:TAG."
        )
    with _new_version(site, name, *_labels(site, name, title, description)) as draft:
        if is_file:
            shutil.copyfile(source, draft)
        else:
            _apptainer_build(draft, source, Path.cwd())
    return _installed(site, name)


@contextlib.contextmanager
def _new_version(site: BaseSite, name: str, title: str, description: str) -> Iterator[Path]:
    storage = file_server.storage_of(site)
    if not (host := file_server.host_of(storage, "shared")):
        with images.new_version(storage.shared, name, title, description) as draft:
            yield draft
        return
    images.check_new(name)
    send = partial(file_server.send, host, storage.ssh_port, output=io.BytesIO())
    message = {"settings": file_server.settings_of(storage)}
    # Before a build of an hour.
    send(message | {"order": as_json(Order("ensure", (Probe("shared", False, False),)))})
    # /tmp is often in RAM.
    with tempfile.TemporaryDirectory(prefix="gpudesk-", dir=os.environ.get("TMPDIR", "/var/tmp")) as folder:
        try:
            yield (draft := Path(folder, "image.sif"))
        except OSError as error:
            mend = "Make room there, or name another folder in TMPDIR."
            raise Refusal(f"The image could not be put into {folder}: {error.strerror}.", mend) from None
        send(message | {"image": images.NewImage(name, title, description, draft.stat().st_size)}, file=draft)


def _installed(site: BaseSite, name: str) -> images.Image:
    folder = images.folder_of(site) / name
    if mounts.is_missing(folder / images.CURRENT) or not (image := images.installed(site).get(name)):
        raise Refusal(
            f"The image is on the file server, but this machine does not see it in {folder}.",
            "Look at `gpudesk image list` in a minute. If it is still missing, check the mount.",
        )
    return image


def require_apptainer() -> None:
    if not shutil.which("apptainer"):
        raise Refusal("This machine has no Apptainer.", "Install it here and on every node.")


def _labels(site: BaseSite, name: str, title: str | None, description: str | None) -> tuple[str, str]:
    known = images.installed(site).get(name) or recipes().get(name)
    if description is None:
        description = known.description if known else ""
    return title or (known.title if known else name), description


def _apptainer_build(target: Path, source: str, folder: Path) -> None:
    require_apptainer()
    # Under a strict umask, users could not read what the recipe installs.
    build = subprocess.run(["apptainer", "build", "--", target, source], cwd=folder, umask=0o022)
    if build.returncode:
        raise Refusal(
            f"Apptainer could not make an image from {source}, so nothing has changed.",
            "Mend the cause that it gives above, and run this again.",
        )


def _require_whole_sif(file: Path) -> None:
    try:
        with file.open("rb") as opened:
            magic, start, length = SIF_HEADER.unpack(opened.read(SIF_HEADER.size).ljust(SIF_HEADER.size))
    except OSError as error:
        raise Refusal(
            f"{file}: {error.strerror}.", "Run this with sudo, on a file that root can read."
        ) from None
    if magic != b"SIF_MAGIC\0":
        raise Refusal(
            f"{file} is not a .sif image.",
            "Name an archive as oci-archive:FILE or docker-archive:FILE. For a recipe, use `gpudesk image build`.",
        )
    if file.stat().st_size < start + length:
        raise Refusal(f"{file} is cut short.", "Copy it again.")
