"""More GPUs for a while: who decides, and how a grant ends."""

import re

import pytest

from support.browser import look

SITE, SERVICES = "stars", ["worker"]
GRACE_MINUTES = 5


@pytest.fixture
def wish(cluster):
    return {"partition": "powerful", "gpus": 4, "reason": "A deadline", "last_day": str(cluster.today())}


@pytest.fixture
def jobs(cluster, wish):
    """Of member1, who has grant 1. Three run, and two wait."""
    assert cluster.ask_worker("ask", "member1", **wish).status == 200
    assert cluster.ask_worker("approve", "approver1", grant=1).status == 200
    wanted = [("a100:1",), ("a100:1",), ("v100:2",), ("v100:1", "--hold"), ("v100:2", "--hold")]
    return [
        cluster.sbatch("member1", "--partition=powerful", "--time=2880", f"--gres=gpu:{gres}", *more)
        for gres, *more in wanted
    ]


def trail(cluster):
    return [kind for (kind,) in cluster.sql("SELECT kind FROM events ORDER BY id")]


def test_who_may_ask_decide_object_and_give_up(cluster, wish):
    both = cluster.new_person("members", "approvers")
    members, outsiders = ["member1", "member2"], ["student1", "neighbour1"]
    cluster.check_access("ask", ["member1"], [*outsiders, "approver1", "admin1"], **wish)
    cluster.check_access("approve", ["approver1"], [*members, *outsiders], grant=1)
    cluster.check_access("object", ["member2"], outsiders, grant=1)
    cluster.check_access("ask", [both], [], **wish)
    cluster.check_access("approve", [], [both], grant=2)
    cluster.check_access("deny", ["admin1"], [both, *members, *outsiders], grant=2)
    cluster.check_access("ask", ["member2"], [], **wish)
    cluster.check_access("give-up", ["member2"], ["member1", "approver1", "admin1"], grant=3)


def test_after_an_objection_the_holder_has_the_grace_time_and_then_one_gpu(cluster, jobs):
    assert cluster.ask_worker("object", "member2", grant=1, comment="I need one").status == 200
    cluster.clock.advance(minutes=GRACE_MINUTES - 1)
    assert cluster.states(*jobs) == ["RUNNING", "RUNNING", "RUNNING", "JobHeldUser", None]
    assert cluster.slurm.job(jobs[3]).qos == "gpudesk-members"
    cluster.clock.advance(minutes=1)
    assert cluster.states(*jobs) == ["RUNNING", None, None, "JobHeldUser", None]
    assert trail(cluster) == ["GPUs asked for", "GPUs granted", "objection", *["reclaim"] * 3]
    cluster.until(
        lambda: re.search("A deadline.*I need one.*back to 1 GPU", cluster.mail_to("member1"), re.S)
    )
    assert "A deadline" in cluster.mail_to("approver2")


@pytest.mark.parametrize("freeipa_is_down", [False, True])
def test_a_grant_lapses_at_the_end_of_its_last_day(cluster, jobs, freeipa_is_down):
    ((ends_at,),) = cluster.sql("SELECT ends_at FROM grants")
    granted = f"--qos={cluster.slurm.job(jobs[0]).qos}"
    cluster.clock.advance_to(ends_at - 60)
    assert cluster.sbatch("member1", granted, "--hold")
    with cluster.freeipa.down("" if freeipa_is_down else "^$"):
        cluster.clock.advance(61)
        assert "Invalid qos" in cluster.refusal("member1", granted)
    assert cluster.states(*jobs[:3]) == ["RUNNING"] * 3
    cluster.clock.advance(minutes=GRACE_MINUTES)
    assert cluster.states(*jobs[:3]) == ["RUNNING", None, None]
    cluster.until(lambda: "has lapsed" in cluster.mail_to("member1"))


def test_an_approver_lands_on_the_requests_and_the_pages_fit(cluster, hub, wish, visit):
    cluster.ask_worker("ask", "member1", **wish)
    approver, member = visit("approver1"), visit("member2")
    assert approver.page.url.endswith("/grants")
    look(approver, "pages/approver1-grants")
    member.open("/services/gpudesk/team")
    look(member, "pages/member2-team")
