"""The main job, end to end, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from support.waiting import until

WHO_AND_WHERE = (
    "import getpass, socket, nvitop; "
    "print(getpass.getuser(), socket.gethostname(), [gpu.name() for gpu in nvitop.Device.cuda.all()])"
)


def test_a_student_gets_a_gpu_notebook_and_gives_it_back(trial, visit):
    name = trial.new_person("students")
    student = visit(name)
    page = student.page
    card = student.card("rtx2080ti")
    expect(card).to_contain_text("RTX 2080 Ti with 11 GB")
    expect(card).to_contain_text("8 of 8 free")
    expect(card.get_by_label("GPUs").locator("option")).to_have_text(["1"])
    expect(card.get_by_label("Hours").locator("option")).to_have_text([str(hours) for hours in range(1, 9)])
    expect(page.locator("main")).not_to_contain_text("A6000")

    student.launch("rtx2080ti", hours=3)
    student.until_in_lab()
    panel = page.locator(".gpudesk-panel")
    expect(panel).to_contain_text("RTX 2080 Ti (simulated)")
    expect(panel).to_contain_text("0.0 of 11.0 GB")
    expect(panel).to_contain_text("GPUs 1 of 1")
    expect(panel).to_contain_text(re.compile(r"GPU hours this week [\d.]+ of 40"))
    page.locator(".jp-CodeCell", has_text="simulated_gpu.use").click()
    page.keyboard.press("Control+Enter")
    expect(panel).to_contain_text("6.5 of 11.0 GB")
    student.screenshot("welcome")
    expect(student.run_cell(WHO_AND_WHERE)).to_contain_text(f"{name} c1 ['RTX 2080 Ti (simulated)']")
    job = trial.run("scontrol", "show", "job", trial.job_of(name)["id"])
    assert "TimeLimit=03:00:00" in job
    assert re.search(r"AllocTRES=cpu=4,mem=24G,.*gres/gpu:rtx2080ti=1", job)

    onlooker = visit("student2")
    expect(onlooker.card("rtx2080ti")).to_contain_text("7 of 8 free")
    student.stop_server()
    expect(page.locator("#start")).to_contain_text("Start")
    until(lambda: not trial.jobs(name))
    until(lambda: onlooker.page.reload() and "8 of 8 free" in onlooker.card("rtx2080ti").inner_text())


@pytest.mark.long
def test_a_faculty_member_gets_a6000s_on_c2(trial, visit):
    name = trial.new_person("faculty")
    faculty = visit(name)
    expect(faculty.card("a6000")).to_contain_text("RTX A6000 with 48 GB")
    expect(faculty.card("a6000").get_by_label("GPUs").locator("option")).to_have_text(["1", "2", "3"])
    faculty.screenshot("launch")
    faculty.launch("a6000", gpus=2, hours=48)
    faculty.until_in_lab()
    expect(faculty.page.locator(".gpudesk-panel").get_by_text("0.0 of 48.0 GB")).to_have_count(2)
    expect(faculty.run_cell(WHO_AND_WHERE)).to_contain_text(f"{name} c2 {['RTX A6000 (simulated)'] * 2}")


def test_the_ninth_student_waits_at_place_one_and_starts_when_another_stops(trial, hub, visit):
    for number in range(1, 9):
        hub.submit(f"student{number}")
    for number in range(1, 9):
        hub.until_ready(f"student{number}")
    ninth, tenth = visit("student9"), visit("student10")
    expect(ninth.card("rtx2080ti")).to_contain_text("0 of 8 free")
    ninth.launch("rtx2080ti")
    expect(ninth.page.locator("#headline")).to_have_text("Waiting at place 1 in the queue")
    ninth.screenshot("queue")
    tenth.launch("rtx2080ti")
    expect(tenth.page.locator("#headline")).to_have_text("Waiting at place 2 in the queue")

    hub.stop("student3")
    ninth.until_in_lab()
    expect(tenth.page.locator("#headline")).to_have_text("Waiting at place 1 in the queue")
    tenth.page.get_by_role("button", name="Cancel").click()
    tenth.page.wait_for_url("**/hub/home")
    assert trial.jobs("student10") == []


@pytest.mark.long
def test_the_panel_shows_the_place_of_a_waiting_job(trial, hub, visit):
    name = trial.new_person("students")
    trial.fill()
    hub.submit("student1")
    job_id = trial.sbatch(name, "--gres=gpu:1")
    student = visit(name)
    student.launch("cpu")
    student.until_in_lab()
    panel = student.page.locator(".gpudesk-panel")
    expect(panel).to_contain_text("This notebook has no GPU.")
    expect(panel).to_contain_text(f"Job {job_id} place 2")
    hub.stop("student1")
    expect(panel).to_contain_text(f"Job {job_id} place 1")


@pytest.mark.long
def test_the_welcome_notebook_comes_once(trial, hub):
    name = trial.new_person("students")
    hub.start(name, profile="cpu")
    assert hub.request("DELETE", f"/user/{name}/api/contents/Welcome.ipynb").status_code == 204
    hub.stop(name)
    hub.start(name, profile="cpu")
    assert hub.request("GET", f"/user/{name}/api/contents/Welcome.ipynb").status_code == 404
