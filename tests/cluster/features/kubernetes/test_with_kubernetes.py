"""One hub for Slurm and Kubernetes, on a real API server, scheduler and kubelet. The GPUs are simulated."""

import json
import re
from contextlib import suppress
from datetime import date, timedelta

import pytest
import requests
from playwright.sync_api import expect

from support.kubernetes import Cluster
from support.trial import SHARED_LIMIT
from support.waiting import until

pytestmark = pytest.mark.long
SITE = "smart"
WHO_AND_WHERE = """
import getpass, grp, json, os, sys
status = dict(line.split(":\\t") for line in open("/proc/self/status").read().splitlines() if ":\\t" in line)
print(json.dumps({
    "ids": [os.getuid(), os.getgid()],
    "groups": sorted(grp.getgrgid(gid).gr_name for gid in os.getgroups()),
    "powers": [int(status["CapBnd"], 16), status["NoNewPrivs"]],
    "python": sys.base_prefix,
    "homes": os.listdir("/home"),
    "data": [os.path.exists("/data/example/README.txt"), bool(os.statvfs("/data/example").f_flag & os.ST_RDONLY)],
}))
"""
ENROL_AS = """
import json, os, ssl, urllib.request
claim = {{"launch": {launch!r}, "job_id": "notebook-" + {launch!r}, "restarts": 0, "secret": 16 * "s"}}
proof = {{"Authorization": "Bearer " + open(os.environ["GPUDESK_POD_TOKEN"]).read()}}
request = urllib.request.Request({url!r}, json.dumps(claim).encode(), proof)
try:
    urllib.request.urlopen(request, context=ssl._create_unverified_context())
except urllib.error.HTTPError as error:
    print(error.code, error.read().decode())
"""


@pytest.fixture
def cluster(trial, hub):
    yield (cluster := Cluster(trial))
    hub.stop_all()
    cluster.delete_every_pod()


def pod_of(cluster, user):
    return next((p for p in cluster.pods() if p["metadata"]["annotations"]["gpudesk/user"] == user), None)


def ask_for_pod(hub, cluster, user, **options):
    """Returns the pod's name as soon as there is one."""
    hub.api("POST", f"users/{user}")
    with suppress(requests.ReadTimeout):
        hub.api("POST", f"users/{user}/server", json={"profile": "rtx6000", **options}, timeout=0.3)
    return until(lambda: pod_of(cluster, user))["metadata"]["name"]


def test_a_student_waits_for_a_pod_works_in_it_and_meets_the_time_limit(trial, hub, cluster, visit):
    name = trial.new_person("students")
    student = visit(name)
    with cluster.other_pod("training", gpus=2):
        until(
            lambda: student.page.reload() and "0 of 2 free" in student.card("rtx6000").inner_text(), every=1
        )
        expect(student.card("v100")).to_contain_text("2 of 2 free")
        student.screenshot("launch-with-kubernetes")
        student.card("rtx6000").get_by_label("example").check()
        student.launch("rtx6000", hours=3)
        expect(student.page.locator("#reason")).to_have_text("The GPUs that it needs are in use.")
        student.screenshot("waiting-for-kubernetes")
    student.until_in_lab()

    student.open_notebook(hub, name)
    panel = student.run_cell("%gpudesk")
    expect(student.run_cell("open('from-pod.txt', 'w').write('hello'); print(6 * 7)")).to_contain_text("42")
    expect(panel).to_contain_text("0.0 of 24.0 GB")
    expect(panel).to_contain_text(re.compile(r"GPUs 1 of 1.*GPU hours this week 0 of 40"))
    expect(panel).to_contain_text(re.compile(r"Time left (3 h|2 h 5\d min)"))
    expect(panel.get_by_role("button", name="Extend")).to_have_count(0)
    student.screenshot("notebook-on-kubernetes")
    assert trial.run("stat", "--format=%U", f"/home/{name}/from-pod.txt") == name

    seen = json.loads(hub.kernel(name).run(WHO_AND_WHERE))
    assert seen["ids"] == [int(trial.run("id", option, name)) for option in ("-u", "-g")]
    assert "students" in seen["groups"] and "faculty" not in seen["groups"]
    assert seen["powers"] == [0, "1"]
    assert (seen["python"], seen["homes"], seen["data"]) == ("/usr", [name], [True, True])
    own = hub.kernel(name).run("import sys; print(sys.prefix)")
    assert f"/home/{name}/.gpudesk/packages/image-base/" in own
    assert hub.terminal(name).run("python -c 'import sys; print(sys.prefix)'") == own
    pod = pod_of(cluster, name)
    assert pod["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "1"
    assert pod["spec"]["activeDeadlineSeconds"] == 3 * 3600
    assert "JUPYTERHUB" not in json.dumps(pod["spec"])
    second = hub.ask(name, "second", profile="rtx6000")
    assert "may have 1 GPU notebook on Kubernetes" in second.json()["message"]

    cluster.kubectl("patch", "pod", pod["metadata"]["name"], '--patch={"spec": {"activeDeadlineSeconds": 5}}')
    expect(student.page.get_by_role("dialog")).to_contain_text("Kubernetes is ending its pod")
    hub.until_gone(name)
    assert "reached its time limit" in hub.home(name)
    until(lambda: not cluster.pods())
    report = json.loads(trial.run("gpudesk", "usage", "--json", "--user", name))
    assert [(row["name"], row["jobs"]) for row in report["by"]["source"] if row["jobs"]] == [
        ("kubernetes", 1)
    ]
    assert [row["name"] for row in report["by"]["group"]] == ["students"]


def test_a_data_set_in_a_closed_folder_is_reached_with_the_users_own_rights(trial, hub, cluster):
    name = trial.new_person("students")
    trial.run("sh", "-c", "chgrp students /data/sets && chmod 750 /data/sets")
    try:
        hub.start(name, profile="rtx6000", data="example")
        (container,) = pod_of(cluster, name)["spec"]["containers"]
        assert not [mount for mount in container["volumeMounts"] if "sets" in mount.get("subPath", "")]
        rights = "[os.access('/data/example/README.txt', right) for right in (os.R_OK, os.W_OK)]"
        assert (
            hub.kernel(name).run(f"import os; print(os.getcwd(), {rights})") == f"/home/{name} [True, False]"
        )
    finally:
        trial.run("sh", "-c", "chgrp root /data/sets && chmod 755 /data/sets")


def test_what_is_not_offered_starts_nothing(trial, hub, cluster):
    for profile in ("local", "", None, ["rtx6000"], "RTX6000"):
        message = hub.refusal("student1", profile=profile)
        assert "There is no profile" in message and "cpu, v100, rtx6000" in message
    for options, words in [
        ({"profile": "course:rtx6000"}, "not open to your groups"),
        ({"profile": "a100"}, "not open to your groups"),
        ({"gpus": 2}, "cannot have 2 GPUs"),
        ({"hours": 9}, "Choose from 0.25 to 8 hours"),
        ({"image": "example/other:1"}, "is not open to you"),
        ({"data": "secret"}, "There is no data set"),
        ({"uid": 0}, "There is no option"),
        ({"cloud": True}, "has no cloud nodes"),
    ]:
        assert words in hub.refusal("student1", **{"profile": "rtx6000", **options})
    assert (cluster.pods(), trial.jobs(), hub.servers()) == ([], [], {})
    assert trial.attempt("pgrep", "--full", "jupyterhub-singleuser").returncode == 1


def test_jobs_and_pods_outlive_the_hub_and_the_api_server(trial, hub, cluster):
    with trial.site_setting(kubernetes={}):
        hub.start("student1", profile="v100")
        assert "There is no profile" in hub.refusal("student2", profile="rtx6000")
        holder = trial.sbatch("faculty2", "--gres=gpu:v100:1")
        hub.submit("student2", profile="v100")
    # The hub has the wrapper again, and both were saved without it.
    assert hub.position("student2") == 1
    hub.start("faculty1", profile="rtx6000", gpus=2)
    kernel = hub.kernel("faculty1")
    ask_for_pod(hub, cluster, "student4")
    hub.stop("student4")
    until(lambda: not pod_of(cluster, "student4"))
    waiting = ask_for_pod(hub, cluster, "student3")
    url = f"https://{trial.site.hub.host}:{trial.site.hub.enrolment_port}/pod/enrol"
    answer = kernel.run(ENROL_AS.format(launch=waiting.removeprefix("notebook-"), url=url))
    assert answer.startswith("403") and "its token is this pod's" in answer

    with trial.without("kubernetes"):
        trial.kill("hub")
        trial.run("scancel", holder)
        trial.start("hub")
        hub.until_ready("student2")
        until(lambda: "Kubernetes is not answering" in hub.home("student3"))
        assert hub.kernel("faculty1", id=kernel.id).run("print(claim['restarts'])") == "0"
        hub.stop("faculty1")
    hub.until_ready("student3")
    assert [pod["metadata"]["name"] for pod in cluster.pods()] == [waiting]
    for user in ("student1", "student2", "student3"):
        assert hub.kernel(user).run("import getpass; print(getpass.getuser())") == user

    cluster.delete_every_pod()
    hub.until_gone("student3")
    assert "deleted from outside the hub" in hub.home("student3")
    hub.stop("student2")
    hub.start("student3", profile="v100")
    trial.run("scancel", hub.job_id("student3"))
    hub.until_gone("student3")
    assert "cancelled from outside the hub" in hub.home("student3")


def test_an_idle_pod_gives_its_gpus_to_one_that_waits(trial, hub, cluster):
    idle = {"minutes": 60, "minutes_while_others_wait": 0.1, "warning_minutes": 0.05}
    settings = 'c.Spawner.environment = {"GREETING": "hello"}\nc.KubeSpawner.extra_labels = {"team": "hpc"}'
    with trial.site_setting(idle=idle), trial.hub_setting(settings):
        hub.start("faculty1", profile="rtx6000", gpus=2)
        # With a panel open, the notebook asks the portal more often.
        code = "%gpudesk\nimport os; print(os.environ['GREETING'], os.environ['CUDA_VISIBLE_DEVICES'])"
        assert hub.kernel("faculty1").run(code) == "hello 0,1"
        assert pod_of(cluster, "faculty1")["metadata"]["labels"]["team"] == "hpc"
        ask_for_pod(hub, cluster, "student1")
        token = hub.token("student1")
        (job,) = until(lambda: hub.me(token).json()["kubernetes"]["jobs"])
        assert (job["state"], job["partition"]) == ("PENDING", "smart")
        hub.until_ready("student1")
        hub.until_gone("faculty1")
        assert "idle while others were waiting" in hub.home("faculty1")
        hub.stop("student1")


def test_doctor_names_a_missing_right_and_so_does_the_start(trial, hub, cluster):
    def verdicts():
        checks = json.loads(trial.attempt("gpudesk", "doctor", "--json").stdout)["checks"]
        return {one["check"]: one for one in checks if one["server"] == "smart"}

    cluster.kubectl("delete", "rolebinding", "gpudesk-hub")
    try:
        found = verdicts()
        assert [one["status"] for one in found.values()] == ["failed", "ok"]
        assert "cannot create resource" in found["kubernetes"]["message"]
        assert "gpudesk site kubernetes smart" in found["kubernetes"]["mend"]
        assert "Kubernetes refused" in hub.refusal("student1", profile="rtx6000")
    finally:
        cluster.kubectl("apply", "--filename=-", stdin=trial.run("gpudesk", "site", "kubernetes", "smart"))
    assert [one["status"] for one in verdicts().values()] == ["ok", "ok"]


def test_one_limit_holds_for_pods_and_jobs_together(trial, hub, cluster):
    def hours_in_slurm():
        listed = trial.run("sacctmgr", "-nP", "show", "association", f"user={name}", "format=GrpTRESMins")
        return int(listed.partition("=")[2]) / 60_000

    name, gpu = trial.new_person("students"), ("--gres=gpu:v100:1",)
    job = trial.sbatch(name, *gpu, "--time=60")
    until(lambda: trial.states(job) == ["RUNNING"])
    assert "0 on Kubernetes and 1 in Slurm" in hub.refusal(name, profile="rtx6000")
    trial.run("scancel", job)
    until(lambda: not trial.jobs(name))

    hub.start(name, profile="rtx6000", hours=8)
    until(lambda: hours_in_slurm() == pytest.approx(32, abs=0.05))
    assert trial.refusal(name, *gpu)
    assert "1 on Kubernetes" in hub.refusal(name, server="second", profile="v100")
    assert hub.me(hub.token(name)).json()["quota"]["gpus"] == {"used": 1, "limit": 1}
    hub.stop(name)
    until(lambda: 39.9 < hours_in_slurm() <= 40)
    assert trial.states(trial.sbatch(name, *gpu)) == ["RUNNING"]


def test_beside_a_pod_two_accounts_take_turns_at_the_gpu_that_is_left(trial, hub, cluster):
    students = {
        "profiles": ["cpu", "v100"],
        "max_hours": 8,
        "max_gpus": 2,
        "gpu_hours": 40,
        "images": ["base"],
    }
    groups = {"faculty": trial.site.groups["faculty"].model_dump(exclude_defaults=True), "students": students}
    with trial.site_setting("worker", groups=groups), trial.hub_setting(""):
        name = trial.new_person("students")
        trial.run(
            "gpudesk",
            "exception",
            "add",
            name,
            "--profile=a100",
            f"--until={date.today() + timedelta(1)}",
            "--reason=A test",
        )
        hub.start(name, profile="rtx6000")
        until(
            lambda: (
                "billing"
                in trial.run("sacctmgr", "-nP", "show", "association", f"user={name}", "format=GrpTRES")
            )
        )
        other = trial.sbatch(name, "--gres=gpu:a100:1", "--account=gpudesk.exception.a100", "--time=30")
        until(lambda: trial.states(other) == ["RUNNING"], 120)
        own, without_gpu = (
            trial.sbatch(name, "--gres=gpu:v100:1", "--time=30"),
            trial.sbatch(name, "--time=30"),
        )
        assert trial.states(own, without_gpu) == [SHARED_LIMIT, "RUNNING"]
        trial.run("scancel", other)
        until(lambda: trial.states(own) == ["RUNNING"], 120)
        assert trial.states(trial.sbatch(name, "--time=30")) == ["RUNNING"]
        other = trial.sbatch(name, "--gres=gpu:a100:1", "--account=gpudesk.exception.a100", "--time=30")
        assert trial.states(other) == [SHARED_LIMIT]
        hub.stop(name)
        until(lambda: trial.states(own, other) == ["RUNNING"] * 2, 120)
