"""Scripts play zfs, setquota and btrfs."""

import asyncio
import io
import json
from pathlib import Path
from unittest import mock

from gpudesk.adapters.storage import Home, TeamFolder, quotas
from gpudesk.app import storage_helper
from gpudesk_notebook.home import storage as panel
from support.storage import ADA, BOB, GB, GROUP, TEACHER, calls, can, ensure, roots, stand_in

IN_ORDER, CHANGED, LIFTED = (
    Home("ada", ADA, ADA, 1),
    Home("bob", BOB, BOB, 2),
    Home("t", TEACHER, TEACHER, None),
)
LIMITED = [IN_ORDER, CHANGED, LIFTED, TeamFolder("lab", GROUP, 3)]


def test_zfs_sets_only_the_quotas_that_differ(root):
    listing = f"{ADA}\\t512\\t{GB}\\n{BOB}\\t0\\tnone\\n{TEACHER}\\t0\\t{GB}\\n"
    stand_in("zfs", f"case $1 in list) echo tank;; userspace) printf '{listing}';; esac")
    assert ensure(*LIMITED, kind="zfs") == [None] * 4
    assert calls() == [
        f"zfs list -H -o name {root}/home",
        "zfs userspace -Hnp -o name,used,quota tank",
        f"zfs set userquota@{BOB}={2 * GB} tank",
        f"zfs set userquota@{TEACHER}=none tank",
        f"zfs list -H -o name {root}/data/projects",
        "zfs groupspace -Hnp -o name,used,quota tank",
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


def test_the_panel_counts_data_that_btrfs_has_not_written_yet(root, monkeypatch):
    for name, value in {"max_referenced": GB, "referenced": 100, "rsv_data": 20}.items():
        (root / name).write_text(f"{value}\n")
    monkeypatch.setattr(panel, "_btrfs_qgroup", lambda _: root)
    assert panel.measure(root) == (120, GB, True)
    (root / "max_referenced").write_text("0\n")
    assert not panel.measure(root).is_quota


def usage(kind):
    storage_helper.handle(roots(kind), b'{"action": "usage"}', output := io.BytesIO())
    return json.loads(output.getvalue())


def test_the_helper_tells_what_those_with_a_limit_use(monkeypatch):
    ensure(IN_ORDER._replace(parent="2026"), CHANGED)
    monkeypatch.setattr(quotas, "subvolume_id", lambda folder: {"ada": 256, "bob": 257}[folder.path.name])
    stand_in("btrfs", f"echo '0/5  9  9  {GB}  top\n0/256  16384  4096  {GB}  ada\n0/257  8  8  none  bob'")
    stand_in("zfs", f"printf '{ADA}\\t16384\\t{GB}\\n{BOB}\\t8\\tnone\\n'")
    stand_in("repquota", f"echo '#{ADA} --  16  0 1048576  4 0 0\n#{BOB} --  8  0 0  4 0 0'")
    assert [usage(kind) for kind in ("btrfs", "zfs", "setquota")] == [{str(ADA): [16384, GB]}] * 3


def test_over_nfs_the_panel_shows_the_file_servers_count_and_keeps_it_through_an_outage():
    def shown(here, reply, before=None):
        return asyncio.run(panel.with_quota(here, mock.AsyncMock(return_value=reply), before))

    pool, quota = panel.Storage(GB, 900 * GB, False), panel.Storage(5, GB, True)
    assert shown(pool, {"used": 5, "limit": GB}) == shown(pool, None, before=quota) == quota
    assert shown(pool, {"used": 0, "limit": None}, before=quota) == shown(pool, None) == pool
    assert shown(quota, {"used": 1, "limit": 2}) == quota
