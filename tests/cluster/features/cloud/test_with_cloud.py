"""Cloud bursting on profiles/osaka.toml, whose cloud nodes are real slurmd that the trial's provider starts."""

import json
import random
import re

import pytest
from playwright.sync_api import expect

from gpudesk.features.cloud.budget import longest_rental
from gpudesk_trial.cloud import PROVIDER
from support.courses import DONE
from support.trial import gpudesk
from support.waiting import until

pytestmark = pytest.mark.long
SITE = "osaka"
CONSENT = "--comment=gpudesk-cloud"
ONE_GPU = ("--gres=gpu:1", "--mem=1G", "--time=30")


@pytest.fixture(autouse=True)
def full(trial, hub):
    """The jobs that hold the four GPUs on the premises. Every cloud node is off and ready."""
    for node in trial.site.burst.nodes:
        if not states(trial, node) & {"powered_down", "powering_down"}:
            trial.run("scontrol", "update", f"node={node}", "state=power_down_force")
    until(lambda: not status(trial)["instances"], every=1)
    for node in trial.site.burst.nodes:
        until(lambda node=node: states(trial, node) & {"powered_down", "powering_down"})
        trial.attempt("scontrol", "update", f"node={node}", "state=resume")
    return [trial.fill("v100", 1), trial.fill("v100", 3)]


def status(trial):
    return json.loads(trial.run("gpudesk", "burst", "status", "--json"))


def states(trial, node):
    return set(trial.run("sinfo", "-hN", "-n", node, "-O", "StateComplete:").split("+"))


def instances(trial):
    return trial.run(PROVIDER, "running").split()


def decided(trial, subject, words):
    """Waits until the latest decision about a job or node has these words."""

    def latest():
        about_it = (
            f"{d['decision']}: {d['reason']}" for d in status(trial)["decisions"] if d["subject"] == subject
        )
        return words in (text := next(about_it, "")) and text

    return until(latest, 75, every=1.5)


def job(trial, job_id, column):
    return trial.run("squeue", "-h", "-j", job_id, "-O", f"{column}:")


def burst_setting(trial, data=None, **changes):
    sections = {"burst": trial.site.burst.model_dump(exclude_none=True) | changes}
    return trial.site_setting("worker", **sections, **({"data": data} if data else {}))


def test_a_waiting_notebook_starts_in_the_cloud_its_node_powers_down_and_a_spent_budget_stops_the_next(
    trial, hub, visit
):
    burst = trial.site.burst
    for_an_hour = burst.partitions["cloud"].per_hour * longest_rental(burst, 60) / 3600
    budget = status(trial)["spent"] + for_an_hour + 0.001
    with burst_setting(trial, monthly_budget=budget):
        student = visit("student1")
        student.card("v100").get_by_label("it may run in the cloud").check()
        assert student.accessibility_violations() == []
        student.screenshot("launch-cloud")
        student.launch("v100", hours=1)
        student.until_in_lab()
        first = trial.job_of("student1")
        assert instances(trial) == [first["node"]]
        where = "import os, socket; print(socket.gethostname(), os.environ['SLURM_JOB_PARTITION'])"
        assert hub.kernel("student1").run(where) == f"{first['node']} cloud"
        assert status(trial)["promised"] > burst.partitions["cloud"].per_hour

        extend = f"/services/gpudesk/api/jobs/{first['id']}/extend"
        refused = hub.request("POST", extend, hub.token("student1"), json={"hours": 1})
        assert (refused.status_code, job(trial, first["id"], "TimeLimit")) == (403, "1:00:00")
        assert "cloud budget" in refused.text

        hub.stop("student1")
        decided(trial, first["node"], "stopped: Slurm has powered the node down")
        assert instances(trial) == []
        assert states(trial, first["node"]) & {"powering_down", "powered_down"}

        trial.restart("worker")
        student.open("/hub/spawn")
        expect(student.card("v100").get_by_label("it may run in the cloud")).to_be_checked()
        student.launch("v100", hours=1)
        expect(student.page.locator("main")).to_contain_text("This month's cloud budget has no room for it.")
        student.screenshot("queue-cloud")
        assert job(trial, hub.job_id("student1"), "Partition") == "v100"
        assert instances(trial) == []
        assert 0 < (now := status(trial))["left"] < for_an_hour and now["promised"] == 0
        hub.stop("student1")


def test_a_job_goes_only_by_gpudesk_with_consent_and_without_data_that_must_stay(trial, hub):
    for partitions in ("cloud", "v100,cloud"):
        assert "Only gpudesk sends jobs" in trial.refusal("faculty1", f"--partition={partitions}", *ONE_GPU)
    example = trial.site.data["example"].model_dump(exclude_none=True)
    with burst_setting(trial, {"example": example | {"on_premises": True}}):
        until(lambda: "On premises only" in hub.page("student1", "data").text)
        silent = trial.sbatch("faculty1", *ONE_GPU)
        assert trial.attempt(
            "scontrol", "update", f"job={silent}", "partition=cloud", user="faculty1"
        ).returncode
        with_data = hub.submit("student1", profile="v100", cloud=True, data=["example"])
        look = ["sh", "-c", "hostname; ls /data/example/"]
        run = trial.attempt("gpudesk", "run", "--cloud", "--wait", "--", *look, user="student2")
        assert re.search(r"^cloud\d\n.*Permission denied", run.stdout, re.M), run.stdout + run.stderr
        decided(trial, silent, "stays: Its owner has not allowed the cloud")
        decided(trial, with_data, "stays: The data set example may not leave the premises")
        assert [job(trial, one, "Partition") for one in (silent, with_data)] == ["v100", "v100"]
        hub.stop("student1")


def test_jobs_whose_nodes_fail_to_boot_return_to_their_places(trial, hub, full):
    # For one node the provider fails at once. The other's instance never answers.
    broken = ["sh", "-c", '[ "$0" = cloud2 ] || { echo No capacity >&2; exit 1; }']
    with burst_setting(trial, commands=trial.site.burst.commands.model_dump() | {"start": broken}):
        with trial.without("worker"):
            ahead = trial.sbatch("faculty1", *ONE_GPU)
            notebook = hub.submit("student1", profile="v100", cloud=True)
            batch = trial.sbatch("student2", *ONE_GPU, CONSENT)
            behind = trial.sbatch("student3", *ONE_GPU)
        for job_id in (notebook, batch):
            decided(trial, job_id, "returned: Its cloud node did not start")
        decided(trial, "cloud1", "stopped: The cloud provider failed (No capacity)")
        decided(trial, "cloud2", "stopped")
        assert (
            hub.event("student1", lambda event: "back in its place" in event["message"])["job_id"] == notebook
        )
        until(lambda: "cloud1 is down" in trial.mail_to("admin1"))
        assert status(trial)["promised"] == 0

    line, holder = [ahead, notebook, batch, behind], full[0]
    while line:
        trial.run("scancel", holder)
        running = until(lambda: [j for j in trial.jobs() if j["id"] in line and j["state"] == "RUNNING"])
        holder = line.pop(0)
        assert [(one["id"], one["node"]) for one in running] == [(holder, "gpu1")]


def test_no_instance_is_left_running_while_the_worker_is_down_or_when_nobody_ordered_it(trial, hub):
    job_id = trial.sbatch("faculty1", *ONE_GPU, CONSENT)
    until(lambda: job(trial, job_id, "State") == "RUNNING")
    (node,) = instances(trial)
    (other,) = trial.site.burst.nodes.keys() - {node}
    with trial.without("worker"):
        trial.run("scancel", job_id)
        decided(trial, node, "stopped")
        assert instances(trial) == []
        trial.run(PROVIDER, "start", other)
    decided(trial, other, "stopped: Nobody had ordered it")
    assert instances(trial) == []
    until(lambda: f"An instance of {other} runs" in trial.mail_to("admin1"))


def test_the_operator_picks_a_point_on_a_trained_front_and_a_dry_run_only_logs(trial, hub, visit, tmp_path):
    chance, trace, policy = random.Random(0), tmp_path / "trace.csv", tmp_path / "policy.json"
    rows = [f"{600 * n},{chance.randint(600, 4000)},{chance.choice([1, 1, 2])}" for n in range(100)]
    trace.write_text("\n".join(["submit_s,duration_s,gpus", *rows]))
    gpudesk("burst", "train", str(trace), "--gpus=4", "--budget=100", "--policy=pcn", f"--output={policy}")
    path = "/etc/gpudesk/burst-policy.json"
    with trial.file(path, policy.read_text()), burst_setting(trial, policy=path, dry_run=True):
        assert hub.page("student1", "cloud").status_code == 403
        assert hub.act("student1", "cloud", "choose-cloud-point", point="pause")[0] == 403
        job_id = trial.sbatch("faculty1", *ONE_GPU, CONSENT)
        decided(trial, job_id, "would go: The policy sends it at once")
        assert hub.act("admin1", "cloud", "choose-cloud-point", point="pause") == DONE
        decided(trial, job_id, "stays: The administrator has paused the cloud")

        admin = visit("admin1")
        admin.go_to("Cloud")
        # After the pause and the fixed wait, the cheapest point.
        admin.page.get_by_role("radio").nth(2).check()
        admin.page.get_by_role("button", name="Use this").click()
        expect(admin.page.get_by_role("status")).to_contain_text("The policy now aims at")
        # It draws its answer.
        decided(trial, job_id, ": The policy ")
        admin.page.reload()
        expect(admin.page.get_by_role("radio").nth(2)).to_be_checked()
        expect(admin.page.get_by_role("region", name="Decisions")).to_contain_text("has paused the cloud")
        assert admin.accessibility_violations() == []
        admin.screenshot("cloud")
        assert (job(trial, job_id, "Partition"), instances(trial)) == ("v100", [])
        trial.cancel_every_job()
        assert hub.act("admin1", "cloud", "choose-cloud-point", point="wait") == DONE
