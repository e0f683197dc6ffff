"""Saving in JupyterLab. A limit on the size of files plays the full disk, which tests/cluster has for real."""

import asyncio
import os
import resource
from contextlib import contextmanager

import pytest
from tornado.web import HTTPError

from gpudesk_notebook.server import contents, last_save


def text(content):
    return {"type": "file", "format": "text", "content": content}


@pytest.fixture
def manager(tmp_path):
    return contents.ContentsManager(root_dir=str(tmp_path))


@contextmanager
def files_up_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_saves_that_fail_leave_the_last_version_and_nothing_else(manager, tmp_path):
    (tmp_path / "a.txt").write_text("good")
    for _ in range(2):
        with pytest.raises(HTTPError), files_up_to(2**20):
            asyncio.run(manager.save(text("x" * 2**21), "a.txt"))
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.txt", "good")]


def test_an_upload_replaces_a_file_only_once_it_is_whole(manager, tmp_path):
    def upload(*pieces):
        for number, piece in enumerate(pieces, 1):
            asyncio.run(
                manager.save({**text(piece), "chunk": -1 if number == len(pieces) else number}, "a.txt")
            )

    (tmp_path / "a.txt").write_text("good")
    with pytest.raises(HTTPError), files_up_to(2**20):
        upload("a", "b" * 2**21, "c")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.txt", "good")]
    upload("a", "b", "c")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.txt", "abc")]


def test_a_save_keeps_the_mode_the_links_and_the_owner(manager, tmp_path):
    for name in ("plain", "linked", "theirs"):
        (tmp_path / name).write_text("a long first version")
        (tmp_path / name).chmod(0o664)
    (tmp_path / "twin").hardlink_to(tmp_path / "linked")
    (tmp_path / "pointer").symlink_to("plain")
    os.chown(tmp_path / "theirs", 1234, 1234)
    for name, content in {"pointer": "new", "linked": "new", "theirs": "new" * 99}.items():
        asyncio.run(manager.save(text(content), name))
    assert [(tmp_path / name).read_text() for name in ("plain", "twin", "theirs")] == [
        "new",
        "new",
        "new" * 99,
    ]
    assert (tmp_path / "pointer").is_symlink() and (tmp_path / "theirs").stat().st_uid == 1234
    assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o664}


def test_a_last_save_replaces_only_the_version_that_was_opened(manager, tmp_path):
    asyncio.run(manager.save(text("opened"), "a.txt"))
    opened = asyncio.run(manager.get("a.txt", content=False, require_hash=True))["hash"]
    assert asyncio.run(last_save.save(manager, "a.txt", text("mine"), opened)) == "a.txt"
    saved = [
        asyncio.run(last_save.save(manager, path, text(path), opened)) for path in ("a.txt", "gone/a.txt")
    ]
    assert saved == ["a-unsaved-1.txt", "a-unsaved-2.txt"]
    assert [(tmp_path / name).read_text() for name in ("a.txt", *saved)] == ["mine", "a.txt", "gone/a.txt"]
