import os
from pathlib import Path

import pytest

from gpudesk.adapters.storage import Home, TeamFolder
from support.storage import ADA, ASSISTANT, BOB, COURSE, GROUP, OUTSIDER, can, ensure


def test_a_home_is_private_and_starts_from_the_skeleton_once():
    assert ensure(Home("ada", ADA, ADA, 5)) == [None]
    assert can(ADA, "grep -q default home/ada/.config/settings; rm -r home/ada/.config")
    assert not can(BOB, "ls home/ada")
    assert Path("home/ada/link").lstat().st_uid == ADA
    assert Path("/etc/passwd").stat().st_uid == 0
    assert ensure(Home("ada", ADA, ADA, 5)) == [None]
    assert not Path("home/ada/.config").exists()


@pytest.mark.parametrize("step", ["fchmod", "chown", "fchown", "setxattr", "rename"])
def test_an_interrupted_run_is_finished_by_the_next(monkeypatch, step):
    def killed(*_, **__):
        raise KeyboardInterrupt

    requests = [Home("ada", ADA, ADA, None), TeamFolder("lab", GROUP, None), COURSE]
    with monkeypatch.context() as patch:
        patch.setattr(os, step, killed)
        with pytest.raises(KeyboardInterrupt):
            ensure(*requests)
    assert ensure(*requests) == [None] * 3
    assert can(ADA, "touch home/ada/.config/settings data/projects/lab/x data/courses/ml/hand-in/ada/x")
    assert not list(Path().rglob(".gpudesk-*"))


def test_what_belongs_to_someone_else_is_never_taken_over():
    ensure(Home("ada", ADA, ADA, None), TeamFolder("lab", GROUP, None), COURSE)
    Path("home/admin").mkdir()
    problems = ensure(
        Home("ada", BOB, BOB, None),
        Home("admin", BOB, BOB, None),
        TeamFolder("lab", OUTSIDER, None),
        COURSE._replace(students_gid=OUTSIDER),
        COURSE._replace(students=[("ada", OUTSIDER), ("../x", BOB), ("new", ASSISTANT)]),
    )
    assert all("belongs to someone else" in problem for problem in problems)
    assert not can(OUTSIDER, "ls data/courses/ml/hand-in/ada", member=True)
    assert can(ASSISTANT, "touch data/courses/ml/hand-in/new/x", member=True)


def test_links_and_folders_that_users_put_in_the_way_are_refused():
    Path("home/ada").symlink_to("../skel")
    assert can(ADA, "ln -s ../skel data/projects; mkdir data/courses")
    home, team, course = ensure(Home("ada", ADA, ADA, None), TeamFolder("lab", GROUP, None), COURSE)
    assert "is a link" in home
    assert "is a link" in team
    assert "belongs to someone else" in course
    assert sorted(path.name for path in Path("skel").iterdir()) == [".config", "link"]
