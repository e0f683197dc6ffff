"""What a notebook has besides cells works with a GPU on demand too."""

import re
import time
import tomllib
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from gpudesk_trial.layout import VENV
from gpudesk_trial.machines import INTERFACE
from support.browser import look
from support.courses import DONE, Course
from support.on_demand import PROFILE, QUICK, WHERE, gpu_jobs, notebooks_kernel, opened, park, start
from support.waiting import until

PLOT = """
from gpudesk_notebook.visdom import Visdom
plots = Visdom()
plots.line([3, 2, 1], [1, 2, 3], win="loss", opts={"title": "From the GPU"})
"""


def launch(person, title):
    person.page.locator("#jp-main-dock-panel .lm-TabBar-addButton").click()
    person.page.locator(".jp-LauncherCard:visible", has_text=title).first.click()


def until_shown(terminal, text):
    shown = ""
    while text not in shown:
        shown += terminal.socket.recv()
    return shown


def test_a_terminal_waits_for_the_gpu_and_holds_it_while_something_runs(trial, hub, visit):
    blocker, person = trial.fill(), opened(hub, visit, "student1")
    launch(person, "Terminal on the GPU")
    expect(person.page.locator(".jp-Terminal")).to_be_visible()
    expect(person.page.locator(".gpudesk-summary")).to_contain_text("GPU queue: place 1")
    person.screenshot("on-demand-terminal-waiting")
    terminal = hub.terminal("student1", name="1")
    terminal.send("\x03")
    until(lambda: gpu_jobs(trial, "student1") == [])
    trial.run("scancel", blocker)
    terminal.send("")
    until_shown(terminal, "student1@c1")
    assert terminal.run("cd /data; echo é$CUDA_VISIBLE_DEVICES; stty size").split()[0] == "é0"
    terminal.run("(setsid sleep 999 &)")
    assert "The program sleep is still running." in park(hub, "student1").text
    terminal.run("pkill -f 'sleep 999'")
    assert park(hub, "student1").ok
    until_shown(terminal, "Press Enter")
    terminal.send("")
    until_shown(terminal, "student1@c1")
    assert terminal.run("pwd") == "/data"
    person.screenshot("on-demand-terminal")
    terminal.send("exit")
    expect(person.page.locator(".jp-Terminal")).to_have_count(0)
    assert park(hub, "student1").ok


@pytest.mark.long
def test_from_the_card_to_a_panel_and_plots_that_outlast_the_gpu_job(trial, hub, visit):
    name = trial.new_person("students")
    person = visit(name)
    look(person, "on-demand-card")
    person.launch(PROFILE)
    person.until_in_lab()
    expect(person.page.locator(".gpudesk-live-panel")).to_contain_text("You hold no GPU")
    person.screenshot("on-demand-welcome")
    assert gpu_jobs(trial, name) == []

    person.open_notebook(hub, name)
    panel = person.run_cell("%gpudesk")
    expect(panel).to_contain_text("0.0 of 11.0 GB")
    panel.get_by_role("button", name="Extend by 1 hour").click()
    expect(person.toast("runs 1 h longer")).to_be_visible()
    expect(person.run_cell(PLOT)).to_contain_text("loss")
    panel.get_by_role("button", name="Give the GPU back").click()
    expect(panel).to_contain_text("You hold no GPU")
    expect(person.run_cell("plots.text('After a break'); print('sent')")).to_contain_text("sent")
    expect(
        person.run_cell("import ipywidgets; ipywidgets.interact(lambda n: n, n=1);").first
    ).to_contain_text("1")
    assert "an interactive widget is still running" in park(hub, name).text
    launch(person, "visdom")
    visdom = person.page.frame_locator("iframe[src*=visdom]")
    expect(visdom.locator(".gtitle")).to_have_text("From the GPU")
    expect(visdom.get_by_text("After a break")).to_be_visible()
    person.page.set_viewport_size({"width": 390, "height": 800})
    person.page.locator(".gpudesk-summary").click()
    expect(person.page.locator("#gpudesk-details")).to_contain_text("The GPU is kept")
    person.screenshot("on-demand-phone")


@pytest.mark.long
def test_cells_that_wait_run_in_order_with_the_tab_closed(trial, hub, visit):
    blocker, person = trial.fill(), opened(hub, visit, "student2")
    expect(person.run_cell("steps = ['one']")).to_contain_text("place 1")
    person.run_cell("print(*steps, 'two')")
    expect(person.page.get_by_text("[*]:")).to_have_count(2)
    person.page.close()
    trial.run("scancel", blocker)
    until(lambda: "one two" in INTERFACE.path("/home/student2/work.ipynb").read_text())
    assert "place 1" not in INTERFACE.path("/home/student2/work.ipynb").read_text()


@pytest.mark.long
def test_an_image_a_data_set_and_an_own_environment_come_back_with_the_gpu(trial, hub):
    start(hub, "student3", image="base", data=["example"])
    kernel = notebooks_kernel(hub, "student3")
    seen = "print(os.environ['APPTAINER_CONTAINER'], sorted(os.listdir('/data/example')))"
    before = kernel.run(f"import os; kept = 1; {seen}")
    assert before.startswith("/data/images/base")
    assert (parked := park(hub, "student3")).ok, parked.text
    assert kernel.run(seen) == before
    hub.stop("student3")

    start(hub, "student3")
    try:
        site_packages = f"{VENV}/lib/python3*/site-packages"
        make = f"python3 -m venv --without-pip own; echo {site_packages} >$(echo own/lib/*/site-packages)/all.pth"
        trial.run("sh", "-ec", f"{make}; gpudesk kernel add own", user="student3")
        kernel = notebooks_kernel(hub, "student3", "own.ipynb", "own")
        assert kernel.run(f"import sys; kept = sys.prefix; {WHERE})") == "on a GPU"
        assert park(hub, "student3").ok
        assert kernel.run("print(kept, kept == sys.prefix)") == "/home/student3/own True"
    finally:
        trial.run("rm", "-rf", "own", ".local/share/jupyter/kernels/own", user="student3")


@pytest.mark.long
def test_shares_change_hands_too(trial, hub):
    profiles = tomllib.loads(INTERFACE.path("/etc/gpudesk/site.toml").read_text())["profiles"]
    profiles["rtx2080ti-share"]["on_demand"] = True
    course, names = Course(hub, profiles="rtx2080ti-share"), ("student1", "student2")
    course.enrol(*names)
    trial.fill(gpus=7)
    trial.sbatch("instructor1", f"--account={course.account}", "--gres=shard:3", "--mem=1G")
    try:
        with trial.site_setting(profiles=profiles, on_demand=QUICK):
            for name in names:
                start(hub, name, f"{course.name}:rtx2080ti-share")
            one, two = (notebooks_kernel(hub, name) for name in names)
            share = "import os; share = os.environ['XLA_PYTHON_CLIENT_MEM_FRACTION']; job = os.environ['SLURM_JOB_ID']"
            for kernel in (one, two):
                kernel.run(share)
            assert one.run("print(share, job == os.environ['SLURM_JOB_ID'])") == "0.214 False"
    finally:
        hub.empty_cluster()
        course.end(days_ago=31)


@pytest.mark.long
def test_a_class_shares_the_gpus_of_its_lab_and_staff_can_be_invited(trial, hub, visit):
    course = Course(hub, profiles=PROFILE)
    course.enrol("student1", "student2")
    begins = datetime.fromtimestamp(int(time.time()) + 15, trial.site.zone)
    times = {"day": begins.date(), "start": f"{begins:%T}", "end": f"{begins + timedelta(minutes=30):%T}"}
    try:
        assert course.act("book-lab", profile=PROFILE, places=8, **times) == DONE
        trial.sbatch("faculty1", "--gres=gpu:8", "--mem=1G", "--time=2-0")
        trial.sbatch("instructor1", f"--account={course.account}", "--gres=gpu:7", "--mem=1G", "--time=20")
        with trial.site_setting(on_demand=QUICK):
            for name in ("student1", "student2"):
                start(hub, name, f"{course.name}:{PROFILE}")
            one, two = (notebooks_kernel(hub, name) for name in ("student1", "student2"))
            assert one.run("import os; print(os.environ['SLURM_JOB_ACCOUNT'])") == course.account
            assert two.run("import os; print(os.environ['SLURM_JOB_RESERVATION'])").startswith("gpudesk-lab-")
            student, instructor = visit("student1"), visit("instructor1")
            student.open("/hub/home")
            student.page.get_by_role("button", name="Invite the course's staff").click()
            look(student, "on-demand-home")
            instructor.open(f"/services/gpudesk/{course.path}")
            row = instructor.page.locator("[data-student=student1]")
            expect(row).to_contain_text(re.compile("edits, without a GPU.*Enter", re.S))
            instructor.screenshot("on-demand-class")
            instructor.open("/services/gpudesk/cluster")
            look(instructor, "on-demand-cluster")
    finally:
        hub.empty_cluster()
        course.end(days_ago=31)
