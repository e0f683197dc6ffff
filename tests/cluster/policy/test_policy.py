"""Slurm's accounting follows the site file and FreeIPA's groups."""

import re

import pytest

from gpudesk.adapters.storage.requests import GB
from support.courses import DONE, new_name
from support.trial import OWN_LIMIT, SHARED_LIMIT
from support.waiting import until

IN_STEP = "Slurm has everything that the site file asks for."


def test_policy_apply_mends_drift_and_then_changes_nothing(trial, no_worker):
    trial.run("gpudesk", "policy", "apply")
    trial.run("sacctmgr", "-i", "modify", "qos", "gpudesk-students", "set", "MaxTRESPU=gres/gpu=3,node=1")
    trial.run("sacctmgr", "-i", "modify", "user", "faculty1", "set", "GrpTRESMins=gres/gpu=5")
    planned = trial.run("gpudesk", "policy", "plan")
    assert re.search("modify qos gpudesk-students.*gres/gpu=1", planned)
    assert trial.run("gpudesk", "policy", "apply").startswith(planned.partition("\n\n")[2])
    assert trial.run("gpudesk", "policy", "apply") == IN_STEP


@pytest.mark.long
def test_the_worker_lets_a_new_member_in_and_shuts_a_leaver_out(trial, hub):
    def can_submit(name, partition):
        return (
            trial.attempt(
                "sbatch", "--test-only", "-p", partition, "--gres=gpu:1", "--wrap=true", user=name
            ).returncode
            == 0
        )

    leaver, demoted = trial.new_people(["students"], ["faculty"])
    newcomer = trial.new_person("ipausers", in_slurm=False)
    # SSSD now has the old groups cached.
    assert "students" not in trial.run("id", newcomer)
    running = trial.sbatch(leaver, "--gres=gpu:1")
    until(lambda: trial.job_of(leaver)["state"] == "RUNNING")
    trial.sbatch(leaver, "--gres=gpu:1")
    trial.ipa_calls(
        [
            ("group_add_member", ["students"], {"user": [newcomer, demoted]}),
            ("group_remove_member", ["students"], {"user": [leaver]}),
            ("group_remove_member", ["faculty"], {"user": [demoted]}),
        ]
    )
    until(lambda: trial.run("gpudesk", "policy", "plan").endswith(IN_STEP), every=2)
    assert hub.start(newcomer)
    assert [
        can_submit(leaver, "rtx2080ti"),
        can_submit(demoted, "a6000"),
        can_submit(demoted, "rtx2080ti"),
    ] == [False, False, True]
    assert [job["id"] for job in trial.jobs(leaver)] == [running]

    trial.ipa("group_add_member", "students", user=[leaver])
    trial.run("gpudesk", "policy", "apply")
    assert trial.sbatch(leaver)


def test_explain_names_the_rule_behind_each_yes_and_no(trial):
    said = trial.run("gpudesk", "policy", "explain", "Student1")
    assert "rtx2080ti: yes, by [groups.students]" in said
    assert re.search(r"40 GPU hours a week.*\(groups.students.gpu_hours\)", said)
    assert "a6000: no. It is granted by [groups.faculty], [groups.instructors]." in said
    assert (
        "FreeIPA has no user nobody-at-all"
        in trial.attempt("gpudesk", "policy", "explain", "nobody-at-all").stderr
    )


def test_a_students_waiting_jobs_are_limited(trial, hub):
    jobs = [trial.sbatch("student2", "--gres=gpu:1") for _ in range(5)]
    assert trial.states(*jobs) == ["RUNNING", *[OWN_LIMIT] * 4]
    assert "MaxSubmitJobPerUser" in trial.refusal("student2", "--gres=gpu:1")
    assert "as many jobs in Slurm as you may" in hub.refusal("student2", profile="rtx2080ti")
    assert hub.start("student2", profile="cpu")


@pytest.mark.long
def test_used_up_gpu_hours_refuse_the_next_job_and_spare_the_running_one_and_the_cpu(trial, hub, no_worker):
    name = trial.new_person("students")
    running = trial.sbatch(name, "--gres=gpu:1")
    assert trial.states(running) == ["RUNNING"]
    # Nobody can wait for 40 hours, so the limit comes down until 14 minutes are left.
    trial.run("sacctmgr", "-i", "modify", "user", name, "set", "GrpTRESMins=billing=14000")
    step = next(
        line for line in trial.run("gpudesk", "policy", "plan").splitlines() if f"name={name}" in line
    )
    trial.run("sacctmgr", "-i", *(word for word in step.split()[1:] if "GrpTRESMins" not in word))
    trial.restart("hub")
    assert "GPU hours for this week are used up" in hub.refusal(name, profile="rtx2080ti")
    assert "MinutesPerJob" in trial.refusal(name, "--gres=gpu:1", "--time=5")
    jobs = [running, hub.start(name, profile="cpu"), trial.sbatch(name, "--mem=1G")]
    assert trial.states(*jobs) == ["RUNNING"] * 3


@pytest.mark.long
def test_a_storage_quota_follows_the_group_and_stops_a_job(trial):
    assert trial.site.storage.quotas, "This host has no btrfs for the trial's home folders."
    name = trial.new_person("students", in_slurm=False)
    # It would see the newcomer within 20 s.
    trial.restart("worker")
    # Not by trying to write: two tries before the limit is set would fill the whole volume.
    limit = ["btrfs", "qgroup", "show", "-rf", "--raw", f"/home/{name}"]
    until(lambda: str(50 * GB) in trial.attempt(*limit).stdout, seconds=120, every=1)
    in_job = trial.attempt("srun", "--mem=100", "fallocate", "-l", "51G", "big", user=name)
    assert "quota exceeded" in in_job.stderr
    trial.run("sh", "-c", "rm big; echo small >file", user=name)


@pytest.mark.long
def test_a_projects_jobs_hours_and_folder_are_limited_together(trial, hub):
    name, limits = new_name("p"), {"max_gpu_jobs": 1, "gpu_hours": 2, "storage_gb": 1}
    account, folder = f"--account=gpudesk.project.{name}", f"/data/projects/{name}"
    trial.run("id", "faculty1", "student6")
    with trial.site_setting("worker", projects={"created_by": ["faculty"], **limits}):
        created = until(
            lambda: (
                (
                    answer := hub.act(
                        "faculty1", "projects", "create-project", name=name, title="P", members="student6"
                    )
                )[0]
                != 503
                and answer
            )
        )
        assert created == DONE
        trial.restart("hub")
        assert "more than you have left" in hub.refusal("faculty1", profile="a6000", project=name, hours=3)
        assert "Minutes" in trial.refusal("faculty1", account, "--gres=gpu:3")
        assert "not open to you" in trial.refusal("student6", account, "--partition=a6000", "--gres=gpu:1")
        jobs = [trial.sbatch("student6", account, "--gres=gpu:1", "--time=5")]
        jobs += [
            trial.sbatch("faculty1", account, "--gres=gpu:1", "--time=5"),
            hub.submit("faculty1", project=name, hours=1),
        ]
        assert trial.states(*jobs) == ["RUNNING", SHARED_LIMIT, SHARED_LIMIT]
        # SSSD still has both with their old groups.
        trial.run("sh", "-c", f"echo one >{folder}/notes", user="faculty1")
        trial.run("sh", "-c", f"echo two >>{folder}/notes", user="student6")
        if trial.site.storage.quotas:
            assert "quota" in trial.attempt("fallocate", "-l", "2G", f"{folder}/big", user="student6").stderr
        hub.stop("faculty1")
        assert hub.act("faculty1", "projects", "close-project", name=name) == DONE
        until(lambda: trial.states(*jobs) == ["RUNNING", None, None])
