"""What a start request may ask for, and what Slurm itself enforces."""

import pytest
from playwright.sync_api import expect

from support.waiting import until


@pytest.mark.parametrize(
    ("options", "status", "reason"),
    [
        ({"profile": "a6000"}, 403, '"a6000" is not open to your groups'),
        ({"profile": "rtx2080ti", "gpus": 2}, 403, "cannot have 2 GPUs"),
        ({"profile": "rtx2080ti", "hours": 9}, 403, "0.25 to 8 hours"),
        ({"profile": "cpu", "gpus": 1}, 403, "Set gpus to 0"),
        ({"profile": "rtx2080ti", "partition": "a6000"}, 400, 'no option "partition"'),
        ({"profile": "rtx2080ti", "prologue": "id"}, 400, 'no option "prologue"'),
        ({"profile": "h100 %s"}, 400, 'no profile "h100 %s"'),
        ({"profile": "rtx2080ti", "hours": "1\n#SBATCH --qos=x"}, 400, "Give a number"),
    ],
)
def test_a_request_beyond_the_rules_is_refused_with_the_reason_and_no_job(
    trial, hub, options, status, reason
):
    reply = hub.ask("student1", token=hub.token("student1"), **options)
    assert reply.status_code == status
    assert reason in reply.json()["message"]
    assert (trial.jobs(), hub.server("student1")) == ([], None)


def test_the_form_and_a_link_are_checked_like_the_api(trial, hub):
    session, _ = hub.log_in("student1")
    by_form = hub.submit_form("/hub/spawn", {"profile": "a6000"}, session)[1]
    by_link = session.get(f"{trial.url}/hub/spawn?opt-profile=<b>bold")
    assert (by_form.status_code, by_link.status_code) == (403, 400)
    assert "is not open to your groups" in by_form.text
    assert "&lt;b&gt;bold" in by_link.text
    assert trial.jobs() == []


def test_saved_options_are_checked_against_todays_groups(trial, hub):
    name = trial.new_person("faculty", "students")
    hub.start(name, profile="a6000")
    hub.stop(name)
    assert hub.api("POST", f"users/{name}/server").ok
    assert trial.job_of(name)["node"] == "c2"
    hub.stop(name)
    trial.ipa("group_remove_member", "faculty", user=[name])
    reply = hub.api("POST", f"users/{name}/server")
    assert reply.status_code == 403
    assert "a6000" in reply.json()["message"]
    trial.ipa("user_disable", name)
    assert hub.ask(name, profile="cpu").status_code == 403
    assert trial.jobs() == []


def test_the_last_fifty_gpu_minutes_can_be_used(trial, hub, visit, no_worker):
    name = trial.new_person("students")
    trial.run("sacctmgr", "-i", "modify", "user", name, "set", "GrpTRESMins=billing=50000")
    trial.restart("hub")
    assert "at most 0.75 hours" in hub.refusal(name, profile="rtx2080ti", hours=1)
    student = visit(name)
    expect(student.card("rtx2080ti").get_by_label("Hours")).to_have_value("0.75")
    student.card("rtx2080ti").get_by_role("button", name="Start").click()
    hub.until_ready(name)
    assert trial.run("squeue", "--noheader", "--format=%l", f"--user={name}") == "45:00"


@pytest.mark.parametrize(
    "options",
    [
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
    ],
    ids=" ".join,
)
def test_plain_sbatch_refuses_a_student_what_the_hub_does(trial, options):
    done = trial.attempt("sbatch", *options, "--wrap=true", user="student1")
    assert "submission failed" in done.stderr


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
