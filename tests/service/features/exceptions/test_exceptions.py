"""More than the group's limits for one person: who decides, what Slurm gets, and how it ends."""

import json
from datetime import timedelta

import pytest

from support.courses import DONE
from support.in_process.courses import Course

SERVICES = ["worker"]


def association(cluster, user, account="gpudesk-students"):
    return cluster.slurm.accounting.associations[account, user]


def give(cluster, user, *options, days=0):
    until = cluster.today() + timedelta(days=days)
    return cluster.gpudesk("exception", "add", user, *options, "--until", until, "--reason", "A thesis")


def test_who_may_give_ask_decide_and_end(cluster):
    wish, others = (
        {"gpu_hours": 5, "reason": "A thesis", "last_day": str(cluster.today())},
        ["student2", "faculty1"],
    )
    cluster.check_access("ask-exception", ["student1"], [], **wish)
    cluster.check_access("approve-exception", ["admin1"], ["student1", *others], exception=1)
    cluster.check_access("end-exception", ["student1"], others, exception=1)
    cluster.check_access("ask-exception", ["student1"], [], **wish)
    cluster.check_access("deny-exception", ["admin1"], ["student1", *others], exception=2, comment="Not now")
    cluster.check_access("give-exception", ["admin1"], ["student1", *others], user="student1", **wish)
    cluster.check_access("list-exceptions", ["admin1"], others)
    cluster.check_access("remove-exceptions", ["admin1"], ["student1", *others], user="student1")
    cluster.until(lambda: "Not now" in cluster.mail_to("student1"))
    assert "student1 asks for 5 more GPU hours a week" in cluster.mail_to("admin1")


def test_exceptions_add_up_and_each_ends_by_itself(cluster):
    usual = dict(association(cluster, "student1"))
    hours = cluster.site.groups["students"].gpu_hours
    assert give(cluster, "Student1", "--gpu-hours", 10, "--max-hours", 30)[0] == 0
    assert "already" in give(cluster, "student1", "--gpu-hours", 10, "--max-hours", 30)[1]
    assert give(cluster, "student1", "--gpu-hours", 5, days=1)[0] == 0
    assert association(cluster, "student1")["GrpTRESMins"] == f"billing={(hours + 15) * 60_000}"
    assert association(cluster, "student1")["MaxWall"] == "1-06:00:00"
    assert association(cluster, "student2") == usual
    assert [one["gpu_hours"] for one in json.loads(cluster.gpudesk("exception", "list", "--json")[1])] == [
        5,
        10,
    ]

    with cluster.freeipa.down(""):
        cluster.clock.advance_to(cluster.sql("SELECT min(ends_at) FROM exceptions")[0][0] + 30)
        assert association(cluster, "student1")["GrpTRESMins"] == f"billing={(hours + 5) * 60_000}"
    assert "limits again" in cluster.gpudesk("exception", "remove", "student1")[1]
    assert association(cluster, "student1") == usual
    assert "has no exception" in cluster.gpudesk("exception", "remove", "student1")[1]
    assert not cluster.sql("SELECT text FROM events WHERE kind = 'change undone'")


def test_one_that_would_do_nothing_is_refused(cluster):
    for user, options, words in [
        ("student1", [], "would give nothing"),
        ("nobody", ["--gpu-hours", 1], "no account"),
        ("faculty1", ["--gpu-hours", 1], "no limit on the GPU hours"),
        ("student1", ["--gpu-hours", -1], '"More GPU hours" will not do'),
        ("student1", ["--max-hours", 1], "hours already"),
        ("student1", ["--profile", "rtx2080ti"], "(a6000)"),
    ]:
        code, said = give(cluster, user, *options)
        assert code == 1 and words in said
    assert "last day cannot be" in give(cluster, "student1", "--gpu-hours", 1, days=-1)[1]
    assert cluster.sql("SELECT * FROM exceptions") == []


def test_the_hub_offers_what_was_given_and_the_page_shows_only_ones_own(cluster, hub):
    course = Course(hub)
    course.enrol("student1")
    wish = {
        "gpu_hours": 3,
        "max_hours": 30,
        "profile": "a6000",
        "reason": "<b>Mine</b>",
        "last_day": cluster.today(),
    }
    assert hub.act("student1", "exceptions", "ask-exception", storage_gb="", **wish) == DONE
    assert "not open" in hub.refusal("student1", profile="a6000")
    assert "1 request for an exception" in hub.page("admin1", "help-desk").text
    assert hub.act("admin1", "exceptions", "approve-exception", exception=1) == DONE
    job = cluster.slurm.job(hub.start("student1", profile="a6000", hours=30))
    assert job.account == "gpudesk.exception.a6000"
    assert "&lt;b&gt;Mine" in hub.page("student1", "exceptions").text
    assert "Mine" not in hub.page("student2", "exceptions").text
    cluster.clock.advance(60)
    assert "A course: 7 of 7 GPU hours are left" in hub.page("student1", "usage").text
    assert hub.me(hub.token("student1")).json()["quota"]["max_hours"] == 30

    assert hub.act("admin1", "exceptions", "end-exception", exception=1) == DONE
    cluster.clock.advance(120)
    assert hub.is_ready("student1")
    assert cluster.refusal("student1", "--account=gpudesk.exception.a6000")


@pytest.mark.parametrize("restarts", [False, True])
def test_a_change_by_hand_is_undone_aloud(cluster, restarts):
    who = ("name=student1", "account=gpudesk-students")
    cluster.run("sacctmgr", "--immediate", "modify", "user", "where", *who, "set", "MaxWall=99:00:00")
    if restarts:
        cluster.restart("worker")
    # A round that has other work to do must notice it too.
    cluster.new_person("students")
    cluster.clock.advance(minutes=21)
    ((text,),) = cluster.sql("SELECT text FROM events WHERE kind = 'change undone'")
    assert "MaxWall of student1 in gpudesk-students was" in text
    cluster.until(lambda: "use the page Exceptions" in cluster.mail_to("admin1"))
