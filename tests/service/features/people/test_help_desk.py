"""A person's page, and what leavers own."""

import html
import re
from pathlib import Path

from gpudesk.adapters.storage.requests import GB
from support.courses import DONE
from support.in_process.courses import Course


def page_of(hub, user, path):
    reply = hub.log_in(user)[0].get(hub.trial.url + path)
    return reply.status_code, " ".join(html.unescape(reply.text).split())


def test_a_persons_page_says_why_each_start_ended_and_is_theirs_and_the_admins(cluster, hub):
    hub.refusal("student1", profile="rtx2080ti", hours=999)
    hub.start("student1", hours="1,5")
    hub.stop("student1")
    cluster.silent_users.add("student1")
    job = cluster.slurm.job(hub.submit("student1"))
    cluster.until(lambda: job.state == "RUNNING")
    cluster.clock.advance(5)
    Path(cluster.accounts.by_name("student1").pw_dir, f".gpudesk/logs/{job.id}.log").write_text(
        "ImportError: <x>\n"
    )
    cluster.restart("hub")
    cluster.clock.advance(minutes=6)
    hub.until_gone("student1")

    status, text = page_of(hub, "admin1", "/hub/people/student1")
    assert status == 200
    assert re.findall(r'data-start="([\w-]*)"', text) == ["failed-to-start", "stopped", "refused"]
    for words in (
        "for 999 hours",
        "for 1 h 30 min",
        "ImportError: <x>",
        "Groups: ipausers, students",
        "GPU hours are left",
    ):
        assert words in text
    assert "ImportError" in page_of(hub, "student1", "/hub/history")[1]
    assert [page_of(hub, who, "/hub/people/student1")[0] for who in ("student2", "instructor1")] == [403, 403]
    assert page_of(hub, "admin1", "/hub/people/nobody")[0] == 404
    assert "never reached the hub" in hub.page("admin1", "help-desk").text
    assert "no account" in hub.page("admin1", "help-desk?who=nobody").text
    cluster.check_access("find-person", ["admin1"], ["faculty1"], who="student1")


def test_each_role_lands_on_its_first_question(cluster, hub):
    Course(hub)
    cluster.clock.advance(60)
    landing = {
        who: hub.log_in(who)[1].url.rpartition("/")[2] for who in ("student1", "instructor1", "admin1")
    }
    assert landing == {"student1": "spawn", "instructor1": "courses", "admin1": "help-desk"}


def test_all_that_a_leaver_owns_is_listed_and_handed_over_whole(cluster, hub):
    def owned():
        return re.findall(r'data-owned="(.*?)"', hub.page("admin1", "leavers").text)

    def hand_over(kind, name, to="faculty2"):
        return hub.act("admin1", "leavers", f"hand-over-{kind}", name=name, to=to)

    course = Course(hub, "faculty1")
    assert (
        hub.act("faculty1", "projects", "create-project", name="lab", title="P", members="student6") == DONE
    )
    home, folder = (
        cluster.accounts.by_name("faculty1").pw_dir,
        f"{cluster.site.storage.shared}/projects/lab/scans",
    )
    script = f"mkdir {folder} {home}/a; echo 1 >{folder}/one; echo 2 >{home}/a/two; chmod 600 {home}/a/two"
    assert not cluster.shell("faculty1", f"{script}; ln -s /etc/passwd {home}/link").returncode
    scans = {"name": "scans", "folder": folder, "description": "Scans", "groups": "project-lab"}
    assert hub.act("faculty1", "data", "register-data-set", **scans) == DONE
    assert owned() == []
    assert "can still sign in" in hand_over("home", "faculty1")[1]

    cluster.ipa("user_disable", "faculty1")
    things = [f"course {course.name}", "project lab", "data-set scans", "home faculty1"]
    assert owned() == things
    assert "not an instructor" in hand_over("course", course.name, "student1")[1]
    assert "cannot use the cluster" in hand_over("project", "lab", "faculty1")[1]
    cluster.check_access("list-leavers", ["admin1"], ["faculty2"])
    for kind, name in map(str.split, things):
        cluster.check_access(f"hand-over-{kind}", [], ["faculty2"], name=name, to="faculty2")
        assert hand_over(kind, name) == DONE
    assert owned() == []
    assert cluster.shell("faculty2", f"echo 3 >>{folder}/one; cat {home}/a/two").stdout == "2\n"
    assert cluster.shell("student6", "cat scans/one").stdout == "1\n3\n"
    assert Path("/etc/passwd").stat().st_uid == 0
    assert course.act("announce", user="faculty2", text="I take over") == DONE
    assert hub.act("faculty2", "projects", "close-project", name="lab") == DONE


def test_a_deleted_accounts_home_is_listed_and_a_system_folder_is_not(cluster, hub):
    Path(cluster.site.storage.homes, "lost+found").mkdir()
    cluster.ipa("user_del", "student3")
    assert re.findall(r'data-owned="(.*?)"', hub.page("admin1", "leavers").text) == ["home student3"]
    handing = {"action": "hand-over-home", "to": "faculty2"}
    assert "belongs to root" in hub.act("admin1", "leavers", name="lost+found", **handing)[1]
    assert hub.act("admin1", "leavers", name="student3", **handing) == DONE


def test_a_home_does_not_go_to_someone_whose_quota_it_would_fill(cluster, hub, monkeypatch):
    async def usage(self):
        return {str(cluster.accounts.by_name(name).pw_uid): [gb * GB, 50 * GB] for name, gb in used.items()}

    used = {"student3": 30, "student4": 19, "student5": 10}
    cluster.change_site(storage=cluster.site.storage.model_dump(exclude_defaults=True) | {"quotas": "zfs"})
    monkeypatch.setattr(type(cluster.adapters.storage), "usage", usage)
    cluster.ipa("user_disable", "student3")
    refusal = hub.act("admin1", "leavers", "hand-over-home", name="student3", to="student4")[1]
    assert "30.0 GB would fill the quota of student4, who uses 19.0 of 50 GB" in refusal
    assert hub.act("admin1", "leavers", "hand-over-home", name="student3", to="student5") == DONE
    cluster.ipa("user_disable", "student6")
    assert "cannot tell" in hub.act("admin1", "leavers", "hand-over-home", name="student6", to="student5")[1]
