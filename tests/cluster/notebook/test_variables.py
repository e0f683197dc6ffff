"""A notebook's variables outlive its job."""

import pytest
from playwright.sync_api import expect

from support.waiting import until

TRAINING = "import time\nfor epoch in range(10**6): time.sleep(0.1)"


def open_again(person, hub, name, **options):
    hub.start(name, **options)
    person.open(f"/user/{name}/lab/tree/work.ipynb")
    person.until_in_lab()
    expect(person.page.locator("#jp-main-statusbar")).to_contain_text("Idle")


def confirm(person, label):
    person.page.get_by_role("dialog").get_by_role("button", name=label).click()


def states_of(trial, name):
    return trial.run("sh", "-c", "ls .gpudesk/variables", user=name).split()


def test_stop_keeps_the_variables_for_another_node_until_the_user_starts_fresh(trial, hub, visit):
    name = trial.new_person("faculty")
    hub.start(name)
    person = visit(name)
    person.open_notebook(hub, name)
    first = "import numpy as np; a = np.zeros(4); part = a[:2]; lines = open('/etc/hosts'); print('made')"
    expect(person.run_cell(first)).to_contain_text("made")
    running = person.run_cell(f"print('begun'); {TRAINING}")
    expect(running).to_contain_text("begun")
    hub.stop(name)
    expect(person.page.get_by_role("dialog")).to_contain_text(
        "variables of work.ipynb are kept, except lines."
    )
    person.screenshot("variables-kept")
    assert "Unfinished" in trial.run("cat", "work.ipynb", user=name)

    open_again(person, hub, name, profile="a6000")
    output = person.run_cell("import socket; part += 1; print(socket.gethostname(), a, epoch >= 0)")
    expect(output).to_contain_text("c2 [1. 1. 0. 0.] True")
    for words in ("Your variables are back, from", "Cell [2] was interrupted", "lines (from cell [1]"):
        expect(output).to_contain_text(words)
    expect(person.run_cell("lines.read()")).to_contain_text("lines was not kept")
    expect(person.page.locator(".jp-InputPrompt").last).to_contain_text("[4]")
    person.screenshot("variables-back")
    output.get_by_role("button", name="Start fresh").click()
    confirm(person, "Start fresh")
    expect(person.toast("The kernel is fresh.")).to_be_visible()
    expect(person.run_cell("part")).to_contain_text("name 'part' is not defined")
    assert states_of(trial, name) == []


@pytest.mark.long
def test_the_time_limit_saves_with_the_tab_closed_and_another_image_asks_first(trial, hub, visit):
    name = trial.new_person("students")
    job_id = hub.start(name, image="base")
    person = visit(name)
    person.open_notebook(hub, name)
    expect(person.run_cell(f"print('begun'); {TRAINING}")).to_contain_text("begun")
    person.page.keyboard.press("Control+s")
    until(lambda: "begun" in trial.run("cat", "work.ipynb", user=name))
    person.open("/hub/home")
    trial.run("scontrol", "update", f"job={job_id}", "endtime=now+60")
    hub.until_gone(name, seconds=150)
    assert "reached its time limit" in hub.home(name)
    until(lambda: "variables of 1 file are kept" in " ".join(trial.mail_to(name).split()))

    open_again(person, hub, name)
    output = person.run_cell("epoch")
    expect(output).to_contain_text("The image was base/")
    expect(output).to_contain_text("name 'epoch' is not defined")
    person.screenshot("variables-question")
    output.get_by_role("button", name="Load them").click()
    confirm(person, "Load")
    expect(person.page.get_by_text("Your variables are back")).to_be_visible()
    expect(person.run_cell("print('later', epoch > 100)")).to_contain_text("later True")

    person.page.locator(".gpudesk-summary").click()
    listed = person.page.get_by_role("group", name="Saved variables")
    expect(listed).to_contain_text("work.ipynb")
    person.screenshot("variables-listed")
    listed.get_by_role("button", name="Delete").click()
    confirm(person, "Delete")
    until(lambda: states_of(trial, name) == [])


@pytest.mark.long
def test_a_restart_before_the_first_cell_gives_a_fresh_kernel_and_a_cell_that_will_not_stop_is_named(
    trial, hub, visit
):
    name = trial.new_person("students")
    hub.start(name, profile="cpu")
    person = visit(name)
    person.open_notebook(hub, name)
    expect(person.run_cell("kept = 1; print('made')")).to_contain_text("made")
    hub.stop(name)
    open_again(person, hub, name, profile="cpu")
    (kernel,) = hub.request("GET", f"/user/{name}/api/kernels").json()
    assert hub.request("POST", f"/user/{name}/api/kernels/{kernel['id']}/restart").ok
    expect(person.run_cell("kept")).to_contain_text("name 'kept' is not defined")
    assert [state.rpartition(".")[2] for state in states_of(trial, name)] == ["aside"]

    deaf = f"import signal; signal.signal(2, signal.SIG_IGN); print('begun'); {TRAINING}"
    expect(person.run_cell(deaf)).to_contain_text("begun")
    hub.stop(name)
    expect(person.page.get_by_role("dialog")).to_contain_text("are not kept: a cell would not stop")


@pytest.mark.long
@pytest.mark.parametrize("image", ["", "base"])
def test_a_preemption_without_a_grace_time_keeps_variables_and_outputs(trial, hub, visit, image):
    options = {"image": image} if image else {}
    trial.run("rm", "-rf", ".gpudesk/variables", user="faculty1")
    with trial.preemption():
        hub.start("faculty1", **options)
        person = visit("faculty1")
        person.open_notebook(hub, "faculty1")
        expect(person.run_cell(f"print('be' + 'gun'); {TRAINING}")).to_contain_text("begun")
        person.page.close()
        trial.sbatch("faculty2", "--qos=test-urgent", "--gres=gpu:8")
        until(lambda: trial.job_of("faculty2")["state"] == "RUNNING")
        saved = trial.run("cat", "work.ipynb", user="faculty1")
        assert "begun" in saved and "Unfinished: gpudesk interrupted" in saved
        hub.stop("faculty1")
    person = visit("faculty1")
    open_again(person, hub, "faculty1", **options)
    expect(person.run_cell("print('later', epoch >= 0)")).to_contain_text("later True")
