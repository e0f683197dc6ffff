"""JupyterLab opens without a GPU, and has one only while cells need it."""

import re

import pytest
from playwright.sync_api import expect

from support.on_demand import PROFILE, QUICK, WHERE, gpu_jobs, notebooks_kernel, opened, park, start
from support.waiting import holds, until

JOB = "import os; print(os.environ['SLURM_JOB_ID'])"


@pytest.fixture(scope="module", autouse=True)
def short_timers(trial):
    with trial.site_setting(on_demand=QUICK):
        yield


def test_a_cell_waits_for_the_gpu_and_has_its_variables_back_after_it_was_given_back(trial, hub, visit):
    blocker = trial.fill()
    person = opened(hub, visit, "student1")
    page, summary = person.page, person.page.locator(".gpudesk-summary")
    expect(summary).to_contain_text("No GPU held")
    page.locator(".jp-Cell .cm-content").first.fill("import os; os.getcwd")
    # JupyterLab waits a second for an answer, and the first takes longer.
    until(
        lambda: (
            page.keyboard.press("Tab") or page.wait_for_timeout(1500) or page.get_by_text("getcwdb").count()
        )
    )
    page.keyboard.press("Escape")
    assert gpu_jobs(trial, "student1") == []

    given_up = person.run_cell("print('never')")
    expect(given_up).to_contain_text("Waiting at place 1 in the queue")
    expect(summary).to_contain_text("GPU queue: place 1")
    person.screenshot("on-demand-waiting")
    page.get_by_title("Interrupt the kernel").click()
    expect(given_up).to_have_text("Interrupted while it waited for the GPU.")
    until(lambda: gpu_jobs(trial, "student1") == [])

    first, second = person.run_cell(f"kept = 41; {WHERE})"), person.run_cell("print(input('Name?'), kept)")
    expect(first).to_contain_text("place 1")
    trial.run("scancel", blocker)
    expect(first).to_have_text("on a GPU")
    second.locator("input").fill("Ada")
    page.keyboard.press("Enter")
    expect(second).to_contain_text("Ada 41")
    summary.click()
    expect(page.get_by_role("group", name="GPU", exact=True)).to_contain_text("RTX 2080 Ti")
    person.screenshot("on-demand-held")
    page.get_by_role("button", name="Give the GPU back").click()
    expect(person.toast("The GPU is given back")).to_be_visible()
    until(lambda: gpu_jobs(trial, "student1") == [])
    expect(person.run_cell(f"kept += 1; {WHERE}, kept)")).to_contain_text("on a GPU 42")
    person.screenshot("on-demand-back")

    hub.stop("student1")
    expect(page.get_by_role("dialog")).to_contain_text("The variables of work.ipynb are kept.")
    until(lambda: not trial.jobs("student1"))


@pytest.mark.long
def test_one_gpu_changes_hands_but_is_kept_for_a_thread_and_behind_a_long_batch_job(trial, hub, visit):
    trial.fill(gpus=7)
    one, two = (opened(hub, visit, name) for name in ("student1", "student2"))
    expect(one.run_cell("mine = 'one'; print('made')")).to_contain_text("made")
    thread = (
        "import threading; go = threading.Event(); threading.Thread(target=go.wait, name='loader').start()"
    )
    expect(two.run_cell(f"{thread}; print('turn', 2)")).to_contain_text("turn 2")
    waiting = one.run_cell("print('still', mine)")
    two.page.locator(".gpudesk-summary").click()
    expect(two.page.get_by_text("the thread loader is still running")).to_be_visible()
    two.screenshot("on-demand-kept")
    assert park(hub, "student2").status_code == 409
    expect(two.run_cell("go.set(); print('ended')")).to_contain_text("ended")
    expect(two.page.get_by_text("are kept, except go")).to_be_visible()
    two.run_cell("del go")
    expect(waiting).to_contain_text("still one")

    long_cell = one.run_cell("import time\nwhile not __import__('os').path.exists('go'): time.sleep(0.1)")
    trial.run("rm", "-f", "go", user="student1")
    trial.sbatch("faculty2", "--gres=gpu:1", "--time=2-0")
    until(lambda: trial.jobs("faculty2")[-1]["reason"] != "None")
    one.page.get_by_title("Interrupt the kernel").click()
    expect(long_cell).to_contain_text("KeyboardInterrupt")
    one.page.locator(".gpudesk-summary").click()
    expect(one.page.get_by_text("getting one back might take long")).to_be_visible()
    holds(lambda: gpu_jobs(trial, "student1") == ["RUNNING"], 8)
    assert park(hub, "student1").ok
    until(lambda: [job["state"] for job in trial.jobs("faculty2")] == ["RUNNING", "RUNNING"])


@pytest.mark.long
def test_a_notebook_switches_kernels_with_its_variables_and_restarts_without_them(trial, hub, visit):
    person = opened(hub, visit, "student3")

    def switch_to(name):
        person.page.locator(".jp-Toolbar-kernelName").click()
        dialog = person.page.get_by_role("dialog")
        dialog.locator("select").select_option(label=f"{name} (ipykernel)")
        dialog.get_by_role("button", name="Select").click()
        expect(person.page.locator("#jp-main-statusbar")).to_contain_text(f"{name} (ipykernel) | Idle")

    expect(person.run_cell(f"steps = [1]; {WHERE})")).to_have_text("on a GPU")
    switch_to("Python 3 without GPU")
    expect(person.run_cell(f"steps += [2]; {WHERE}, steps)")).to_contain_text("on no GPU [1, 2]")
    switch_to("Python 3")
    expect(person.run_cell(f"{WHERE}, steps)")).to_contain_text("on a GPU [1, 2]")
    sessions = hub.request("GET", "/user/student3/api/sessions").json()
    assert len(hub.request("GET", "/user/student3/api/kernels").json()) == len(sessions)
    (kernel,) = (session["kernel"] for session in sessions if session["path"] == "work.ipynb")
    assert hub.request("POST", f"/user/student3/api/kernels/{kernel['id']}/restart").ok
    expect(person.run_cell("steps")).to_contain_text("name 'steps' is not defined")
    person.run_cell("import os; os._exit(1)")
    expect(person.page.get_by_role("dialog")).to_contain_text("appears to have died")
    person.page.keyboard.press("Escape")
    expect(person.page.locator("#jp-main-statusbar")).to_contain_text("Idle")
    expect(person.run_cell(f"{WHERE})")).to_contain_text("on a GPU")


@pytest.mark.long
def test_both_jobs_outlive_the_services_and_the_gpu_job_does_not_outlive_the_editor(trial, hub):
    editor, kernel = start(hub, "student4"), notebooks_kernel(hub, "student4")
    job_id = kernel.run(f"kept = 1; {JOB}")
    for service in ("hub", "slurmctld", "proxy"):
        trial.restart(service)
    until(lambda: hub.request("GET", "/user/student4/api/status").ok)
    assert hub.kernel("student4", id=kernel.id).run(f"print(kept); {JOB}") == f"1\n{job_id}"
    with trial.without("hub"):
        trial.run("scancel", "--signal=KILL", "--full", editor)
        until(lambda: not trial.jobs("student4"), seconds=120)


@pytest.mark.long
def test_a_failed_gpu_node_costs_what_was_computed_since_the_last_save(trial, hub):
    editor, kernel = start(hub, "student4"), notebooks_kernel(hub, "student4")
    kernel.run("step = 1")
    assert park(hub, "student4").ok
    assert kernel.run("step += 1; print(step)") == "2"
    with trial.without("c1"):
        until(lambda: gpu_jobs(trial, "student4") == [], seconds=120)
    with pytest.raises(AssertionError, match="What was computed since that save was lost"):
        kernel.run("step += 1")
    assert kernel.run("print(step)") == "1"
    with pytest.raises(AssertionError, match="The GPU job was lost"):
        kernel.run("import os, signal, time; os.kill(os.getppid(), signal.SIGKILL); time.sleep(99)")
    assert hub.job_id("student4") == editor


@pytest.mark.long
def test_a_kernel_that_comes_back_does_not_overtake_a_job_that_waits(trial, hub):
    trial.fill(gpus=7)
    start(hub, "student4")
    kernel = notebooks_kernel(hub, "student4")
    kernel.run("import threading, time; threading.Timer(99, print).start()")
    first = trial.sbatch("faculty1", "--gres=gpu:1")
    humble = trial.sbatch("instructor1", "--gres=gpu:1", "--nice=500")
    until(lambda: f'data-job="{humble}"' in hub.page("admin1", "cluster").text)
    holds(lambda: gpu_jobs(trial, "student4") == ["RUNNING"], 5)
    assert park(hub, "student4", "?force=1").ok
    kernel.send("print(1)")
    until(lambda: gpu_jobs(trial, "student4") == ["PENDING"])
    trial.run("scancel", first)
    until(lambda: trial.states(humble) == ["RUNNING"])
    until(lambda: trial.run("squeue", "--noheader", "--user=student4", "--states=PD", "--format=%y") == "0")


@pytest.mark.long
def test_before_a_reservation_both_jobs_are_shortened_and_the_cell_says_so(trial, hub):
    with trial.reservation("c1,c2", minutes_ahead=50):
        trial.restart("hub")
        start(hub, "student4")
        assert re.match(r"This GPU job has 4\d min", notebooks_kernel(hub, "student4").run("pass"))
        hub.empty_cluster()
    # It would take a minute to notice.
    trial.restart("hub")


@pytest.mark.long
def test_a_save_that_fails_keeps_the_gpu_and_the_kernel_and_a_loss_is_told(trial, hub):
    start(hub, "student5")
    kernel = notebooks_kernel(hub, "student5")
    job_id = kernel.run(f"kept = 1; {JOB}")
    with trial.file("/home/student5/.gpudesk/variables", "in the way of the folder"):
        assert "are not kept" in park(hub, "student5").text
        (session,) = hub.request("GET", "/user/student5/api/sessions").json()
        switch = {"kernel": {"name": "python3-cpu"}}
        refused = hub.request("PATCH", f"/user/student5/api/sessions/{session['id']}", json=switch)
        assert refused.status_code == 409 and "cannot go along" in refused.text
        assert kernel.run("print(kept)") == "1"
        trial.run("scancel", job_id)
        until(lambda: gpu_jobs(trial, "student5") == [] and len(hub.servers()) == 1)
        assert "The variables of work.ipynb are not kept" in kernel.run("pass")
    kernel.run("numbers = (n for n in range(3))")
    refused = hub.request("PATCH", f"/user/student5/api/sessions/{session['id']}", json=switch)
    assert "numbers cannot be saved" in refused.text


def test_only_an_editor_asks_for_a_gpu_job_and_only_its_token_opens_that(trial, hub):
    hub.start("student5", profile=PROFILE)
    hub.start("student6", profile="cpu")
    token = "import os; print(os.environ['JUPYTERHUB_API_TOKEN'])"
    for other in (hub.token("student5"), hub.kernel("student6").run(token), trial.admin_token):
        assert hub.api("POST", "gpudesk/gpu-job", other).status_code == 403
    own = hub.kernel("student5").run(token)
    assert hub.api("POST", "gpudesk/gpu-job", own).status_code == 403
    (name,) = (name for name in hub.api("GET", "users/student5").json()["servers"] if name)
    until(lambda: hub.is_ready("student5", name))
    assert hub.request("GET", f"/user/student5/{name}/api/kernels", hub.token("student6")).status_code == 403
    assert re.search("console", park(hub, "student5").text)
    assert park(hub, "student5", "?force=1").ok
    until(lambda: gpu_jobs(trial, "student5") == [])
