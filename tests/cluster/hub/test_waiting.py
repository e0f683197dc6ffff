"""The launch page, the queue page and the status API, for someone who has to wait."""

import json
import re

import pytest
from playwright.sync_api import expect

from support.waiting import until

pytestmark = pytest.mark.long
RECORD_NOTIFICATIONS = """
window.Notification = class extends Notification {
  constructor(title, options) { super(title, options); sessionStorage.notified = title; }
};
"""


def card_says(visitor, profile, text):
    """The launch page is not live, and the hub's snapshot may be some seconds old."""
    until(lambda: visitor.page.reload() and re.search(text, visitor.card(profile).inner_text()), every=1)


def test_a_card_remembers_the_last_choice(hub, visit):
    faculty = visit("instructor1")
    card_says(faculty, "a6000", r"Nobody waiting.\s+Starts now.")
    faculty.launch("a6000", gpus=2, hours=5)
    hub.until_ready("instructor1")
    hub.stop("instructor1")
    faculty.open("/hub/spawn")
    expect(faculty.card("a6000")).to_contain_text("Your last choice")
    expect(faculty.card("a6000").get_by_label("GPUs")).to_have_value("2")
    expect(faculty.card("a6000").get_by_label("Hours")).to_have_value("5")


def test_cards_show_the_wait_and_name_what_stands_in_the_way(trial, hub, visit):
    faculty = visit("instructor1")
    trial.sbatch("student1", "--gres=gpu:1", "--time=30")
    trial.fill(gpus=7)
    hub.submit("student2", hours=3)
    card_says(faculty, "rtx2080ti", r"0 of 8 free(?s:.*)1 waiting.\s+Likely wait: up to (1 h|59 min)\.")
    expect(visit("student1").card("rtx2080ti")).to_contain_text(
        re.compile(r"when your job \d+ ends, in (30|29) min")
    )

    trial.run("scontrol", "update", "node=c2", "state=drain", "reason=test")
    try:
        trial.sbatch("faculty1", script="sleep 5")
        card_says(faculty, "a6000", "out of service")
        faculty.screenshot("launch-busy")
    finally:
        trial.run("scontrol", "update", "node=c2", "state=resume")


def test_used_up_gpu_hours_close_the_gpu_card_and_leave_the_cpu_card(trial, hub, visit, no_worker):
    name = trial.new_person("students")
    trial.run("sacctmgr", "-i", "modify", "user", name, "set", "GrpTRESMins=gres/gpu=0")
    trial.restart("hub")
    student = visit(name)
    expect(student.card("rtx2080ti")).to_contain_text("used up. They are renewed on Sunday")
    expect(student.card("rtx2080ti").get_by_role("button")).to_have_count(0)
    assert hub.ask(name, profile="rtx2080ti").status_code == 403
    assert hub.start(name, profile="cpu")


def test_before_a_reservation_the_length_that_starts_now_is_offered(trial, hub, visit):
    with trial.reservation("c1", minutes_ahead=60):
        trial.restart("hub")
        first, second = visit("student1"), visit("student2")
        expect(first.card("rtx2080ti")).to_contain_text(re.compile("A reservation begins in (1 h|59 min)"))
        expect(first.card("cpu")).to_contain_text("Start now for 55 min")
        first.screenshot("launch-reservation")
        first.card("rtx2080ti").get_by_role("button", name="Start now for 55 min").click()
        hub.until_ready("student1")
        assert trial.run("squeue", "--noheader", "--format=%l", "--user=student1") == "55:00"

        second.launch("rtx2080ti", hours=4)
        expect(second.page.locator("#reason")).to_contain_text("reserved")
        expect(second.page.locator("#estimate")).to_contain_text(
            re.compile("Estimated start: in (3 h|2 h 5. min)")
        )
        second.page.get_by_role("button", name=re.compile(r"RTX 2080 Ti for 5\d min")).click()
        second.until_in_lab()

        reply = hub.request(
            "POST", f"/services/gpudesk/api/jobs/{hub.job_id('student1')}/extend", hub.token("student1")
        )
        assert (reply.status_code, "reserved" in reply.text) == (403, True)
    trial.restart("hub")


def test_the_queue_page_offers_what_starts_sooner_and_notifies(trial, hub, visit):
    trial.fill("a6000", gpus=2)
    faculty = visit("faculty1", permissions=["notifications"])
    page = faculty.page
    page.add_init_script(RECORD_NOTIFICATIONS)
    faculty.launch("a6000", gpus=2, hours=2)
    expect(page.locator("#reason")).to_have_text("Everything that fits your request is in use.")
    expect(page.locator("#estimate")).to_contain_text(re.compile("Estimated start: in (1 h|59 min)"))
    expect(page.locator("#sooner").get_by_role("button").first).to_contain_text(
        re.compile(r"2 . RTX 2080 Ti for 2 h")
    )
    faculty.screenshot("queue-sooner")

    with trial.at_job_start("faculty1", "sleep 2"):
        page.locator("#sooner").get_by_role("button").first.click()
        faculty.until_in_lab()
    assert trial.job_of("faculty1")["node"] == "c1"
    assert page.evaluate("sessionStorage.notified") == "Your notebook is ready"


def test_positions_agree_with_the_order_in_which_slurm_starts_the_jobs(trial, hub):
    trial.fill(gpus=7)
    trial.fill("a6000", gpus=3)
    last_gpu = trial.fill(gpus=1)
    elsewhere = trial.sbatch("faculty1", "--partition=a6000", "--gres=gpu:1")
    held = trial.sbatch("student1", "--hold", "--gres=gpu:1")
    jobs = [hub.submit("student1"), trial.sbatch("student2", "--gres=gpu:1"), hub.submit("student3")]
    jobs.append(trial.sbatch("faculty1", "--gres=gpu:1"))
    trial.run("scontrol", "update", f"job={jobs[2]}", "priority=500000")
    tokens = [hub.token(name) for name in ("student1", "student2", "student3", "faculty1")]

    def positions():
        return {job["id"]: job["position"] for token in tokens for job in hub.me(token).json()["jobs"]}

    until(lambda: positions().get(jobs[2]) == 1 and len(positions()) == 6)
    told = positions()
    assert (told.pop(held), told.pop(elsewhere), sorted(told.values())) == (None, 1, [1, 2, 3, 4])
    started = []

    def newly_started():
        return [
            job["id"]
            for job in trial.jobs()
            if job["state"] == "RUNNING" and job["id"] in set(jobs) - set(started)
        ]

    for _ in jobs:
        trial.run("scancel", started[-1] if started else last_gpu)
        started.extend(until(newly_started))
    assert started == sorted(told, key=told.get)


def test_the_status_api_and_the_terminal_say_the_same(trial, hub, visit):
    running = hub.start("faculty1", profile="a6000", gpus=3)
    waiting = trial.sbatch("faculty1", "--partition=a6000", "--gres=gpu:1")
    token = hub.token("faculty1")
    until(lambda: [job["position"] for job in hub.me(token).json()["jobs"] if job["id"] == waiting] == [1])
    by_token = hub.me(token).json()
    jobs = {job["id"]: job for job in by_token["jobs"]}
    assert jobs[waiting]["estimated_start"] == jobs[running]["ends_at"] is not None
    assert by_token["quota"]["gpus"] == {"used": 3, "limit": None}

    faculty = visit("faculty1")
    faculty.open("/services/gpudesk/api/me")
    by_cookie = json.loads(faculty.page.locator("pre").inner_text())
    in_terminal = json.loads(trial.run("gpudesk", "status", "--json", user="faculty1"))
    assert by_cookie.keys() == by_token.keys() == {*in_terminal, "notices", "help"}
    for other in (by_cookie, in_terminal):
        assert (other["jobs"], other["quota"]["gpus"]) == (by_token["jobs"], by_token["quota"]["gpus"])
    table = trial.run("gpudesk", "status", user="faculty1")
    assert "GPUs: 3, no limit" in table
    assert re.search(rf"{waiting} +pending +1 ", table)


def test_work_while_you_wait_and_move_over_to_the_same_file(trial, hub, visit):
    name = trial.new_person("students")
    blocker = trial.fill()
    waiting = visit(name)
    waiting.launch("rtx2080ti")
    with waiting.page.expect_popup() as popup:
        waiting.page.get_by_role("button", name="Open a CPU notebook").click()
    working = type(waiting)(popup.value, trial)
    working.until_in_lab()
    assert f"/user/{name}/waiting/" in working.page.url
    panel = working.page.locator(".gpudesk-panel")
    expect(panel).to_contain_text(f"Job {hub.job_id(name)} place 1")
    expect(panel).to_contain_text("GPU jobs 0 of 1")
    expect(working.page.locator(".gpudesk-summary")).to_contain_text("GPU queue: place 1")
    typed = "word = 'waiting'; print('written while', word)"
    expect(working.run_cell(typed)).to_contain_text("written while waiting")

    waiting.page.close()
    trial.run("scancel", blocker)
    move = panel.get_by_role("button", name="Save and move over")
    expect(move).to_be_visible()
    working.screenshot("move-over")
    move.click()
    working.page.wait_for_url(f"**/user/{name}/lab/**Welcome.ipynb*")
    expect(working.page.locator(".jp-Notebook")).to_contain_text("written while waiting")
    expect(working.page.locator("#jp-main-statusbar")).to_contain_text("Idle")
    expect(working.run_cell("print('no longer', word)")).to_contain_text("no longer waiting")
    hub.until_gone(name, "waiting")
    assert trial.job_of(name)["id"] == hub.job_id(name)
    assert "data-ended" not in hub.home(name)


@pytest.mark.long
def test_the_move_is_offered_where_slurm_hides_its_jobs(trial, hub, visit):
    with trial.slurm_setting("PrivateData=jobs"):
        trial.restart("portal")
        name, blocker = trial.new_person("students"), trial.fill()
        hub.submit(name)
        hub.start(name, "waiting", profile="cpu")
        working = visit(name)
        working.open(f"/user/{name}/waiting/lab")
        working.until_in_lab()
        working.page.get_by_role("tab", name="GPU, quota and queue").click()
        panel = working.page.get_by_role("group", name="Queue")
        expect(panel).to_contain_text("Slurm hides its jobs")
        trial.run("scancel", blocker)
        expect(panel.get_by_role("button", name="Save and move over")).to_be_visible()
    trial.restart("portal")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_every_page_passes_axe_fits_the_screen_and_works_by_keyboard(trial, hub, visit, scheme, width):
    visitor = visit(color_scheme=scheme, viewport={"width": width, "height": 800})
    page, keyboard, problems = visitor.page, visitor.page.keyboard, {}

    def check(name):
        problems[name] = visitor.accessibility_violations()
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        visitor.screenshot(f"{scheme}/{name}")

    visitor.open("/hub/change-password")
    check("password")
    visitor.open("/hub/login")
    check("login")
    page.get_by_label("Username").focus()
    for text, key in [("instructor2", "Tab"), (trial.password("instructor2"), "Enter")]:
        keyboard.type(text)
        keyboard.press(key)
    page.wait_for_url("**/hub/spawn")
    trial.fill("a6000", gpus=3)
    card_says(visitor, "a6000", "0 of 3 free")
    check("launch")
    visitor.tab_to(visitor.card("a6000").get_by_role("button"))
    keyboard.press("Enter")
    expect(page.locator("#sooner")).to_be_visible()
    check("queue")
    visitor.tab_to(page.get_by_role("button", name="Cancel"))
    keyboard.press("Enter")
    page.wait_for_url("**/hub/home")
    with trial.file(
        "/etc/profile.d/test.sh", '[ -z "${SLURM_JOB_ID:-}" ] || { echo no such module; exit 3; }\n'
    ):
        visitor.open("/hub/spawn?opt-profile=cpu")
        expect(page.locator("main")).to_contain_text("exit code 3")
    check("failed")
    visitor.open("/hub/home")
    check("home")
    assert {name: found for name, found in problems.items() if found} == {}
