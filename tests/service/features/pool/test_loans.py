"""Who may borrow and decide, and a loan's course in time."""

import html
import re

import pytest

SERVICES = ["worker"]
AT_REST = {"gpu1": None, "gpu2": None, "gpu3": "c2"}
LONG = {"gpus": 1, "hours": 30, "reason": "MRI scans"}


def test_who_may_borrow_decide_and_return(cluster):
    cluster.check_access("borrow", ["faculty1"], ["faculty2", "student1"], server="server1", **LONG)
    cluster.check_access("approve-loan", ["admin1"], ["faculty1", "faculty2", "student1"], loan=1)
    cluster.check_access("borrow", ["faculty2"], ["student1", "instructor1"], **LONG)
    cluster.check_access(
        "deny-loan", ["admin1"], ["faculty1", "faculty2", "student1"], loan=2, comment="Not in May"
    )
    assert "admin1: Not in May" in str(cluster.ask_worker("show-pool", "admin1").result)
    for user in ("faculty2", "student1"):
        assert "no open loan" in cluster.ask_worker("return-loan", user, loan=1).message
    cluster.check_access("return-loan", ["faculty1"], [], loan=1)
    cluster.check_access("borrow", ["admin1"], [], server="server2", **LONG)
    cluster.check_access("return-loan", ["admin1"], [], loan=3)


def test_a_users_own_command_borrows_in_their_name_alone(cluster):
    assert "You own no server" in cluster.ask_worker("borrow", peer="student1", **LONG).message
    assert cluster.ask_worker("borrow", "faculty1", "student1", **LONG).status == 403
    assert cluster.ask_worker("borrow", peer="faculty1", **LONG).status == 200
    assert cluster.ask_worker("approve-loan", peer="admin1", loan=1).status == 403
    seen = {
        peer: cluster.ask_worker("show-pool", peer=peer).result["loans"] for peer in ("faculty1", "faculty2")
    }
    assert ["MRI" in str(loans) for loans in seen.values()] == [True, False]
    assert cluster.ask_worker("return-loan", peer="faculty1").status == 200


def test_a_node_is_drained_and_empty_before_its_gpu_is_lent(cluster, fabric):
    running = cluster.fill("a6000", gpus=1)
    assert cluster.ask_worker("borrow", server="server1", gpus=3, hours=4).status == 200
    cluster.until(lambda: cluster.slurm.controller.nodes["c2"].flags == {"drain"})
    waiting = cluster.sbatch("faculty2", "--partition=a6000", "--gres=gpu:3")
    cluster.clock.advance(minutes=50)
    assert cluster.states(running) == ["RUNNING"] and fabric.places() == AT_REST

    cluster.clock.advance(minutes=10)
    cluster.until(lambda: fabric.places() == dict.fromkeys(AT_REST, "server1"))
    assert "the GPU pool lends a GPU of it" in cluster.ask_worker("resume", "admin1", node="c2").message
    assert cluster.ask_worker("return-loan", "faculty1").status == 200
    cluster.until(lambda: cluster.states(waiting) == ["RUNNING"])
    assert fabric.places() == AT_REST


def test_a_loan_outlives_an_outage_and_a_crash(cluster, hub, fabric):
    with fabric.down():
        assert cluster.ask_worker("borrow", "faculty1", gpus=2, hours=2).status == 200
        cluster.until(lambda: "The pool is held up" in hub.page("faculty1", "pool").text)
        cluster.stop("worker")
    cluster.start("worker")
    cluster.until(lambda: list(fabric.places().values()).count("server1") == 2)


def test_a_loan_is_warned_and_detached_on_time_and_counts_as_usage(cluster, hub, fabric):
    assert cluster.ask_worker("borrow", "faculty1", gpus=2, hours=2).status == 200
    ((ends_at,),) = cluster.until(lambda: cluster.sql("SELECT ends_at FROM pool_loans WHERE state = 'lent'"))
    cluster.clock.advance_to(ends_at - cluster.site.pool.warning_minutes * 60 + 1)
    cluster.until(lambda: "loan 1 (2 GPUs for faculty1 on server1) ends and" in cluster.mail_to("faculty1"))
    cluster.clock.advance_to(ends_at - 60)
    assert fabric.places() != AT_REST
    cluster.clock.advance(60)
    cluster.until(lambda: fabric.places() == AT_REST)
    newest_first = html.unescape(hub.page("faculty1", "messages").text)
    assert re.search(r"(?s)The time of loan 1 .*loan 1 .* Save your work.*as loan 1 ", newest_first)

    def counted(user):
        sources = hub.page(user, "usage?format=json").json()["by"]["source"]
        return [row["gpu_hours"] for row in sources if row["name"] == "pool"]

    cluster.clock.advance(minutes=5)
    cluster.clock.advance(1)
    assert counted("admin1") == counted("faculty1") == [pytest.approx(4, abs=0.1)]
    assert counted("faculty2") == []
