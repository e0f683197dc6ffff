"""Folders and ACLs are real, and tried as other uids."""

import shutil
import tempfile
from pathlib import Path

import pytest

from gpudesk.adapters.storage import homes, roots


@pytest.fixture(autouse=True)
def root(monkeypatch):
    """Not tmp_path, which other uids cannot enter."""
    folder = Path(tempfile.mkdtemp())
    for name, mode in {
        ".": 0o755,
        "home": 0o755,
        "data": 0o1777,
        "skel/.config": 0o755,
        "bin": 0o755,
    }.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name).chmod(mode)
    (folder / "skel/.config/settings").write_text("default")
    (folder / "skel/link").symlink_to("/etc/passwd")
    monkeypatch.setattr(homes, "SKELETON", folder / "skel")
    monkeypatch.setattr(roots, "STATE", folder / "state")
    monkeypatch.setenv("PATH", f"{folder}/bin:/usr/bin:/bin")
    monkeypatch.chdir(folder)
    yield folder
    shutil.rmtree(folder)
