"""What Slurm itself enforces, whoever asks."""

from support.waiting import until


def test_a_students_second_gpu_job_waits_and_facultys_does_not(trial, hub):
    for user in ("student1", "student1", "faculty1", "faculty1"):
        trial.sbatch(user, "--gres=gpu:1")
    until(lambda: [job["state"] for job in trial.jobs()] == ["RUNNING", "PENDING", "RUNNING", "RUNNING"])
    token = hub.token("student1")
    status = until(lambda: (me := hub.me(token).json()) and "already use all" in str(me["jobs"]) and me)
    assert sorted((job["state"], job["position"]) for job in status["jobs"]) == [
        ("PENDING", None),
        ("RUNNING", None),
    ]
    assert status["quota"]["gpus"] == status["quota"]["gpu_jobs"] == {"used": 1, "limit": 1}
    assert (status["quota"]["gpu_hours"]["limit"], status["quota"]["max_hours"]) == (40, 8)


def test_plain_sbatch_refuses_a_student_what_the_hub_does(trial):
    for options in [
        ["--partition=a6000", "--gres=gpu:1"],
        ["--gres=gpu:2"],
        ["--cpus-per-task=40"],
        ["--gres=gpu:1", "--mem=25G"],
        ["--gres=gpu:1", "--cpus-per-task=5"],
        ["--gres=shard:1"],
        ["--cpus-per-task=5"],
        ["--exclusive=user"],
        ["--gres=gpu:1", "--time=9:00:00"],
        ["--qos=gpudesk-rtx2080ti-cpu", "--gres=gpu:1"],
        ["--qos=gpudesk-faculty"],
    ]:
        assert "submission failed" in trial.refusal("student1", *options), options
