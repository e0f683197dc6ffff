"""The panel and the status bar in JupyterLab."""

import json
import re

import pytest
from playwright.sync_api import expect

from gpudesk_trial.machines import Machine
from support.courses import DONE, IN_THREE_WEEKS
from support.waiting import holds, until

TRAINING = """import time, simulated_gpu
for step in range(1, 7):
    simulated_gpu.use(gb=step, load=90); print("step", step, flush=True); time.sleep(2)"""
FEEDERS = "import threading; print('feeders:', sum(t.name == 'gpudesk-panel' for t in threading.enumerate()))"
THREAD = """import threading, time
def work():
    while True:
        until = time.process_time() + 0.05
        while time.process_time() < until: pass
        time.sleep(0.3)
threading.Thread(target=work, daemon=True).start()"""
DOWNLOAD = 'import time; f = open("/dev/null", "wb", 0); [time.sleep(f.write(bytes(5000)) / 5000) for _ in range(999)]'
NOTES = "from gpudesk_notebook.status import status_file; print(status_file.read()['remarks'])"
READ_GPUS = """
import json, sys
from gpudesk_notebook.status.gpus import Gpus
readings, why = Gpus(json.loads(sys.argv[1])).read()
print(json.dumps([[reading._asdict() for reading in readings], why]))
"""


@pytest.mark.long
def test_the_panel_goes_on_while_a_cell_trains_and_stops_when_closed(trial, hub, visit):
    hub.start("student1")
    student = visit("student1")
    student.open_notebook(hub, "student1")
    shown = student.run_cell("%gpudesk")
    expect(shown).to_contain_text("0.0 of 11.0 GB")
    expect(shown).to_contain_text(re.compile(r"Time left (2 h|1 h 5\d min)"))
    stored = (
        r"Storage [\d.]+ of 50.0 GB"
        if trial.site.storage.quotas
        else r"Home file system [\d.]+ of [\d.]+ [GT]B"
    )
    expect(shown).to_contain_text(re.compile(stored))

    output = student.run_cell(TRAINING)
    expect(shown).to_contain_text(re.compile(r"[1-5]\.0 of 11\.0 GB"))
    expect(student.page.locator("#jp-main-statusbar")).to_contain_text("Busy")
    expect(shown).to_contain_text("6.0 of 11.0 GB")
    expect(output).to_have_text("".join(f"step {step} " for step in range(1, 7)))
    heights = re.findall(r"[ML]\d+ (\d+)", shown.locator("path.gpudesk-memory").get_attribute("d"))
    assert heights[0] == "100"
    assert len(set(heights)) > 3

    expect(
        student.run_cell("from gpudesk_notebook import panel; more = [panel() for _ in range(9)];" + FEEDERS)
    ).to_have_text("feeders: 1")
    for button in ("left", "right"):
        student.page.locator(".jp-CodeCell", has_text="%gpudesk").locator(".cm-content").click(button=button)
    student.page.get_by_role("menuitem", name="Clear Cell Output").click()
    expect(student.run_cell("[one.close() for one in more]; time.sleep(5);" + FEEDERS)).to_have_text(
        "feeders: 0"
    )


@pytest.mark.long
def test_the_status_bar_shows_the_gpu_with_no_cell_run_and_opens_the_details(trial, hub, visit):
    trial.fill(gpus=2)
    hub.start("faculty1", gpus=2)
    trial.fill("a6000", gpus=3)
    waiting = trial.sbatch("faculty1", "--partition=a6000", "--gres=gpu:1")
    faculty = visit("faculty1")
    page = faculty.page
    faculty.open_notebook(hub, "faculty1", "<i>model.ipynb")
    summary = page.locator(".gpudesk-summary")
    expect(summary).to_have_text(re.compile(r"GPU 0\.0 of 22\.0 GB . (2 h|1 h 5\d min) left"))
    summary.focus()
    page.keyboard.press("Enter")
    details = page.locator("#gpudesk-details")
    expect(details).to_be_visible()
    uuids = [Machine("c1", 0).path(f"/run/simulated-gpus/{n}/model").read_text().split()[1] for n in (2, 3)]
    assert details.locator("small[title]").evaluate_all("all => all.map(node => node.title)") == uuids

    other = hub.kernel("faculty1")
    other.run("import simulated_gpu; simulated_gpu.use(gb=1.5, gpu=1)")
    child = "import simulated_gpu, time; simulated_gpu.use(gb=3, load=40, gpu=1); time.sleep(999)"
    faculty.run_cell(
        "import simulated_gpu, subprocess, sys; simulated_gpu.use(gb=4); "
        f"subprocess.Popen([sys.executable, '-c', {child!r}])"
    )
    expect(details).to_contain_text("<i>model.ipynb 7.0 GB")
    expect(details).to_contain_text("Unnamed kernel 1.5 GB")
    expect(details).to_contain_text(f"Job {waiting} place 1")
    faculty.screenshot("details")
    assert faculty.accessibility_violations("#gpudesk-details", ".gpudesk-summary") == []

    details.get_by_role("button", name="Shut down <i>model.ipynb").click()
    page.get_by_role("dialog").get_by_role("button", name="Shut down").click()
    expect(summary).to_contain_text("GPU 1.5 of 22.0 GB")
    details.get_by_role("button", name=f"Cancel job {waiting}").click()
    page.get_by_role("dialog").get_by_role("button", name="Give it up").click()
    expect(details).to_contain_text("None of your jobs is waiting.")
    assert [job["id"] for job in trial.jobs("faculty1")] == [hub.job_id("faculty1")]
    assert hub.request("GET", "/user/faculty1/gpudesk/socket", hub.token("student1")).status_code == 403


def test_mig_slices_shards_and_a_missing_driver_are_read_through_nvitop(trial):
    def read(on="c2", **environment):
        done = trial.attempt("/opt/gpudesk/venv/bin/python", "-c", READ_GPUS, json.dumps(environment), on=on)
        assert done.stderr == ""
        return json.loads(done.stdout)

    uuids = [f"MIG-0000000{n}-0000-5000-8000-000000000000" for n in (1, 2, 3)]
    slices = Machine("c2", 0).path("/run/simulated-gpus/2/slices")
    slices.write_text("".join(f"12288 {uuid} 1g.12gb (simulated)\n" for uuid in uuids))
    try:
        readings, _ = read(CUDA_VISIBLE_DEVICES=",".join(uuids[1:]))
    finally:
        slices.unlink()
    assert [(r["uuid"], r["memory_total"], r["load"]) for r in readings] == [
        (uuid, 12 * 2**30, None) for uuid in uuids[1:]
    ]
    (shard,), _ = read(CUDA_VISIBLE_DEVICES="1", SLURM_SHARDS_ON_NODE="2")
    assert (shard["is_shared"], shard["load"]) == (True, 0)
    assert "no working NVIDIA driver" in read(on="interface", CUDA_VISIBLE_DEVICES="0")[1]
    assert "does not list" in read(CUDA_VISIBLE_DEVICES="7")[1]


@pytest.mark.long
def test_warnings_come_before_the_time_limit_files_are_saved_and_extend_works(trial, hub, visit):
    job_id = hub.start("student1", hours=0.25)
    student = visit("student1")
    student.open_notebook(hub, "student1")
    expect(student.toast(re.compile(r"time limit in 1\d min"))).to_be_visible()

    expect(student.run_cell("print('not saved', 'yet')")).to_contain_text("not saved yet")
    trial.run("scontrol", "update", f"job={job_id}", "timelimit=2")
    last_warning = student.toast(re.compile("time limit in [12] min"))
    expect(last_warning).to_contain_text("Your open files are saved.")
    until(
        lambda: "not saved yet" in hub.request("GET", "/user/student1/api/contents/work.ipynb").text,
        seconds=20,
    )
    student.screenshot("time-warning")
    last_warning.get_by_role("button", name="Extend by 1 hour").dblclick()
    expect(student.page.locator(".gpudesk-summary")).to_contain_text(re.compile(r"1 h( \d min)? left"))
    expect(student.toast("time limit")).to_have_count(0)
    assert trial.run("squeue", "--noheader", "--format=%l", f"--job={job_id}") == "1:02:00"

    extend = f"/services/gpudesk/api/jobs/{job_id}/extend"
    assert hub.request("POST", extend, hub.token("student1"), json={"hours": 100}).json()["message"] == (
        "Your notebook runs 6 h 58 min longer. A notebook of yours may run for 8 hours at most."
    )
    # Until then the portal takes the next click for the second half of a double click.
    until(lambda: not hub.request("POST", extend, hub.token("student1"), json={"hours": 1}).ok)
    student.page.locator(".gpudesk-summary").click()
    student.page.locator("#gpudesk-details").get_by_role("button", name="Extend by 1 hour").click()
    expect(student.page.get_by_role("dialog")).to_contain_text("8 hours at most")
    assert trial.run("squeue", "--noheader", "--format=%l", f"--job={job_id}") == "8:00:00"


@pytest.mark.long
def test_the_panel_and_a_dialog_lead_to_the_help_address(trial, hub, visit, request):
    address = "https://help.example.edu/gpu?a=1&b=2"
    notice = {"text": "Disks are slow. Tell the administrator if it hurts.", "end": f"{IN_THREE_WEEKS}T08:00"}
    assert hub.act("admin1", "maintenance", "announce-to-all", **notice) == DONE
    number = re.findall(r'name="notice" value="(\d+)"', hub.page("admin1", "maintenance").text)[-1]
    request.addfinalizer(
        lambda: until(lambda: hub.act("admin1", "maintenance", "remove-notice", notice=number) == DONE)
    )
    with trial.site_setting("portal", pages={"help": address}), trial.without("worker"):
        hub.start("student1")
        student = visit("student1")
        student.until_in_lab()
        expect(
            student.toast("Disks are slow").get_by_role("button", name="Ask the administrator")
        ).to_be_visible()
        student.toast("Disks are slow").locator(".jp-Notification-Toast-Close").click()
        student.page.locator(".gpudesk-summary").click()
        details = student.page.locator("#gpudesk-details")
        expect(details.get_by_role("link", name="Ask the administrator")).to_have_attribute("href", address)
        details.get_by_role("button", name="Extend by 1 hour").click()
        link = student.page.get_by_role("dialog").get_by_role("link", name="tell the administrator")
        expect(link).to_have_attribute("href", address)
        expect(student.page.get_by_role("dialog")).to_contain_text("That did not work")
        student.screenshot("help-in-a-dialog")


@pytest.mark.long
def test_a_preemption_warns_and_saves(trial, hub, visit):
    with trial.preemption():
        trial.run("sacctmgr", "-i", "modify", "qos", "gpudesk-faculty", "set", "GraceTime=60")
        try:
            job_id = hub.start("faculty1")
            faculty = visit("faculty1")
            faculty.open_notebook(hub, "faculty1")
            expect(faculty.run_cell("print('before the', 'warning')")).to_contain_text("before the warning")
            trial.sbatch("faculty2", "--qos=test-urgent", "--gres=gpu:8")
            expect(faculty.toast("for a more important job")).to_be_visible()
            until(lambda: "before the warning" in trial.run("cat", "/home/faculty1/work.ipynb"), seconds=20)

            expect(faculty.run_cell("when = 'moment'; print('at the last', when)")).to_contain_text(
                "at the last moment"
            )
            trial.run("scancel", job_id)
            expect(faculty.page.get_by_role("dialog")).to_contain_text("Your open files are saved.")
            expect(faculty.page.get_by_role("dialog")).to_contain_text("variables of work.ipynb are kept")
            assert "at the last moment" in trial.run("cat", "/home/faculty1/work.ipynb")
        finally:
            trial.run("sacctmgr", "-i", "modify", "qos", "gpudesk-faculty", "set", "GraceTime=-1")


@pytest.mark.long
def test_idle_gpus_go_back_to_the_queue_and_working_ones_do_not(trial, hub, visit):
    with trial.site_setting(idle={"minutes": 1.4, "minutes_while_others_wait": 0.3, "warning_minutes": 0.15}):
        forgetful, busy, on_gpu, in_thread, downloading = (f"student{n}" for n in (1, 2, 3, 4, 6))
        hub.start(in_thread)
        hub.kernel(in_thread).run(THREAD)
        hub.start(downloading)
        hub.terminal(downloading).run(f"setsid -f python -c '{DOWNLOAD}'")
        for name in (forgetful, busy, on_gpu):
            hub.start(name)
        hub.terminal(forgetful).send("top -d 0.5")
        idle_job = hub.start("faculty1", profile="a6000")
        hub.kernel(busy).send("import time; time.sleep(999)")
        hub.kernel(on_gpu).run("import simulated_gpu; simulated_gpu.use(gb=2, load=35)")
        student = visit(forgetful)
        student.open_notebook(hub, forgetful)
        expect(student.run_cell("%gpudesk")).to_contain_text("0.0 of 11.0 GB")
        expect(student.run_cell("answer = 6 * 7; answer")).to_contain_text("42")

        trial.fill(gpus=3)
        waiting = trial.sbatch("student5", "--gres=gpu:1")
        warning = student.toast("Others are waiting for a GPU, and yours is idle")
        expect(warning).to_be_visible()
        student.screenshot("idle-warning")
        warning.get_by_role("button", name="Keep it").click()
        holds(lambda: hub.is_ready(forgetful) and hub.is_ready("faculty1"), 12)
        # From here on the tab is forgotten, with its panel live.
        expect(student.page.get_by_role("dialog")).to_contain_text("idle while others were waiting")
        expect(student.page.get_by_role("dialog")).to_contain_text("The variables of work.ipynb are kept")
        until(
            lambda: (
                (trial.job_of("student5")["id"], trial.job_of("student5")["state"]) == (waiting, "RUNNING")
            )
        )
        hub.until_gone(forgetful)
        assert "idle while others were waiting" in hub.home(forgetful)

        hub.until_gone("faculty1")
        assert "idle for a long time" in hub.home("faculty1")
        holds(lambda: all(map(hub.is_ready, (busy, on_gpu, in_thread, downloading))), 2)
        assert "uses only the CPU" in hub.kernel(in_thread).run(NOTES)
        assert "uses only the CPU" not in hub.kernel(on_gpu).run(NOTES)
        accounted = ["sacct", "-X", "--noheader", "-P", "--format=State,JobName", f"--jobs={idle_job}"]
        until(lambda: trial.run(*accounted) == "COMPLETED|gpudesk-notebook-idle")
