"""Folders that are not mounted, or are another machine's. The table of mounts is made up."""

import ctypes
import errno
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from gpudesk.adapters.slurm import home_files
from gpudesk.adapters.storage import Home, TeamFolder, images, roots
from gpudesk.adapters.storage.requests import DataFolder, Publication
from gpudesk.core import mounts
from gpudesk.core.errors import Refusal
from support.storage import ADA, BOB, GROUP, ensure, names_in

HOME = Home("ada", ADA, ADA, None)
NOBODY = 65534


@pytest.fixture
def mount(root, monkeypatch):
    monkeypatch.setattr(mounts, "TABLE", root / "mounts")
    monkeypatch.setattr(roots, "FSTAB", root / "fstab")
    monkeypatch.setattr(roots, "UNITS", root)
    return lambda *lines: Path("mounts").write_text("\n".join(["/dev/sda / ext4 rw 0 0", *lines]))


@contextmanager
def files_as(uid):
    """What root_squash does: the file system takes this thread for someone else."""
    roots.STATE.mkdir(exist_ok=True)
    for path in (roots.STATE, *roots.STATE.iterdir()):
        os.chown(path, uid, -1)
    ctypes.CDLL(None).setfsuid(uid)
    try:
        yield
    finally:
        ctypes.CDLL(None).setfsuid(0)


@pytest.mark.parametrize(
    ("file", "text"),
    [("fstab", "# homes\nfiles:/home {}/home nfs4 bg\n"), ("home.mount", "[Mount]\nWhere={}/home\n")],
)
def test_no_home_is_made_where_a_mount_is_missing(root, mount, file, text):
    Path(file).write_text(text.format(root))
    mount()
    home, team = ensure(HOME, TeamFolder("lab", GROUP, None))
    assert f"{root}/home is not mounted" in home and file in home
    assert (team, names_in("home")) == (None, [])
    mount(f"/dev/sdb {root}/home xfs rw 0 0")
    assert ensure(HOME) == [None]


def test_a_mount_that_no_file_lists_is_missed_once_it_has_been_seen(root, mount):
    mount(f"tank/all {root} zfs rw 0 0")
    assert ensure(HOME) == [None]
    mount()
    assert all("is not mounted" in why for why in ensure(Home("bob", BOB, BOB, None), Publication("")))
    with pytest.raises(Refusal, match="is not mounted"), images.new_version(f"{root}/data", "a", "", ""):
        pass
    assert (names_in("home"), names_in("data")) == (["ada"], [])


def test_a_squashed_root_leaves_nothing_behind_and_names_the_setting(root, mount):
    ensure(HOME)
    Path("data/own").mkdir()
    os.chown("data/own", ADA, ADA)
    mount(f"files:/export {root} nfs4 rw,sec=sys 0 0")
    with files_as(NOBODY):
        existing, new, *shared = ensure(
            HOME,
            Home("bob", BOB, BOB, None),
            TeamFolder("lab", GROUP, None),
            DataFolder("scans", f"{root}/data/own", ADA, None, []),
            Publication(""),
        )
        with pytest.raises(Refusal, match="shared_server"), images.new_version(f"{root}/data", "a", "", ""):
            pass
    assert existing is None
    assert 'storage.homes_server = "files:/export/home"' in new
    assert all('storage.shared_server = "files:/export/data"' in problem for problem in shared)
    assert (names_in("home"), names_in("data")) == (["ada"], ["own"])


def test_a_home_is_made_where_the_account_has_it_and_only_below_the_homes(root, mount):
    Path("u").symlink_to("home")
    Path("home/away").symlink_to("../skel")
    mount(f"auto.home {root}/auto autofs rw 0 0")
    parents = ["home/2026/a", "u/staff", "auto", "skel", "home/away", "home/../skel"]
    *made, elsewhere, link, dots = ensure(*(HOME._replace(parent=f"{root}/{parent}") for parent in parents))
    assert made == [None] * 3
    assert ["lies elsewhere" in elsewhere, "is a link" in link, "folder's name" in dots] == [True] * 3
    assert all(Path("home", at, "ada").stat().st_uid == ADA for at in ("2026/a", "staff", ""))
    assert not Path("skel/ada").exists()


@pytest.mark.parametrize("number", [errno.EACCES, errno.EKEYEXPIRED])
@pytest.mark.parametrize(("flavour", "is_named"), [("krb5p", True), ("sys", False)])
def test_a_missing_ticket_is_not_blamed_on_the_home(root, mount, monkeypatch, number, flavour, is_named):
    def refused(*_, **__):
        raise OSError(number, os.strerror(number))

    mount(f"files:/home {root}/home nfs4 rw,sec={flavour} 0 0")
    with monkeypatch.context() as patch, pytest.raises(Refusal) as refusal:
        for call in ("stat", "lstat", "mkdir"):
            patch.setattr(os, call, refused)
        home_files.prepare_logs(root / "home/ada")
    assert ("no Kerberos ticket" in refusal.value.cause) == is_named
    assert "does not exist" not in refusal.value.cause
