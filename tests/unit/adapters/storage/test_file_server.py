"""The installer and the helper on a file server are real. A script plays SSH, and runs the key's command.

The server has the folders under other names, and a Python without packages.
"""

import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from gpudesk.adapters.storage import Home, TeamFolder, file_server, images
from gpudesk.adapters.storage.installer import installer
from gpudesk.adapters.storage.requests import DataFolder, Probe, Publication
from gpudesk.app import storage_helper
from gpudesk.app.site import load_site
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.settings.site import Storage
from gpudesk.features.images import install
from support.storage import ADA, BOB, COURSE, GROUP, OUTSIDER, TEACHER, calls, can, stand_in

SSH = r"""
command=$(sed -n 's/.*command="\(.*\)" ssh-.*/\1/p' keys)
[ "$command" ] || { echo 'root@files: Permission denied (publickey).' >&2; exit 255; }
exec unshare --mount sh -ec "mount -t tmpfs none /var/lib; mount -t tmpfs none mnt; exec $command"
"""
KEYGEN = '[ "$3" = -y ] && echo "ssh-ed25519 $(cat "$2") gpudesk-storage" || echo "AAAA$$" >"$2"'


@pytest.fixture
def site(root, monkeypatch):
    stand_in("ssh", SSH)
    stand_in("ssh-keygen", KEYGEN)
    monkeypatch.setattr(file_server, "KEY", str(root / "key"))
    Path("mnt").mkdir()
    for name in ("home", "data"):
        Path("mnt", name).symlink_to(root / name)
    servers = {"homes_server": f"files:{root}/home", "shared_server": f"files:{root}/data"}
    storage = Storage(homes=f"{root}/mnt/home", shared=f"{root}/mnt/data", **servers)
    site = load_site("salzburg").model_copy(update={"storage": storage, "install": None})
    Path("keys").write_text("ssh-rsa AAAAadmin an administrator")
    assert "Wrote" in install_helper(site).stdout
    return site


def install_helper(site):
    program = (
        installer(site, None).replace("/usr/local/lib", str(Path.cwd())).replace("~root/.ssh/authorized_", "")
    )
    return subprocess.run([sys.executable, "-IS"], input=program, capture_output=True, text=True)


def changed(site, **storage):
    return site.model_copy(update={"storage": site.storage.model_copy(update=storage)})


def test_every_kind_of_folder_is_made_on_the_server_with_one_call(site):
    assert can(TEACHER, "mkdir -p data/own/scans; echo a >data/own/scans/a")
    scans = DataFolder("scans", f"{site.storage.shared}/own/scans", TEACHER, [GROUP], [])
    home = Home("ada", ADA, ADA, None, site.storage.homes)
    requests = [
        home,
        TeamFolder("lab", GROUP, None),
        Home("../x", BOB, BOB, None),
        COURSE,
        scans,
        Publication("{}"),
    ]
    problems = storage_helper.ensure(site.storage, requests)
    assert [bool(problem) for problem in problems] == [False, False, True, False, False, False], problems
    assert len([call for call in calls() if call.startswith("ssh ")]) == 1
    assert can(ADA, "touch home/ada/x data/projects/lab/x data/courses/ml/hand-in/ada/work; cat data/scans/a")
    assert not can(OUTSIDER, "cat data/scans/a")
    assert str(Path("data/scans").readlink()) == scans.path
    storage_helper.handle(site.storage, b'{"action": "pack", "course": "ml"}', packed := io.BytesIO())
    assert "ada/work" in zipfile.ZipFile(packed).namelist()
    assert storage_helper.ensure(site.storage, [scans._replace(is_withdrawn=True)]) == [None]
    assert not can(ADA, "cat data/own/scans/a")


def test_a_data_set_outside_the_shared_folder_gets_its_rights_here_and_its_link_there(site, root):
    Path("mnt/scratch").mkdir()
    wanted = DataFolder("big", f"{root}/mnt/scratch", 0, [GROUP], [])
    assert "system accounts" in storage_helper.ensure(site.storage, [wanted._replace(is_only_linked=True)])[0]
    assert storage_helper.ensure(site.storage, [wanted], {"big": wanted.path}) == [None]
    assert can(ADA, "ls data/big/") and not can(OUTSIDER, "ls data/big/")


def test_root_can_add_an_image_and_the_worker_cannot(site, root):
    content = install.SIF_HEADER.pack(b"SIF_MAGIC", install.SIF_HEADER.size, 10**6) + os.urandom(10**6)
    Path("new.sif").write_bytes(content)
    image = install.import_image(site, "vision", "new.sif", "Vision")
    assert (image.title, Path(image.path).read_bytes()) == ("Vision", content)
    cut = {"settings": file_server.settings_of(site.storage), "image": ["vision", "", "", len(content) + 1]}
    with pytest.raises(Refusal, match="not reach the file server whole"):
        file_server.send("files", 22, cut, io.BytesIO(), Path("new.sif"))
    assert images.installed(site) == {"vision": image}
    with pytest.raises(Refusal, match="cannot read"):
        storage_helper.handle(site.storage, json.dumps({"action": "image", **cut}).encode(), io.BytesIO())


def test_installing_again_changes_only_what_differs(site):
    assert install_helper(site).stdout == "Nothing has changed.\n"
    Path(file_server.KEY).unlink()
    with pytest.raises(Refusal, match="gpudesk storage installer files"):
        storage_helper.ensure(site.storage, [Publication("")])
    assert install_helper(site).stdout == f"Wrote {Path.cwd()}/keys.\n"
    others, ours = Path("keys").read_text().splitlines()
    assert (others, ours.split(",")[0]) == ("ssh-rsa AAAAadmin an administrator", "restrict")
    assert "no folder /nowhere" in install_helper(changed(site, homes_server="files:/nowhere")).stderr


def test_the_server_works_only_in_the_folders_that_it_was_installed_for(site, root):
    with pytest.raises(Refusal, match=f"is not for {root}/skel"):
        storage_helper.ensure(
            changed(site, homes_server=f"files:{root}/skel").storage, [Home("a", ADA, ADA, 1)]
        )


def test_an_older_helper_goes_on_working_and_is_reported(site, monkeypatch):
    assert storage_helper.ensure(site.storage, [Probe("shared", True, False)]) == [None]
    monkeypatch.setattr(file_server, "version", lambda: "newer")
    assert storage_helper.ensure(site.storage, [Home("ada", ADA, ADA, None)]) == [None]
    with pytest.raises(Refusal, match=r"another gpudesk.*storage installer"):
        storage_helper.ensure(site.storage, [Probe("shared", True, False)])


def test_a_server_that_refuses_the_key_is_named(site):
    Path("keys").write_text("")
    with pytest.raises(Unavailable, match=r"file server files failed.*Permission denied"):
        storage_helper.ensure(site.storage, [Publication("")])
