"""Copies a gpudesk into the trial's root, be it a checkout or an installed wheel."""

import hashlib
import importlib.metadata
import importlib.util
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from gpudesk_trial.layout import GUEST, STAGES, VENV, inside, write
from gpudesk_trial.machines import INTERFACE

PACKAGES = ("gpudesk", "gpudesk_spawner", "gpudesk_portal", "gpudesk_notebook")
STAMP = STAGES / "product"


def package_folder(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent


class Product(NamedTuple):
    distribution: importlib.metadata.Distribution
    folders: dict[str, Path]
    """Of each of PACKAGES."""


def running_product() -> Product:
    folders = {name: package_folder(name) for name in PACKAGES}
    return Product(importlib.metadata.distribution("gpudesk"), folders)


def _files(product: Product) -> dict[str, bytes]:
    """By their path below site-packages."""
    files = {"simulated_gpu.py": (GUEST / "simulated_gpu.py").read_bytes()}
    for folder in product.folders.values():
        # In a checkout, each folder `bundled` is a link, as to profiles/.
        walk = os.walk(folder, followlinks=True)
        for path in sorted(Path(parent, name) for parent, _, names in walk for name in names):
            if "__pycache__" not in path.parts:
                files[str(path.relative_to(folder.parent))] = path.read_bytes()
    entry_points = (product.distribution.read_text("entry_points.txt") or "").splitlines()
    files["gpudesk.dist-info/entry_points.txt"] = "\n".join(
        e for e in entry_points if "gpudesk_trial" not in e
    ).encode()
    files["gpudesk.dist-info/METADATA"] = (
        f"Metadata-Version: 2.1\nName: gpudesk\nVersion: {product.distribution.version}\n".encode()
    )
    return files


def update(product: Product, venv: str) -> None:
    """Brings the packages that pip has installed up to date."""
    site_packages = next(INTERFACE.path(venv).glob("lib/python3*/site-packages"))
    # pip has installed this package too, and every `gpudesk` command imports it.
    product = product._replace(folders=product.folders | {"gpudesk_trial": package_folder("gpudesk_trial")})
    wanted = {
        site_packages / path: content for path, content in _files(product).items() if ".dist-info" not in path
    }
    found = (path for name in product.folders for path in (site_packages / name).rglob("*") if path.is_file())
    gone = [path for path in found if path not in wanted and "__pycache__" not in path.parts]
    changed = [path for path, content in wanted.items() if not path.exists() or path.read_bytes() != content]
    for path in gone:
        path.unlink()
    for path in changed:
        write(path, wanted[path])
    if gone or changed:
        _compile(venv)
        # As pip would. `hub install` tells by this that the services run old code.
        site_packages.touch()


def _compile(venv: str) -> None:
    folders = " ".join(f"{venv}/lib/python3*/site-packages/{name}" for name in PACKAGES)
    INTERFACE.run("sh", "-ec", f"{venv}/bin/python -m compileall -q {folders}")


def install(product: Product) -> bool:
    """True if anything changed."""
    files = _files(product)
    digest = hashlib.sha256(repr(files).encode()).hexdigest()
    site_packages = next(inside(VENV).glob("lib/python3*/site-packages"))
    if STAMP.exists() and STAMP.read_text() == digest and (site_packages / "gpudesk").exists():
        return False
    STAMP.unlink(missing_ok=True)
    for name in PACKAGES:
        shutil.rmtree(site_packages / name, ignore_errors=True)
    for path, content in files.items():
        write(site_packages / path, content)
    for script in product.distribution.entry_points.select(group="console_scripts"):
        program = f"#!{VENV}/bin/python\nfrom {script.module} import {script.attr}\n\n{script.attr}()\n"
        write(inside(f"{VENV}/bin/{script.name}"), program, 0o755)
    command = inside("/usr/local/bin/gpudesk")
    command.unlink(missing_ok=True)
    command.symlink_to(f"{VENV}/bin/gpudesk")
    _compile(VENV)
    write(STAMP, digest)
    return True
