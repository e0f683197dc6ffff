"""Who reads and writes in the folders of teams and courses."""

from pathlib import Path

import pytest

from gpudesk.adapters.storage import TeamFolder, folders
from gpudesk.adapters.storage.requests import DataFolder
from support.storage import ADA, ASSISTANT, BOB, COURSE, GROUP, OUTSIDER, TEACHER, can, ensure


def test_a_team_writes_to_each_others_files_and_outsiders_see_nothing():
    assert ensure(TeamFolder("lab", GROUP, None)) == [None]
    assert can(ADA, "mkdir data/projects/lab/runs; echo 1 >data/projects/lab/runs/log")
    assert can(BOB, "echo 2 >>data/projects/lab/runs/log; touch data/projects/lab/runs/more")
    assert not can(OUTSIDER, "cd data/projects/lab")
    assert not can(ADA, "chmod 777 data/projects/lab")


def test_students_read_material_and_only_their_own_hand_in():
    assert ensure(COURSE) == [None]
    here = "cd data/courses/ml; "
    assert can(TEACHER, here + "mkdir material/1; echo task >material/1/task")
    assert can(ADA, here + "mkdir hand-in/ada/1; cp material/1/task hand-in/ada/1/answer")
    assert can(TEACHER, here + "ls hand-in; cat hand-in/ada/1/answer")
    for forbidden in ("touch material/x", "echo >>material/1/task", "ls hand-in", "cd hand-in/ada"):
        assert not can(BOB, here + forbidden)
    assert not can(ADA, here + "chmod 777 hand-in/ada")
    assert not can(TEACHER, here + "echo >>hand-in/ada/1/answer")
    assert not can(OUTSIDER, here)


def test_a_change_of_staff_reaches_old_files_and_dropped_students_folders():
    ensure(COURSE)
    here = "cd data/courses/ml; "
    assert can(TEACHER, here + "cd material; mkdir 1; touch 1/task solution; chmod 600 solution")
    assert can(ADA, here + "mkdir hand-in/ada/1; touch hand-in/ada/1/answer")
    Path("private").touch(0o600)
    Path("data/courses/ml/hand-in/ada/hard").hardlink_to("private")
    Path("data/courses/ml/material/soft").symlink_to(Path("private").absolute())
    before = Path("private").stat()
    assert ensure(COURSE._replace(staff_uids=[ASSISTANT], students=[("bob", BOB)])) == [None]
    assert can(ASSISTANT, here + "cat hand-in/ada/1/answer; echo >>material/1/task; touch material/1/new")
    assert can(BOB, here + "cat material/1/task material/1/new")
    assert not can(BOB, here + "cat material/solution")
    assert not can(TEACHER, here)
    for forbidden in ("echo >>material/1/task", "touch material/1/x", "cat hand-in/ada/1/answer"):
        assert not can(TEACHER, here + forbidden, member=True)
    assert Path("private").stat() == before


def test_members_and_students_get_in_before_their_new_group_reaches_them():
    ensure(TeamFolder("lab", GROUP, None, (ADA,)), COURSE)
    assert can(ADA, "cd data/projects/lab; mkdir runs; touch runs/log", member=False)
    assert can(TEACHER, "echo task >data/courses/ml/material/task")
    assert can(ADA, "cd data/courses/ml; cp material/task hand-in/ada; ! touch material/x", member=False)
    assert ensure(TeamFolder("lab", GROUP, None, (BOB,))) == [None]
    assert can(BOB, "echo more >>data/projects/lab/runs/log", member=False)
    assert not can(ADA, "cd data/projects/lab", member=False)
    assert Path("data/projects/lab").stat().st_mode & 0o7777 == 0o2770


def test_someone_who_is_taken_out_stays_out_though_their_old_groups_last(monkeypatch):
    team, course = (
        TeamFolder("lab", GROUP, None, (ADA, BOB)),
        COURSE._replace(staff_uids=[TEACHER, ASSISTANT]),
    )
    ensure(team, course)
    assert can(ADA, "touch data/projects/lab/x data/courses/ml/hand-in/ada/x")
    # As in a folder with more files than there is time for.
    monkeypatch.setattr(folders, "WALK_SECONDS", 0)
    for _ in range(2):
        assert ensure(team._replace(member_uids=(BOB,)), COURSE) == [None, None]
        assert not can(ADA, "cd data/projects/lab", member=True)
        assert not can(ASSISTANT, "cd data/courses/ml", member=True)
    ensure(team)
    assert can(ADA, "echo >>data/projects/lab/x")


@pytest.mark.parametrize("has_old_groups", [True, False])
def test_a_dropped_student_opens_their_hand_in_and_nothing_else(has_old_groups):
    ensure(COURSE)
    here = "cd data/courses/ml; "
    assert can(TEACHER, here + "touch material/task")
    assert can(ADA, here + "touch hand-in/ada/answer")
    dropped = COURSE._replace(students=[("bob", BOB)], dropped_gid=GROUP + 1, dropped_uids=(ADA,))
    assert ensure(dropped) == [None]
    assert can(ADA, here + "ls hand-in/ada; cp hand-in/ada/answer /dev/null", member=has_old_groups)
    for forbidden in ("cat material/task", "ls hand-in", "cd hand-in/bob"):
        assert not can(ADA, here + forbidden, member=has_old_groups)
    ensure(COURSE)
    assert can(ADA, here + "cat material/task", member=has_old_groups)


CHANGES = (
    "touch new",
    "touch sub/new",
    "echo >>sub/log",
    "rm -f sub/log",
    "chmod u+w sub/log",
    "echo >>moved",
)


def test_a_closed_projects_members_read_and_only_its_owner_writes(monkeypatch):
    team, here = TeamFolder("lab", GROUP, None, (ADA, BOB)), "cd data/projects/lab; "
    ensure(team)
    assert can(
        BOB, "touch data/moved; " + here + "mv ../../moved .; mkdir sub; touch sub/log own; chmod 600 own"
    )
    closed = team._replace(is_open=False, owner_uid=ADA)
    with monkeypatch.context() as patch:
        patch.setattr(folders, "WALK_SECONDS", 0)
        assert "still writable" in ensure(closed)[0]
    assert ensure(closed) == [None]
    assert can(BOB, here + "cat sub/log own moved")
    assert not can(ADA, here + "cat own")
    assert can(ADA, here + "echo >>sub/log; touch sub/later")
    for change in (*CHANGES, "echo >>sub/later"):
        assert not can(BOB, here + change), change
    assert ensure(closed._replace(member_uids=(ADA,))) == [None]
    assert not can(BOB, here)
    assert can(ADA, here + "rm -r sub")
    assert Path("data/projects/lab").stat().st_mode & 0o7777 == 0o2770


def test_readers_cannot_change_a_data_set_in_a_team_folder(root):
    team, here = TeamFolder("lab", GROUP, None, (ADA, BOB)), "cd data/projects/lab/scans; "
    ensure(team)
    assert can(ADA, "cd data/projects/lab; mkdir scans; touch moved scans/first; chmod 666 scans/first")
    assert can(BOB, here + "mkdir sub; touch sub/log")
    scans = DataFolder("scans", f"{root}/data/projects/lab/scans", ADA, [GROUP], [BOB])
    assert ensure(scans) == [None]
    assert can(ADA, here + "mv ../moved .; touch later sub/later")
    assert not can(BOB, here + "echo >>later || echo >>sub/later")
    assert ensure(scans, team._replace(member_uids=(ADA, BOB, TEACHER))) == [None, None]
    for reader in (BOB, TEACHER):
        assert can(reader, here + "cat first later moved sub/log sub/later", member=True)
        for change in (*CHANGES, "echo >>first", "echo >>later", "echo >>sub/later"):
            assert not can(reader, here + change, member=True), change
    assert can(ADA, here + "echo >>sub/log; rm -r sub")
