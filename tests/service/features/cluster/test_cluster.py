"""The cluster page, what admins do from it, and what the worker watches on the nodes."""

import html
import re

import pytest

from support.courses import DONE
from support.in_process.cluster import Cluster

SERVICES = ["worker"]


def test_only_an_admin_drains_resumes_and_stops(cluster):
    job, others = cluster.fill("a6000", 2), ["faculty1", "faculty2", "instructor1", "student1"]
    cluster.check_access("drain", ["admin1"], others, node="c2", reason="mine")
    cluster.check_access("resume", ["admin1"], others, node="c2")
    cluster.check_access("stop-job", ["admin1"], others, job=job)
    assert "no node ALL" in cluster.ask_worker("drain", "admin1", node="ALL", reason="all").message


def test_an_admins_acts_reach_slurm_the_audit_trail_and_the_jobs_owner(cluster, hub):
    batch, waiting = cluster.fill("a6000", 2), cluster.sbatch("faculty1", "--partition=a6000", "--gres=gpu:3")
    assert hub.act("admin1", "cluster", "drain", node="c2", reason="fan") == DONE
    for action, fields in [("resume", {"node": "c2"}), ("stop-job", {"job": batch})]:
        assert hub.act("faculty1", "cluster", action, **fields)[0] == 403
    assert hub.act("admin1", "cluster", "stop-job", job=batch) == DONE
    assert cluster.states(waiting) != ["RUNNING"]
    assert hub.act("admin1", "cluster", "resume", node="c2") == DONE
    assert cluster.states(batch, waiting) == [None, "RUNNING"]
    trail = hub.page("admin1", "audit").text
    for entry in ("admin1 drained c2", "admin1 resumed c2", f"admin1 stopped job {batch} of faculty2"):
        assert entry in trail
    assert f"stopped job {batch}" in hub.page("faculty2", "messages").text


def test_others_see_that_gpus_are_held_but_not_by_whom(cluster, hub):
    cluster.fill("a6000", 2), cluster.sbatch("student1", "--gres=gpu:1")
    page = hub.page("student2", "cluster").text
    assert "Someone else" in page and not re.search("student1|faculty2|stop-job", page)


def test_admins_hear_once_of_a_node_that_goes_down(cluster, hub):
    reason = html.escape("<b>power supply")
    cluster.run("scontrol", "update", "NodeName=c2", "State=DOWN", "Reason=<b>power supply")
    cluster.clock.advance(30)
    cluster.restart("worker")
    assert hub.page("admin1", "messages").text.count(reason) == 1
    assert reason in hub.page("student1", "cluster").text
    assert reason not in hub.page("student1", "messages").text


@pytest.mark.parametrize(
    ("option", "state", "fate"),
    [("--requeue", "Dependency", "back in the queue"), ("--no-requeue", None, "was ended")],
)
def test_the_job_that_takes_a_nodes_last_gpu_gives_way(option, state, fate):
    with Cluster("stars", ["worker"]) as cluster:
        first = cluster.sbatch("member1", "--gres=gpu:1", "--nodelist=small1")
        last = cluster.sbatch("member1", "--gres=gpu:2", "--nodelist=small1", option)
        cluster.clock.advance(5)
        assert cluster.states(first, last) == ["RUNNING", state]
        assert cluster.until(
            lambda: re.search(f"held all GPUs of small1.*{fate}", cluster.mail_to("member1"), re.S)
        )
