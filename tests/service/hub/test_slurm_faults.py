"""Slurm gives no answer, or one that comes too late."""

from gpudesk.adapters.slurm.job_request import GAVE_UP
from gpudesk_spawner.backends.slurm.orphans import ORPHAN_GRACE_SECONDS


def test_an_sbatch_that_gave_no_answer_and_made_no_job_is_sent_again(cluster, hub):
    with cluster.slurm.down("^sbatch") as fault:
        hub.ask_without_waiting("student1")
        fault.until_met()
    hub.until_ready("student1")
    assert list(cluster.slurm.controller.jobs) == [hub.job_id("student1")]


def test_an_sbatch_that_always_fails_in_a_new_way_is_given_up(cluster, hub):
    with cluster.slurm.refusing("^sbatch", "sbatch: the moon is full") as fault:
        hub.ask_without_waiting("student1", profile="cpu")
        fault.until_met()
        hub.until_gone("student1")
    assert "sbatch keeps failing (sbatch: the moon is full)" in hub.home("student1")


def test_a_stop_while_slurm_is_down_cancels_the_job_later(cluster, hub):
    hub.start("student1")
    with cluster.slurm.controller_down():
        hub.stop("student1")
        assert len(cluster.jobs()) == 1
    cluster.until(lambda: cluster.jobs() == [])


def test_a_job_that_slurm_has_forgotten_is_explained_from_accounting(cluster, hub):
    job_id = hub.start("student1")
    with cluster.slurm.down("^squeue"):
        cluster.run("scancel", job_id)
        cluster.clock.advance(minutes=6)
    hub.until_gone("student1")
    assert "cancelled from outside" in hub.home("student1")


def test_a_notebook_starts_while_sinfo_fails(cluster, hub):
    with cluster.slurm.refusing("^sinfo", "slurm_load_node: Access/permission denied"):
        cluster.restart("hub")
        assert "free GPUs unknown" in hub.log_in("student1")[0].get(f"{cluster.url}/hub/spawn").text
        hub.start("student1")


def test_a_job_that_gave_up_on_its_start_says_so(cluster, hub):
    blocker = cluster.fill()
    job_id = hub.submit("student1")
    with cluster.slurm.down("^squeue"):
        cluster.run("scancel", blocker)
        cluster.slurm.end(job_id, "FAILED", signal=GAVE_UP.value)
    hub.until_gone("student1")
    assert "had not reached the hub after 10 minutes" in hub.home("student1")


def test_a_job_that_no_server_owns_is_cancelled_after_half_a_minute(cluster, hub):
    hub.start("student1")
    orphan = cluster.sbatch("faculty1", "--comment=gpudesk:salzburg:notebook:0123")
    for _ in range(ORPHAN_GRACE_SECONDS // 3 // 2):
        cluster.clock.advance(2)
    assert cluster.states(orphan) == ["RUNNING"]
    cluster.until(lambda: cluster.states(orphan) == [None], every=4)
    assert hub.is_ready("student1")
