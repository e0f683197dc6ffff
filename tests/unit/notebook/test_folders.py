"""A job's temporary and scratch folders, the links to shared ones, and what fills a home."""

import os
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from gpudesk_notebook.home import largest, scratch, shared_folders
from gpudesk_notebook.job import temporary
from gpudesk_notebook.on_demand import temporary_files


@pytest.fixture(autouse=True)
def node(tmp_path, monkeypatch):
    (tmp := tmp_path / "tmp").mkdir()
    (home := tmp_path / "home").mkdir()
    monkeypatch.setattr(temporary, "TMP", tmp)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp))
    with mock.patch.dict(os.environ, {"HOME": str(home), "SLURM_JOB_ID": "7"}, clear=True):
        yield


def test_a_killed_jobs_folder_goes_at_the_next_start_and_a_running_ones_stays():
    killed, other = (temporary.TMP / name for name in ("gpudesk-5-abcdefgh", "gpudesk-notes"))
    with temporary.private_folder() as running:
        for folder in (killed, other, running):
            (folder / "closed").mkdir(0o500, parents=True)
            os.utime(folder, (0, 0))
        tempfile.tempdir = str(temporary.TMP)
        with temporary.private_folder() as own:
            assert (os.environ["TMPDIR"], own.stat().st_mode & 0o777) == (str(own), 0o700)
            assert set(temporary.TMP.iterdir()) == {other, running, own}
    assert list(temporary.TMP.iterdir()) == [other]


def test_the_next_gpu_job_has_the_same_temporary_files_unless_they_are_too_many(monkeypatch):
    with temporary.private_folder("0123abcd") as first:
        (first / "a").write_text("kept")
        os.mkfifo(first / "pipe")
        assert temporary_files.TemporaryFiles("0123abcd").keep() == []
    tempfile.tempdir = str(temporary.TMP)
    with temporary.private_folder("0123abcd"):
        (files := temporary_files.TemporaryFiles("0123abcd")).bring_back()
        assert (first / "a").read_text() == "kept"
        (first / "b").write_text("more")
        monkeypatch.setattr(temporary_files, "MOST_BYTES", 3)
        assert [one.how for one in files.keep()] == ["lost"]


def test_caches_go_to_scratch_but_not_the_token_and_not_into_someone_elses_folder(tmp_path):
    (tmp_path / "root").mkdir()
    os.chown(tmp_path / "root", 1234, 1234)
    assert "someone else's" in scratch.use(str(tmp_path)) and scratch.caches({}) == {}
    assert "No such file" in scratch.use(str(tmp_path / "missing"))
    (tmp_path / "root").rmdir()
    assert scratch.use(str(tmp_path)) == ""
    found = scratch.caches({"TORCH_HOME": "/models"})
    assert found["HF_HOME"] == f"{tmp_path}/root/cache/huggingface" and "TORCH_HOME" not in found
    assert found["HF_TOKEN_PATH"].startswith(str(Path.home()))
    assert "HF_TOKEN_PATH" not in scratch.caches({"HF_HOME": "/own"})
    assert list(scratch.caches({"XDG_CACHE_HOME": "/own"})) == ["CONDA_PKGS_DIRS"]


def test_links_follow_the_memberships_and_leave_the_users_own_files_alone(tmp_path):
    home, folder = Path.home(), str(temporary.TMP)
    (home / ".gpudesk").mkdir()
    (shared := home / "Shared").mkdir()
    (shared / "scratch").write_text("mine")
    (shared / "own-link").symlink_to(folder)
    shared_folders.link(
        home, {"courses/a": folder, "data/b": folder, "data/gone": "/nowhere", "scratch": folder}
    )

    def links():
        return sorted(str(path.relative_to(shared)) for path in shared.rglob("*") if path.is_symlink())

    assert links() == ["courses/a", "data/b", "own-link"]
    shared_folders.link(home, {"data/b": ""})
    assert links() == ["data/b", "own-link"] and not (shared / "courses").exists()
    assert (shared / "scratch").read_text() == "mine" and temporary.TMP.is_dir()


def test_the_largest_are_named_with_hidden_folders_opened():
    for path, blocks in {
        ".cache/huggingface/a": 90,
        "data/x/b": 50,
        "new\nline": 30,
        ".cache/pip/c": 10,
    }.items():
        (file := Path.home() / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(os.urandom(8192 * blocks))
    os.environ["PATH"] = os.defpath
    found = largest.largest_in(Path.home())
    assert [name for name, _ in found] == [".cache/huggingface", "data", "new\nline", ".cache/pip"]
