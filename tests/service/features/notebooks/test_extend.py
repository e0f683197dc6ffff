"""More time for a running notebook."""

from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.fixture
def extend(hub):
    def extend(user, job_id, **body):
        reply = hub.request("POST", f"/services/gpudesk/api/jobs/{job_id}/extend", hub.token(user), json=body)
        return reply.status_code, reply.json()["message"]

    return extend


def test_only_the_owner_extends_by_a_number_of_hours_up_to_their_limit(cluster, hub, extend):
    job_id = hub.start("student1", hours=1)
    assert extend("student2", job_id)[0] == 403
    assert extend("student1", job_id, hours="many")[0] == 400
    with cluster.without("worker"):
        assert "worker is not running" in extend("student1", job_id, hours=2)[1]
    assert extend("student1", job_id, hours=100) == (
        200,
        "Your notebook runs 7 h longer. A notebook of yours may run for 8 hours at most.",
    )
    assert cluster.slurm.job(job_id).minutes == 8 * 60


def test_a_double_click_counts_once(cluster, hub, extend):
    job_id, _ = hub.start("student1", hours=0.25), hub.token("student1")
    with ThreadPoolExecutor() as threads:
        clicks = list(threads.map(lambda _: extend("student1", job_id, hours=0.25), range(2)))
    for status, message in [*clicks, extend("student1", job_id, hours=0.25)]:
        assert (status, message.partition(".")[0]) == (200, "Your notebook runs 15 min longer")
    assert cluster.slurm.job(job_id).minutes == 30


def test_an_extension_delays_no_waiting_job(cluster, hub, extend):
    busy = cluster.slurm.job(cluster.fill("a6000", gpus=2))
    job = cluster.slurm.job(hub.start("faculty1", profile="a6000", hours=0.5))
    waiting = cluster.sbatch("faculty2", "--partition=a6000", "--gres=gpu:3")
    assert cluster.states(waiting) == ["Resources"]
    why = "More time would delay a job that is waiting in the queue."
    reply = extend("faculty1", job.id, hours=2)
    assert reply == (200, f"Your notebook runs {job.minutes - 30} min longer. {why}")
    assert 0 <= (busy.start + 60 * busy.minutes) - (job.start + 60 * job.minutes) < 60
    status, message = extend("faculty1", job.id, hours=1)
    assert (status, why in message) == (403, True)

    cluster.run("scancel", waiting)
    cluster.clock.advance(10)
    assert extend("faculty1", job.id, hours=1) == (200, "Your notebook runs 1 h longer.")


def test_a_job_with_a_notebooks_comment_is_no_notebook(cluster, hub, extend):
    busy, notebook = cluster.fill("a6000", gpus=2), hub.start("faculty1", profile="a6000")
    cluster.slurm.job(busy).comment = cluster.slurm.job(notebook).comment
    cluster.clock.advance(10)
    status, message = extend("faculty2", busy, hours=1)
    assert (status, "not a notebook of yours" in message) == (403, True)
    for user, is_notebook in [("faculty2", False), ("faculty1", True)]:
        assert [job["notebook"] for job in hub.me(hub.token(user)).json()["jobs"]] == [is_notebook]
