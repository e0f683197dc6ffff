"""The site foreign is as awkward as the tests that run on it assume."""

SITE = "foreign"
BARE = True
EVERY_SLURM = True


def test_slurm_is_found_only_through_the_sites_profile(trial):
    assert trial.attempt("env", "-i", "sh", "-c", "command -v sinfo").returncode
    assert trial.attempt("env", "-i", "test", "-e", "/etc/slurm").returncode
    assert trial.run("env", "-i", "bash", "-lc", "sinfo --noheader --format=%R").split() == ["batch", "gpu"]


def test_a_user_sees_neither_nodes_nor_the_jobs_of_others(trial):
    assert "gpu01" not in trial.attempt("sinfo", "--Node", user="physicist1").stdout
    assert (
        trial.run("squeue", "--noheader", "--format=%u %a %T", user="chemist1")
        == "chemist1 chemistry RUNNING"
    )


def test_it_has_odd_nodes_a_second_cluster_and_a_job_filter(trial):
    nodes = trial.run("sinfo", "--noheader", "--Node", "--format=%N %m %G").splitlines()
    assert sorted(nodes) == ["gpu01 128000 gpu:4", "gpu02 384000 gpu:a100:2,gpu:v100:2", "old01 1 (null)"]
    assert trial.run("sacctmgr", "-nP", "show", "cluster", "format=cluster").split() == [
        "campus",
        "institute",
    ]
    assert "Campus rule" in trial.refusal("chemist2", "--exclusive")


def test_it_has_lmod_and_sudo_rs_and_makes_no_homes(trial):
    assert (
        trial.run("bash", "-lc", "module load cuda; echo $CUDA_HOME", user="chemist1")
        == "/opt/apps/cuda/12.4"
    )
    assert "sudo-rs" in trial.run("sh", "-c", "sudo --version 2>&1")
    assert trial.attempt("test", "-e", "/home/chemist2").returncode
