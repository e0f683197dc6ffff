"""The zip of a course's hand-ins."""

import io
import json
import zipfile
from pathlib import Path

import pytest

from gpudesk.adapters.storage import hand_ins
from gpudesk.app import storage_helper
from gpudesk.core.errors import Refusal
from support.storage import ADA, BOB, COURSE, can, ensure, roots


def packed(course="ml"):
    output = io.BytesIO()
    storage_helper.handle(roots(), json.dumps({"action": "pack", "course": course}).encode(), output)
    with zipfile.ZipFile(output) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_the_zip_holds_what_students_own_and_nothing_they_linked():
    ensure(COURSE)
    Path("private").write_text("secret")
    Path("data/courses/ml/hand-in/ada/hard").hardlink_to("private")
    script = f"""cd data/courses/ml/hand-in/ada; mkdir 1; printf 42 >1/answer; chmod 600 1/answer; chmod 0 1
        ln -s {Path.cwd()}/private soft; ln -s {Path.cwd()} folder; mkfifo pipe
        touch -d 1970-01-02 '..\\x' "$(printf '..\\377x')"; mkdir -p {"d/" * 50}"""
    assert can(ADA, script)
    files = packed()
    left_out = [line.partition(":")[0] for line in files.pop("left out.txt").splitlines()[2:]]
    assert files == {"ada/": "", "ada/1/answer": "42", "ada/.._x": "", "ada/.._x_2": "", "bob/": ""}
    assert left_out == ["ada" + "/d" * 39, "ada/folder", "ada/hard", "ada/pipe", "ada/soft"]


def test_one_students_large_file_is_left_out_and_nothing_else(monkeypatch):
    ensure(COURSE)
    assert can(ADA, "printf 42 >data/courses/ml/hand-in/ada/answer")
    assert can(
        BOB, "cd data/courses/ml/hand-in/bob; truncate -s 1G model; truncate -s 1T sparse; printf 7 >z"
    )
    files = packed()
    assert "bob/model: 1,024.0 MB" in files.pop("left out.txt")
    assert files == {"ada/": "", "ada/answer": "42", "bob/": "", "bob/z": "7"}

    monkeypatch.setattr(hand_ins, "MAX_BYTES", 10)
    assert can(BOB, "cd data/courses/ml/hand-in/bob; for n in $(seq 20); do printf 1 >$n; done")
    files = packed()
    assert (files["ada/answer"], sum(name.startswith("bob/") for name in files)) == ("42", 1 + 8)


def test_very_many_files_crowd_out_neither_classmates_nor_the_work_beside_them():
    ensure(COURSE)
    script = "mkdir -p .venv/lib work; touch work/answer; cd .venv/lib; seq 3000 | xargs touch"
    assert can(ADA, f"cd data/courses/ml/hand-in/ada; {script}")
    assert can(BOB, "touch data/courses/ml/hand-in/bob/answer")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hand_ins, "MAX_ENTRIES", 1)
        files = packed()
    assert {"ada/work/answer", "bob/answer"} <= files.keys()
    assert "ada/.venv/lib: too many files, so only 1,000" in files["left out.txt"]


def test_no_course_is_refused():
    ensure(COURSE)
    with pytest.raises(Refusal, match="no hand-in folder"):
        packed("other")
    with pytest.raises(Refusal, match="folder's name"):
        packed("../projects")
