"""Homes that do not exist yet, and their quotas as the panel gets them."""

import shutil
import stat
from pathlib import Path

import pytest

from gpudesk.adapters.storage import quotas
from support.storage import GB, names_in


@pytest.fixture
def home(cluster):
    path = Path(cluster.accounts.by_name("student1").pw_dir)
    shutil.rmtree(path)
    return path


def test_without_quotas_a_home_is_made_at_the_first_start_and_not_before(cluster, hub, home):
    cluster.clock.advance(minutes=1)
    assert not home.exists()
    hub.start("student1")
    account, status = cluster.accounts.by_name("student1"), home.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (
        account.pw_uid,
        account.pw_gid,
        0o700,
    )
    assert set(names_in("/etc/skel")) <= set(names_in(home))


def test_the_user_learns_why_their_home_cannot_be_made(cluster, hub, home):
    with cluster.without("worker"):
        assert "worker is not running" in hub.refusal("student1", profile="cpu")
    home.parent.chmod(0o777)
    told = hub.refusal("student1", profile="cpu")
    assert f"{home} does not exist, and could not be made" in told and "chmod go-w" in told
    assert (cluster.jobs(), home.exists()) == ([], False)


def test_nobody_else_has_a_home_made(cluster):
    assert cluster.ask_worker("make-home", user="admin1", peer="gpudesk-hub").status == 403
    assert cluster.ask_worker("make-home", peer="student1").status == 403
    assert cluster.ask_worker("home-usage", peer="student1").status == 403


def test_each_user_gets_their_own_quota_from_one_look_at_the_file_server(cluster, hub, monkeypatch):
    def stored(user):
        return hub.request("GET", "/services/gpudesk/api/storage", hub.token(user))

    assert stored("student1").json() == {"used": 0, "limit": None}
    uid, listings = cluster.accounts.by_name("student1").pw_uid, []

    def zfs(self, *command):
        listings.append(command)
        return f"{uid}\t{used}\t{50 * GB}\n" if "userspace" in command else "tank"

    used = GB
    monkeypatch.setattr(quotas.Zfs, "_run", zfs)
    cluster.change_site(storage={"quotas": "zfs"})
    cluster.until(lambda: any("set" in command for command in listings))
    assert stored("student1").json() == {"used": GB, "limit": 50 * GB}
    used = 2 * GB
    assert [stored(user).json()["used"] for user in ("student1", "student2")] == [GB, 0]
    cluster.clock.advance(minutes=1)
    assert stored("student1").json()["used"] == 2 * GB
    with cluster.storage.down():
        cluster.clock.advance(minutes=1)
        assert stored("student1").status_code == 503
