"""Something that gpudesk depends on, or the hub itself, goes away and comes back."""

import json

import pytest
from playwright.sync_api import expect

from support.waiting import holds, until

pytestmark = pytest.mark.usefixtures("quick_hub")


@pytest.mark.parametrize("how", [pytest.param("stopped", marks=pytest.mark.long), "killed"])
def test_notebooks_outlive_the_hub(trial, hub, visit, how):
    trial.fill(gpus=7)
    jobs = {"student1": hub.start("student1")}
    trial.sbatch("faculty2", "--gres=gpu:7", "--mem=1G")
    jobs |= {name: hub.submit(name) for name in ("student2", "student3", "student4")}
    kernel = hub.kernel("student1")
    kernel.run("kept = 42")
    waiting = visit("student2")
    expect(waiting.page.locator("#headline")).to_contain_text("place 2")

    # A reload could meet a hub that is going down, and end on the proxy's error page.
    waiting.page.evaluate("window.neverReloaded = true")
    trial.stop("hub") if how == "stopped" else trial.kill("hub")
    assert kernel.run("print(kept)") == "42"
    expect(waiting.page.locator("#notes")).to_contain_text("You keep your place")
    trial.start("hub")
    assert {name: hub.job_id(name) for name in jobs} == jobs
    assert [hub.position(name) for name in ("student2", "student3", "student4")] == [2, 3, 4]
    assert hub.is_ready("student1")
    hub.stop("student4")
    assert trial.jobs("student4") == []
    expect(waiting.page.locator("#notes")).to_be_empty()
    assert waiting.page.evaluate("window.neverReloaded")

    with trial.without("hub"):
        trial.run("scancel", "--user=faculty2")
        until(lambda: [trial.job_of(name)["state"] for name in ("student2", "student3")] == ["RUNNING"] * 2)
    waiting.until_in_lab()
    hub.until_ready("student3")
    assert {job["user"]: job["id"] for job in trial.jobs()} == {name: jobs[name] for name in list(jobs)[:3]}
    assert kernel.run("print(kept)") == "42"


def test_notebooks_outlive_the_proxy(trial, hub):
    ending = hub.start("student1")
    blocker = trial.fill(gpus=7)
    queued = hub.submit("student2")
    log_start = len(trial.log("hub"))
    with trial.without("proxy"):
        trial.run("scancel", ending, blocker)
        until(lambda: trial.log("hub")[log_start:].count("The proxy is down") >= 2, seconds=90)
    until(lambda: hub.request("GET", "/user/student2/api/status").ok)
    assert (hub.job_id("student2"), hub.server("student1")) == (queued, None)


@pytest.fixture
def in_use(trial, hub, visit):
    """A notebook runs, and the owner of another watches the queue page."""
    running = hub.start("student1")
    blocker = trial.fill(gpus=7)
    queued = hub.submit("student2")
    page = visit("student2").page
    expect(page.locator("#headline")).to_contain_text("place 1")

    def all_are_kept():
        jobs = hub.job_id("student1"), hub.job_id("student2")
        return hub.is_ready("student1") and jobs == (running, queued)

    return page, blocker, all_are_kept


@pytest.mark.parametrize(
    "faults",
    [
        pytest.param(["echo gibberish"], id="nonsense"),
        pytest.param(
            ["exec sleep 20", "echo 'squeue: error: the moon is full' >&2; exit 1"],
            id="hang and error",
            marks=pytest.mark.long,
        ),
    ],
)
def test_a_failing_squeue_drops_no_notebook(trial, in_use, faults):
    page, _, all_are_kept = in_use
    for fault in faults:
        with trial.wrapped("squeue", fault):
            expect(page.locator("#notes")).to_contain_text("seconds old")
            holds(all_are_kept, 2)
        expect(page.locator("#notes")).to_be_empty()


def test_without_slurmctld_notebooks_are_kept_and_new_requests_wait(trial, hub, visit, in_use):
    page, blocker, all_are_kept = in_use
    with trial.without("slurmctld"):
        trial.restart("hub")
        assert all_are_kept()
        expect(page.locator("#notes")).to_contain_text("Slurm is not answering")
        late = visit("student3")
        expect(late.page.locator("main")).to_contain_text("Slurm is not answering")
        late.launch("cpu")
        expect(late.page.locator("#reason")).to_contain_text("you need not send it again")
        assert all_are_kept()
        assert hub.kernel("student1").run("print(1 + 1)") == "2"
    late.until_in_lab()
    assert all_are_kept()
    assert len(trial.jobs("student3")) == 1
    trial.run("scancel", blocker)
    hub.until_ready("student2")


def test_notebooks_go_on_without_freeipa(trial, hub):
    def health():
        reply = hub.request("GET", "/services/gpudesk/health")
        return reply.status_code, reply.json()["checks"]["freeipa"]

    hub.start("student1")
    session, _ = hub.log_in("student1")
    token = hub.token("student1")
    with trial.without("freeipa"):
        # A new hub knows nobody, so it has to ask.
        trial.restart("hub")
        _, reply = hub.log_in("student2")
        assert reply.status_code == 503
        assert "directory (FreeIPA) cannot be reached" in reply.text
        assert "Running on c1" in session.get(f"{trial.url}/hub/home").text
        assert hub.request("GET", "/user/student1/api/contents", token).ok
        assert hub.kernel("student1").run("print(1 + 1)") == "2"
        refused = hub.ask("student2", profile="cpu")
        assert (refused.status_code, "cannot be reached" in refused.text) == (503, True)
        until(lambda: health() == (503, False))
    until(lambda: hub.log_in("student2")[1].ok)
    until(lambda: health() == (200, True))
    assert hub.is_ready("student1")


def test_notebooks_start_and_run_without_portal_worker_and_accounting(trial, hub):
    with trial.without("portal", "worker", "slurmdbd"):
        trial.restart("hub")
        hub.start("student1")
        shown = hub.kernel("student1").run(
            "import time; from gpudesk_notebook import panel; time.sleep(3); print(panel())"
        )
        hub.stop("student1")
    assert "0.0 of 11.0 GB" in shown
    assert "The portal is not answering" in shown


@pytest.mark.long
def test_under_private_data_notebooks_run_and_nothing_unseen_is_claimed(trial, hub):
    def doctor():
        checks = json.loads(trial.attempt("gpudesk", "doctor", "--json").stdout)["checks"]
        return {check["check"]: check for check in checks if check["status"] in ("failed", "warning")}

    with trial.slurm_setting("PrivateData=jobs,nodes,partitions,usage"):
        trial.restart("portal")
        hub.start("student1")
        trial.fill(gpus=7)
        hub.submit("student2")
        assert hub.event("student2", lambda event: "place unknown" in event["message"])["position"] is None
        token = hub.token("student2")
        until(lambda: "places in the queue are unknown" in (hub.me(token).json()["notice"] or ""))
        assert "Slurm hides its nodes" in hub.page("student2", "cluster").text
        (own,) = json.loads(trial.run("gpudesk", "status", "--json", user="student2"))["jobs"]
        assert (own["state"], own["position"]) == ("PENDING", None)
        found = doctor()
        assert (
            "PrivateData=jobs,nodes,partitions,usage hides from gpudesk-hub" in found["hub-view"]["message"]
        )
        assert {check["status"] for check in found.values()} == {"warning"}
        trial.run("scancel", "--user=student1")
        hub.until_gone("student1")
        assert "cancelled from outside" in hub.home("student1")
        hub.until_ready("student2")

        trial.run("sacctmgr", "-i", "add", "user", "gpudesk-hub", "account=root", "adminlevel=operator")
        try:
            hub.submit("student3")
            assert hub.position("student3") == 1
            assert doctor().keys() & {"hub-view", "portal-view"} == {"portal-view"}
        finally:
            trial.run("sacctmgr", "-i", "delete", "user", "gpudesk-hub")
    # It would take two minutes to notice.
    trial.restart("portal")


@pytest.mark.long
def test_a_job_that_starts_while_the_hub_stays_down_gives_its_gpu_back(trial, hub):
    """With the job's real script, whose sleeps are skipped once it waits for the hub."""
    blocker = trial.fill()
    job_id = hub.submit("student1")
    with trial.without("hub"):
        trial.run("scancel", blocker)
        log = f"/home/student1/.gpudesk/logs/{job_id}.log"
        until(lambda: "waiting for the hub" in trial.attempt("cat", log).stdout)
        skip = "for n in $(seq 200); do kill $(pgrep -u student1 -x sleep); sleep 0.02; done"
        until(lambda: trial.attempt("sh", "-c", skip, on="c1") and not trial.jobs("student1"))
    hub.until_gone("student1")
    home = hub.home("student1")
    assert "had not reached the hub after 10 minutes" in home and "waiting for the hub" in home
