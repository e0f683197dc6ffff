"""A user can put anything where gpudesk expects a small text file."""

import os
from pathlib import Path

from gpudesk.adapters.slurm import home_files


def test_only_the_ends_of_a_huge_file_are_read(tmp_path: Path) -> None:
    file = tmp_path / "note"
    with file.open("wb") as stream:
        stream.write(b"first words")
        stream.seek(300_000_000)
        stream.write(b"\nlast words")
    assert home_files.head(file, 5) == "first"
    assert home_files.tail(file).endswith("\nlast words")
    assert len(home_files.tail(file)) <= home_files.TAIL_BYTES


def test_what_is_not_a_regular_file_reads_as_empty(tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "folder").mkdir()
    (tmp_path / "device").symlink_to("/dev/zero")
    (tmp_path / "loop").symlink_to("loop")
    for name in ("fifo", "folder", "device", "loop", "missing", "a\0b"):
        assert home_files.head(tmp_path / name, 100) == home_files.tail(tmp_path / name) == ""
