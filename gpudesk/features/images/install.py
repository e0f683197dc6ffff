"""Installs a new version of an image: from a recipe, a .sif file or an OCI reference."""

import shutil
import struct
import subprocess
from pathlib import Path

from gpudesk.adapters.storage import images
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
    with images.new_version(site, file.stem, *_labels(site, file.stem, title, description)) as draft:
        # A recipe's %files are named from its own folder.
        _apptainer_build(draft, str(file.absolute()), file.parent)
    return images.installed(site)[file.stem]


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
    with images.new_version(site, name, *_labels(site, name, title, description)) as draft:
        if is_file:
            shutil.copyfile(source, draft)
        else:
            _apptainer_build(draft, source, Path.cwd())
    return images.installed(site)[name]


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
