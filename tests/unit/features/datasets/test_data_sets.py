"""Folders and ACLs are real, and tried as other uids."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from gpudesk.adapters.storage import roots
from gpudesk.adapters.storage.requests import DataFolder, Publication
from gpudesk.app import storage_helper
from gpudesk.app.site import load_site
from gpudesk.app.site.load import site_path
from gpudesk.core.data_sets import DataSet, pick, require_readable
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import Storage
from gpudesk.features.datasets import store as data_sets
from gpudesk.policy.offers import offers_for
from gpudesk.policy.records import Course, Lab, Project, Records
from gpudesk.runtime.published import Published, published
from gpudesk_notebook.job import data_sets as container

TEACHER, STUDENT, OUTSIDER, GROUP = range(70001, 70005)
SCANS = DataSet("scans", "/data/x", "Scans", "", ("students",), "ada", TEACHER)


@pytest.fixture
def shared(monkeypatch):
    """Not tmp_path, which other uids cannot enter."""
    top = Path(tempfile.mkdtemp())
    top.chmod(0o755)
    (top / "data/own/scans").mkdir(parents=True)
    (top / "data").chmod(0o1777)
    (top / "data/own/scans/a").write_text("a")
    for folder in ("own", "own/scans"):
        os.chown(top / "data" / folder, TEACHER, TEACHER)
    monkeypatch.setattr(roots, "STATE", top / "state")
    yield top / "data"
    shutil.rmtree(top)


def share(shared, site_folders=None, **changes):
    wanted = DataFolder("scans", f"{shared}/own/scans", TEACHER, [GROUP], [])._replace(**changes)
    return storage_helper.ensure(Storage(shared=str(shared)), [wanted], site_folders or {})[0]


def can(uid, *command):
    groups = [GROUP] if uid == STUDENT else []
    return not subprocess.run(command, user=uid, group=uid, extra_groups=groups, cwd="/").returncode


def test_only_the_groups_read_a_data_set_and_only_until_it_is_withdrawn(shared):
    assert [share(shared), share(shared)] == [None, None]
    assert can(STUDENT, "cat", shared / "scans/a")
    assert not can(STUDENT, "touch", shared / "scans/b")
    assert not can(OUTSIDER, "cat", shared / "own/scans/a")
    assert share(shared, reader_uids=[OUTSIDER]) is None
    assert can(OUTSIDER, "cat", shared / "scans/a")
    assert share(shared, is_withdrawn=True) is None
    assert not (shared / "scans").is_symlink()
    assert [can(uid, "cat", shared / "own/scans/a") for uid in (TEACHER, STUDENT)] == [True, False]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"owner_uid": OUTSIDER}, "belongs to someone else"),
        ({"owner_uid": 0}, "not a person's"),
        ({"path": "{}/../data/own/scans"}, "leaves its folder"),
        ({"path": "{}/link/scans"}, "is a link"),
        ({"path": "{}/own/scans/a"}, "not a folder"),
        ({"path": "{}/own/none"}, "There is no folder"),
        ({"path": "{}x/own"}, "is not below"),
        ({"path": "{}"}, "is not below"),
        ({"name": "link"}, "is taken"),
        ({"name": "images"}, "is taken"),
        ({"name": "../x"}, "cannot be a folder's name"),
    ],
)
def test_a_folder_that_is_not_theirs_to_share_is_left_alone(shared, changes, said):
    (shared / "link").symlink_to("own")
    changes = {key: value.format(shared) if key == "path" else value for key, value in changes.items()}
    assert said in share(shared, **changes)
    assert (shared / "own/scans").stat().st_mode & 0o777 == 0o755
    assert sorted(path.name for path in shared.iterdir()) == ["link", "own"]


def test_a_folder_on_the_way_must_let_the_readers_in(shared):
    (shared / "own").chmod(0o750)
    assert "own is closed" in share(shared)
    os.chown(shared / "own", -1, GROUP)
    assert share(shared) is None


def test_the_sites_folder_may_lie_elsewhere_and_keeps_its_permissions_without_groups(shared):
    (folder := shared.parent / "elsewhere").mkdir()
    own = {"path": str(folder), "owner_uid": 0}
    assert share(shared, {"scans": str(folder)}, gids=None, **own) is None
    assert can(OUTSIDER, "ls", f"{shared}/scans/")
    assert share(shared, {"scans": str(folder)}, **own) is None
    assert [can(uid, "ls", f"{shared}/scans/") for uid in (STUDENT, OUTSIDER)] == [True, False]
    assert "is closed" in share(shared, {"scans": str(folder)}, gids=None, **own)


def test_a_folder_that_is_swapped_for_a_link_later_is_refused(shared):
    share(shared)
    folders = {"scans": f"{shared}/own/scans"}
    require_readable(folders, str(shared))
    shutil.rmtree(folders["scans"])
    with pytest.raises(Refusal, match="cannot be read"):
        require_readable(folders, str(shared))
    Path(folders["scans"]).symlink_to(shared.parent)
    with pytest.raises(Refusal, match="leaves its folder"):
        require_readable(folders, str(shared))


@pytest.mark.parametrize(
    ("data_set", "asked", "said"),
    [
        (SCANS, "../scans", "There is no data set"),
        (SCANS, [["scans"]], "There is no data set"),
        (SCANS._replace(groups=("faculty",)), "scans", "not open to your groups"),
        (SCANS._replace(groups=()), "scans", "not open to your groups"),
        (SCANS._replace(problem="It is gone."), ["scans"], "not ready: It is gone"),
    ],
)
def test_a_choice_is_refused(data_set, asked, said):
    with pytest.raises(Refusal, match=said):
        pick([data_set], "bob", ["students"], asked)


def test_what_is_published_gives_the_same_offers_and_names_no_student(shared):
    site = load_site("salzburg").model_copy(update={"storage": Storage(shared=str(shared))})
    lab = Lab("ml", 1, 2, "rtx2080ti", ("c1",))
    course = Course("ml", "ML", "ada", ("rtx2080ti",), 5, extra_hours={"eve": 1}, labs=(lab,), image="base")
    records = Records((Project("p", "P", "ada"),), (course,), {("bob", "a6000"): 2})
    text = (written := Published.of(site, [SCANS], records)).model_dump_json()
    assert storage_helper.ensure(site.storage, [Publication(text)]) == [None]
    assert published(site) == written and "eve" not in text

    def offers(records):
        found = offers_for(site, ["students", "course-ml", "project-p"], records, "bob").values()
        return [(o.name, o.account, o.images, o.gpu_hours, [p.name for p in o.projects]) for o in found]

    assert offers(published(site).records) == offers(records)
    os.chown(shared / ".gpudesk", STUDENT, -1)
    assert published(site) == Published()


def test_a_data_set_is_saved_changed_and_deleted(engine):
    with engine.begin() as connection:
        for data_set in (SCANS, SCANS._replace(groups=("a", "b"))):
            data_sets.save(connection, data_set)
            assert data_sets.read(connection) == [data_set]
        data_sets.delete(connection, "scans")
        assert data_sets.read(connection) == []


@pytest.mark.parametrize(
    ("name", "path", "said"),
    [
        ("a", "/data/../etc", "leaves its folder"),
        ("a", "/data", "own folders"),
        ("a", "/data/projects/vision", "whose permissions gpudesk keeps"),
        ("a", "/home/alice", "whose permissions gpudesk keeps"),
        ("a", "/srv/a,b", "without commas"),
        ("images", "/srv/a", "another name"),
    ],
)
def test_the_site_file_is_checked(tmp_path, name, path, said):
    entry = f'\n[data.{name}]\npath = "{path}"\ndescription = "A"\ngroups = ["students"]\n'
    (tmp_path / "site.toml").write_text(site_path("salzburg").read_text() + entry)
    with pytest.raises(Refusal, match=said):
        load_site(str(tmp_path / "site.toml"))


def test_an_image_gets_the_name_bound_where_the_shared_folder_is_not_data(tmp_path, monkeypatch):
    monkeypatch.setenv(container.DATA_SETS, f'{{"scans": "{tmp_path}", "moved": "{tmp_path}/gone"}}')
    assert container.binds("/data") == [f"{tmp_path}:{tmp_path}:ro"]
    assert container.binds("/srv") == [f"{tmp_path}:{tmp_path}:ro", f"{tmp_path}:/data/scans:ro"]
    assert container.missing() == ["moved"]
