"""Sweeps, runs that follow others or go on after their time limit, and the page for runs."""

import json

import pytest
from playwright.sync_api import expect

from support.browser import look
from support.runs import log_of, submitted
from support.waiting import until

TASK = "sh -c 'echo task $SLURM_ARRAY_TASK_ID of $SLURM_ARRAY_TASK_COUNT; {}'"
LOADED = """
import simulated_gpu, time
print("\\033[1m0%\\r100%\\033[0m <b>bold</b>")
simulated_gpu.use(gb=3, load=40)
time.sleep(6)
print("second")
"""
RESUMING = """
import os, pathlib, signal, sys, time
start = os.environ.get("SLURM_RESTART_COUNT", "0")
if start == "0":
    signal.signal(signal.SIGUSR1, lambda *_: sys.exit(0))
print("start", start)
time.sleep(0 if start == sys.argv[1] else 3600)
"""


def state_of(shell, user, job_id):
    return next(
        one for one in json.loads(shell(user, "gpudesk jobs --json").stdout) if one["job_id"] == job_id
    )


def test_a_students_sweep_waits_its_turn_lets_a_notebook_in_and_is_followed(trial, hub, shell):
    task = TASK.format("until [ -e go ]; do sleep 0.2; done")
    sweep = submitted(shell("student1", f"gpudesk run --gpus 1 --array 1-6 --mail -- {task}"))
    follower = submitted(shell("student1", f"gpudesk run --after {sweep} echo summed"))
    assert f"waiting until run {sweep} has finished" in shell("student1", "gpudesk jobs").stdout
    hub.submit("student1")
    shell("student1", "touch go")
    hub.until_ready("student1")
    assert state_of(shell, "student1", sweep)["state"].startswith("1 of 6 tasks finished; waiting")
    hub.stop("student1")
    done = shell("student1", f"gpudesk logs -f {sweep}")
    assert [line for line in done.stdout.splitlines() if "gpudesk" not in line] == [
        f"task {n} of 6" for n in range(1, 7)
    ]
    until(lambda: "summed" in log_of(trial, "student1", follower))
    until(lambda: f"Sweep {sweep} of student1 has ended" in trial.mail_to("student1"))


def test_the_page_shows_a_runs_log_live_and_then_its_report(trial, visit, shell):
    person = visit("faculty1")
    job_id = submitted(
        shell(
            "faculty1",
            "cat >loaded.py; KEY=kept gpudesk run --gpus 1 sh -c 'echo $KEY; python loaded.py'",
            LOADED,
        )
    )
    page = person.page
    person.go_to("Runs")
    page.get_by_role("link", name=f"Run {job_id}").click()
    expect(page.locator("#output")).to_have_text("kept\n100% <b>bold</b>\nsecond")
    expect(page.locator("#state")).to_have_text("Finished")
    expect(page.locator("[data-report]")).to_contain_text("peak 3.0 of 11 GB")
    look(person, "run")
    report = state_of(shell, "faculty1", job_id)["report"]
    assert 20 < report["mean_load"] <= 40 and (report["cpus"], report["ending"]) == (4, "finished")
    page.get_by_role("button", name="Run again").dblclick()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Run {int(job_id) + 1}")
    expect(page.locator("#output")).to_contain_text("kept")
    until(lambda: not trial.jobs())
    page.get_by_role("link", name="All runs").click()
    look(person, "runs")


@pytest.mark.long
def test_a_notebook_runs_in_the_background_and_leaves_a_report_of_its_own(trial, hub, visit, shell):
    own = hub.start("faculty1", profile="a6000", cpus=6)
    person = visit("faculty1")
    person.open_notebook(hub, "faculty1", "-a b.ipynb")
    expect(
        person.run_cell("import os; print('CPUs', os.environ['SLURM_CPUS_ON_NODE'], 6 * 7)")
    ).to_contain_text("42")
    for hours, answer in [
        ("99", "Choose from 0.25 to 48 hours"),
        ("1", "6 CPUs and 24 GB of RAM for up to 1 h"),
    ]:
        person.page.get_by_role("button", name="Run in the background").click()
        person.page.get_by_label("Hours at most").fill(hours)
        person.screenshot("background-run")
        person.page.get_by_role("button", name="Start", exact=True).click()
        expect(person.page.locator(".jp-Dialog")).to_contain_text(answer)
        link = person.page.locator(".jp-Dialog a").evaluate_all("links => links.map(link => link.pathname)")
        person.page.locator(".jp-Dialog").get_by_role("button", name="Ok").click()
    trial.put("faculty1", "-a b.ipynb", "edited since")
    hub.stop("faculty1")
    person.open(link[0])
    expect(person.page.locator("#output")).to_contain_text("CPUs 6 42")
    report = state_of(shell, "faculty1", own)["report"]
    assert (report["ending"], report["cpus"], report["gpus_used"]) == ("The notebook was stopped.", 6, 0)
    trial.run("sh", "-c", "rm /home/faculty1/-a*.ipynb")


@pytest.mark.long
def test_fifty_tasks_fit_a_students_limits_and_only_the_failed_run_again(trial, visit, shell):
    task = TASK.format("[ $SLURM_ARRAY_TASK_ID != 7 ] || [ -e mended ]")
    sweep = submitted(shell("student2", f"gpudesk run --gpus 1 --array 1-50 -- {task}"))
    follower = submitted(shell("student2", f"gpudesk run --after {sweep} true"))
    until(lambda: not trial.jobs(), seconds=280)
    assert state_of(shell, "student2", sweep)["state"] == "49 of 50 tasks finished, 1 failed"
    assert state_of(shell, "student2", follower)["state"] == "cancelled"
    assert "did not finish" in shell("student2", f"touch mended; gpudesk run --after {sweep} true").stderr
    person = visit("student2")
    person.open(f"/hub/runs/{sweep}")
    look(person, "sweep")
    assert person.page.request.get(f"{trial.url}/hub/runs/{sweep}/download").text().count(" of 50\n") == 50
    person.page.get_by_role("button", name="Run the rest again").click()
    expect(person.page.locator("#state")).to_have_text("50 of 50 tasks finished")
    person.page.get_by_role("link", name="Task 7").click()
    expect(person.page.locator("#output")).to_contain_text("task 7 of 50")


@pytest.mark.long
def test_a_sweep_goes_on_with_a_full_queue_and_ends_at_cancel_or_scancel(trial, shell):
    task = TASK.format("until [ -e go-$SLURM_ARRAY_TASK_ID ]; do sleep 0.2; done")
    sweep = submitted(shell("student1", f"gpudesk run --gpus 1 --array 1-9 -- {task}"))
    held = [trial.sbatch("student1", "--hold", "--gres=gpu:1") for _ in range(4)]
    shell("student1", "touch go-1")
    until(lambda: "task 2 of" in shell("student1", f"gpudesk logs --task 2 {sweep}").stdout, every=1)
    trial.run("scancel", sweep, *held)
    until(lambda: not trial.jobs())
    assert state_of(shell, "student1", sweep)["state"] == "1 of 9 tasks finished; stopped"
    sweep = submitted(shell("faculty1", f"gpudesk run --gpus 1 --array 1-9 -- {task}"))
    assert len(trial.jobs()) == 4
    assert shell("faculty1", f"gpudesk cancel {sweep}").returncode == 0
    until(lambda: not trial.jobs())
    assert state_of(shell, "faculty1", sweep)["state"] == "0 of 9 tasks finished; cancelled"


@pytest.mark.long
@pytest.mark.timeout(420)
def test_a_run_continues_after_its_time_limit_a_bounded_number_of_times(trial, shell):
    """The first start takes the warning and leaves, and the second has to be ended."""
    run = "gpudesk run --continue-times 2 resuming.py"
    finishing = submitted(shell("faculty1", f"cat >resuming.py; {run} 2", RESUMING))
    endless = submitted(shell("faculty1", f"{run} never"))
    after = [submitted(shell("faculty1", f"gpudesk run --after {one} true")) for one in (finishing, endless)]
    for job_id in (finishing, endless):
        until(lambda job_id=job_id: "start 0" in log_of(trial, "faculty1", job_id))
        # At a requeue, Slurm forgets a limit that an administrator has set.
        trial.run("scontrol", "update", f"JobId={job_id}", "TimeLimit=1", user="faculty1")
    until(lambda: not trial.jobs(), seconds=300)
    states = [state_of(shell, "faculty1", job_id) for job_id in (finishing, endless, *after)]
    assert [one["state"] for one in states] == ["finished", "out of time", "finished", "cancelled"]
    assert [len(one["earlier_reports"]) for one in states[:2]] == [2, 2]


@pytest.mark.long
def test_what_follows_a_sweep_that_never_starts_is_cancelled(trial, shell):
    first = submitted(shell("faculty1", "gpudesk run sh -c 'until [ -e go ]; do sleep 0.2; done; false'"))
    sweep = submitted(shell("faculty1", f"gpudesk run --after {first} --array 1-3 true"))
    last = submitted(shell("faculty1", f"gpudesk run --after {sweep} true; touch go"))
    until(lambda: not trial.jobs(), seconds=150)
    assert state_of(shell, "faculty1", last)["state"] == "cancelled"


@pytest.mark.long
def test_a_run_continues_where_preemption_cancels(trial, shell):
    with trial.preemption(), trial.slurm_setting("PreemptMode=CANCEL"):
        run = "gpudesk run --continue --profile a6000 --gpus 3 resuming.py 1"
        job_id = submitted(shell("faculty1", f"cat >resuming.py; {run}", RESUMING))
        until(lambda: "start 0" in log_of(trial, "faculty1", job_id))
        trial.sbatch("faculty2", "--qos=test-urgent", "--partition=a6000", "--gres=gpu:1", script="true")
        until(lambda: "start 1" in log_of(trial, "faculty1", job_id), seconds=120)
