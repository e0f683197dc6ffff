"""Folders, ACLs and the zip are real, and tried as other uids. Scripts play zfs, setquota and btrfs."""

import asyncio
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from gpudesk.adapters import storage
from gpudesk.adapters.storage import CourseFolder, Home, TeamFolder, client, folders, hand_ins, homes, quotas
from gpudesk.adapters.storage.requests import DataFolder
from gpudesk.app import storage_helper
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import Storage
from gpudesk_notebook.home import storage as panel

ADA, BOB, TEACHER, ASSISTANT, OUTSIDER, GROUP = range(70001, 70007)
COURSE = CourseFolder("ml", GROUP, [TEACHER], [("ada", ADA), ("bob", BOB)])
GB = 2**30


@pytest.fixture(autouse=True)
def root(monkeypatch):
    """Not tmp_path, which other uids cannot enter."""
    folder = Path(tempfile.mkdtemp())
    for name, mode in {
        ".": 0o755,
        "home": 0o755,
        "data": 0o1777,
        "skel/.config": 0o755,
        "bin": 0o755,
    }.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name).chmod(mode)
    (folder / "skel/.config/settings").write_text("default")
    (folder / "skel/link").symlink_to("/etc/passwd")
    monkeypatch.setattr(homes, "SKELETON", folder / "skel")
    monkeypatch.setattr(storage_helper, "LOCK", str(folder / "lock"))
    monkeypatch.setenv("PATH", f"{folder}/bin:/usr/bin:/bin")
    monkeypatch.chdir(folder)
    yield folder
    shutil.rmtree(folder)


def roots(kind=None):
    return Storage(homes=f"{Path.cwd()}/home", shared=f"{Path.cwd()}/data", quotas=kind)


def ensure(*requests, kind=None):
    return storage_helper.ensure(roots(kind), requests)


def can(uid, script, member=None):
    groups = [GROUP] if (uid in (ADA, BOB) if member is None else member) else []
    command = ["sh", "-ec", script]
    return not subprocess.run(command, user=uid, group=uid, extra_groups=groups, umask=0o022).returncode


def packed(course="ml"):
    output = io.BytesIO()
    storage_helper.handle(roots(), json.dumps({"action": "pack", "course": course}).encode(), output)
    with zipfile.ZipFile(output) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def stand_in(name, script, python=False):
    path = Path.cwd() / "bin" / name
    logged = f'#!/bin/sh\necho "{name} $*" | sed "s|/proc/self/fd/[0-9]*|FD|" >>calls\n'
    path.write_text((f"#!{sys.executable}\n" if python else logged) + script)
    path.chmod(0o755)
    return str(path)


def calls():
    return Path("calls").read_text().splitlines()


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


@pytest.mark.parametrize(
    ("request_", "problem"),
    [
        *[(Home(name, ADA, ADA, 1), "folder's name") for name in ("", "..", "a/b", "/a", ".a", "-a", "a\n")],
        *[(Home("a", uid, ADA, 1), "system accounts") for uid in (-1, 0, 999, 65534, 2**32 - 1)],
        (Home("a", ADA, 0, 1), "system accounts"),
        (Home("a", ADA, ADA, 0), "cannot be a quota"),
        (TeamFolder("a", 27, 1), "system accounts"),
        (TeamFolder("../a", GROUP, 1), "folder's name"),
        (COURSE._replace(name="../a"), "folder's name"),
        (COURSE._replace(staff_uids=[0]), "system accounts"),
    ],
)
def test_a_bad_request_makes_nothing_and_spoils_no_other(request_, problem):
    refused, done = ensure(request_, Home("bob", BOB, BOB, None))
    assert problem in refused
    assert done is None
    assert [*Path("home").iterdir(), *Path("data").glob("*/*")] == [Path("home/bob")]


@pytest.mark.parametrize(
    "order",
    [b"", b"[]", b'{"action": "remove"}', b'{"action": "ensure", "requests": [["Home", ["a", "1"]]]}'],
)
def test_an_unreadable_order_is_refused(order):
    with pytest.raises(Refusal, match="cannot read"):
        storage_helper.handle(roots(), order, io.BytesIO())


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


IN_ORDER, CHANGED, LIFTED = (
    Home("ada", ADA, ADA, 1),
    Home("bob", BOB, BOB, 2),
    Home("t", TEACHER, TEACHER, None),
)
LIMITED = [IN_ORDER, CHANGED, LIFTED, TeamFolder("lab", GROUP, 3)]


def test_zfs_sets_only_the_quotas_that_differ(root):
    listing = f"{ADA}\\t{GB}\\n{BOB}\\tnone\\n{TEACHER}\\t{GB}\\n"
    stand_in("zfs", f"case $1 in list) echo tank;; userspace) printf '{listing}';; esac")
    assert ensure(*LIMITED, kind="zfs") == [None] * 4
    assert calls() == [
        f"zfs list -H -o name {root}/home",
        "zfs userspace -Hnp -o name,quota tank",
        f"zfs set userquota@{BOB}={2 * GB} tank",
        f"zfs set userquota@{TEACHER}=none tank",
        f"zfs list -H -o name {root}/data/projects",
        "zfs groupspace -Hnp -o name,quota tank",
        f"zfs set groupquota@{GROUP}={3 * GB} tank",
    ]


def test_setquota_sets_only_the_quotas_that_differ():
    stand_in("repquota", f"echo '#{ADA} --  16  0 1048576  4 0 0\n#{TEACHER} +-  16  0 8  6days 4 0 0'")
    stand_in("setquota", "")
    assert ensure(*LIMITED, kind="setquota") == [None] * 4
    assert all(Path(call.split()[-1]).is_mount() for call in calls())
    assert [call.rpartition(" ")[0] for call in calls()] == [
        "repquota --user --verbose --no-names",
        f"setquota --user {BOB} 0 2097152 0 0",
        f"setquota --user {TEACHER} 0 0 0 0",
        "repquota --group --verbose --no-names",
        f"setquota --group {GROUP} 0 3145728 0 0",
    ]


def test_btrfs_makes_subvolumes_and_sets_only_the_limits_that_differ(monkeypatch):
    ensure(IN_ORDER, LIFTED)
    ids = {"ada": 256, "bob": 257, "t": 258, "lab": 259}
    monkeypatch.setattr(quotas, "subvolume_id", lambda folder: ids[folder.path.name])
    listing = f"0/256  16384  16384  {GB}  ada\n0/257  0  0  none  bob\n0/258  0  0  {GB}  t"
    stand_in("btrfs", f"case $2 in create) mkdir $3;; show) echo '{listing}';; esac")
    assert ensure(*LIMITED, kind="btrfs") == [None] * 4
    assert calls() == [
        "btrfs qgroup show -r --raw FD",
        "btrfs subvolume create FD/.gpudesk-new-bob",
        f"btrfs qgroup limit {2 * GB} 0/257 FD",
        "btrfs qgroup limit none 0/258 FD",
        "btrfs subvolume create FD/.gpudesk-new-lab",
        "btrfs qgroup show -r --raw FD",
        f"btrfs qgroup limit {3 * GB} 0/259 FD",
    ]


def test_a_plain_folder_on_btrfs_is_a_problem_if_it_needs_a_limit():
    ensure(IN_ORDER, LIFTED)
    limited, unlimited = ensure(IN_ORDER, LIFTED, kind="btrfs")
    assert "plain folder" in limited
    assert unlimited is None


def test_a_failing_quota_command_runs_once_and_homes_are_still_made():
    stand_in("zfs", "echo not a ZFS filesystem >&2; exit 1")
    assert all("not a ZFS filesystem" in problem for problem in ensure(IN_ORDER, CHANGED, kind="zfs"))
    assert len(calls()) == 1
    assert can(BOB, "touch home/bob/x")


def test_the_client_and_the_helper_understand_each_other(root, monkeypatch):
    program = f"""
import types
from gpudesk.core.settings.site import Storage
from gpudesk.app import storage_helper as helper
helper.LOCK = {storage_helper.LOCK!r}
site = types.SimpleNamespace(install=None, data_sets=list, storage={roots()!r})
helper.load_site = {{"/etc/gpudesk/site.toml": site}}.get
helper.main()
"""
    monkeypatch.setattr(client, "HELPER", stand_in("helper", program, python=True))
    requests = [Home("ada", ADA, ADA, None), TeamFolder("lab", 0, None), COURSE]
    assert [bool(problem) for problem in asyncio.run(storage.StorageHelper().ensure(requests))] == [
        False,
        True,
        False,
    ]
    asyncio.run(storage.StorageHelper().pack_hand_ins("ml", root / "ml.zip"))
    with zipfile.ZipFile("ml.zip") as archive:
        assert archive.namelist() == ["ada/", "bob/"]
    with pytest.raises(Refusal, match="no hand-in folder"):
        asyncio.run(storage.StorageHelper().pack_hand_ins("other", root / "other.zip"))
    assert not list(root.glob("*other.zip*"))


def test_the_worker_goes_through_sudo_and_learns_why_it_may_not(monkeypatch):
    stand_in("sudo", "echo 'sudo: a password is required' >&2; exit 1")
    monkeypatch.setattr(os, "geteuid", lambda: 999)
    with pytest.raises(Refusal, match=r"password is required.*sudo rule"):
        asyncio.run(storage.StorageHelper().ensure([IN_ORDER]))
    assert calls() == [f"sudo --non-interactive {client.HELPER}"]
    assert f'worker ALL=(root) NOPASSWD: {client.HELPER} ""\n' in storage.sudo_rule("worker")


def test_the_panel_counts_data_that_btrfs_has_not_written_yet(root, monkeypatch):
    for name, value in {"max_referenced": GB, "referenced": 100, "rsv_data": 20}.items():
        (root / name).write_text(f"{value}\n")
    monkeypatch.setattr(panel, "_btrfs_qgroup", lambda _: root)
    assert panel.measure(root) == (120, GB, True)
    (root / "max_referenced").write_text("0\n")
    assert not panel.measure(root).is_quota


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
