"""An assignment's files: packed, uploaded, fetched and collected."""

import io
import os
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudesk.core.errors import Refusal
from gpudesk.features.courses import bundles
from gpudesk.features.courses.assignments import own_folder
from gpudesk.features.courses.assignments.uploads import bundle_of


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return own_folder.folder_of("ml", "sheet")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"../up": b""}, "The path"),
        ({"/etc/passwd": b""}, "The path"),
        ({"a": b"", "a/b": b""}, "both a file and a folder"),
        ({str(number): b"" for number in range(501)}, "more than 500 files"),
        ({"zeros": bytes(50_000_001)}, "zeros is large"),
        ({".hidden": b""}, "no files"),
    ],
)
def test_a_zip_past_the_limits_is_refused(files, cause):
    with pytest.raises(Refusal, match=cause):
        bundles.unpack(zipped(files))


@given(st.integers(0, 200), st.integers(0, 255))
def test_a_damaged_zip_is_refused_or_keeps_its_content(place, byte):
    packed = bytearray(bundles.pack({"task.txt": b"the task " * 9}))
    packed[place % len(packed)] = byte
    try:
        files = bundles.unpack(bytes(packed))
    except Refusal:
        return
    assert list(files.values()) == [b"the task " * 9]


def test_a_zipped_folder_gives_the_same_as_its_files():
    from_a_mac = zipped({"Sheet 1/ü.txt": b"a", "Sheet 1/.DS_Store": b"", "__MACOSX/Sheet 1/._ü.txt": b""})
    assert bundle_of([("Sheet 1.ZIP", from_a_mac)]) == bundle_of([("ü.txt", b"a")])


def test_a_fetch_overwrites_nothing_and_brings_back_what_is_missing(folder):
    first = bundles.pack({"task.txt": b"one", "data/a.csv": b"1"})
    own_folder.put(folder, first)
    (folder / "task.txt").write_text("my work")
    (folder / "data/a.csv").unlink()
    assert "1 file fetched" in own_folder.put(folder, first)
    for _ in range(2):
        own_folder.put(folder, bundles.pack({"task.txt": b"two"}))
    packed, _ = own_folder.pack(folder)
    assert bundles.unpack(packed) == {"task.txt": b"my work", "task.new.txt": b"two", "data/a.csv": b"1"}


def test_pipes_and_linked_folders_are_named_and_left_out(folder, tmp_path):
    own_folder.put(folder, bundles.pack({"task.txt": b"one"}))
    os.mkfifo(folder / "pipe")
    (folder / "loop").symlink_to(tmp_path)
    packed, left_out = own_folder.pack(folder)
    assert (list(bundles.unpack(packed)), left_out) == (["task.txt"], ["loop", "pipe"])
