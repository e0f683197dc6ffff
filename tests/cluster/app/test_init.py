"""`gpudesk init` on a cluster with accounts of its own, and a hub that runs on the file that it writes."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from gpudesk.app.site import load_site
from gpudesk_trial.machines import INTERFACE
from support.waiting import until

pytestmark = pytest.mark.long
PARTITION = "Teaching"


@pytest.fixture(scope="module")
def own(trial):
    """A group, with an account, a QOS and a partition that an administrator has made by hand."""
    name = f"physics{secrets.token_hex(2)}"
    student, path = trial.new_person(name, in_slurm=False), f"/tmp/{name}.toml"
    for step in (
        f"add qos {name} Flags=DenyOnLimit MaxWall=05:00:00 MaxTRESPU=gres/gpu=2 MaxTRES=mem=60G",
        f"add account {name} QOS={name} MaxJobs=3 GrpTRESMins=gres/gpu=1200",
        f"add user {student} account={name}",
    ):
        trial.run("sacctmgr", "-i", *step.split())
    partition = f"PartitionName={PARTITION} Nodes=c1,c2 MaxTime=03:00:00 AllowAccounts={name}"
    try:
        until(lambda: name in trial.run("scontrol", "show", "assoc_mgr", "flags=assoc", f"users={student}"))
        trial.run("scontrol", "create", *partition.split())
        yield SimpleNamespace(name=name, student=student, path=path, said=trial.run("gpudesk", "init", path))
    finally:
        trial.cancel_every_job()
        INTERFACE.path(path).unlink(missing_ok=True)
        until(
            lambda: "in use" not in trial.attempt("scontrol", "delete", f"PartitionName={PARTITION}").stderr
        )
        for what in (f"user {student}", f"account {name}", f"qos {name}"):
            until(
                lambda what=what: "job" not in trial.attempt("sacctmgr", "-i", "delete", *what.split()).stderr
            )
        trial.ipa("group_del", name)


@contextmanager
def running_on(trial, text):
    def restart():
        with ThreadPoolExecutor() as threads:
            list(threads.map(trial.restart, ("hub", "portal", "worker")))

    try:
        with trial.file("/etc/gpudesk/site.toml", text):
            restart()
            yield
    finally:
        restart()


def accounting(trial):
    return [trial.run("sacctmgr", "-nP", "show", what) for what in ("qos", "account", "association")]


def test_the_first_file_matches_the_cluster_and_is_never_overwritten(trial, own):
    path = INTERFACE.path(own.path)
    site, text = load_site(str(path)), path.read_text()
    for name, node in trial.site.nodes.items():
        assert site.nodes[name].model_dump(include={"cpus", "memory_gb", "gpus"}) == node.model_dump(
            include={"cpus", "memory_gb", "gpus"}
        )
    assert {name: partition.nodes for name, partition in site.partitions.items()} == {
        "rtx2080ti": ["c1"],
        "a6000": ["c2"],
        PARTITION: ["c1", "c2"],
    }
    assert site.gpus == trial.site.gpus
    assert (site.hub.host, site.freeipa.server) == (trial.site.hub.host, trial.site.freeipa.server)
    assert site.admin_groups == ["gpudesk-admins"]
    assert {group: site.partitions_of(group) for group in ("faculty", own.name)} == {
        "faculty": {"rtx2080ti", "a6000"},
        own.name: {"rtx2080ti", "a6000", PARTITION},
    }, text
    assert (site.groups[own.name].max_hours, own.name in own.said) == (5, True)
    again = trial.attempt("gpudesk", "init", own.path)
    assert (again.returncode, "exists already" in again.stderr, path.read_text()) == (1, True, text)


def test_a_student_gets_a_notebook_under_the_sites_own_account_and_limits(trial, hub, visit, own):
    # With room in the file, every limit below is Slurm's.
    text = INTERFACE.path(own.path).read_text().replace("max_hours = 5\n", "max_hours = 24\n")
    with running_on(trial, text):
        before = accounting(trial)
        assert "nothing to apply" in trial.run("gpudesk", "policy", "apply")
        student = visit(own.student)
        card = student.card("rtx2080ti-teaching")

        def offered(choice):
            student.open("/hub/spawn")
            return card.locator(f'select[name="{choice}"] option').all_inner_texts()

        until(lambda: offered("hours") == ["1", "2", "3"])
        assert offered("gpus") == ["1", "2"]
        expect(student.card("a6000-teaching")).to_contain_text("60 GB of RAM")
        student.screenshot("existing-accounts")
        assert "Choose from 0.25 to 3 hours" in hub.refusal(
            own.student, profile="rtx2080ti-teaching", hours=4
        )
        student.open("/hub/rules")
        expect(student.page.locator("main")).to_contain_text("You may hold 2 GPUs at a time")
        student.screenshot("existing-accounts-rules")

        job_id = hub.start(own.student, profile="rtx2080ti-teaching", hours=1)
        asked = trial.run("squeue", "-h", "-j", job_id, "-o", "%P %a %q %b").split()
        assert asked == [PARTITION, own.name, own.name, "gres/gpu:rtx2080ti:1"]

        token = hub.token(own.student)
        quota = until(lambda: (q := hub.me(token).json()["quota"]) and (q["gpus"] or {}).get("used") and q)
        assert (quota["gpus"], quota["gpu_jobs"]) == ({"used": 1, "limit": 2}, {"used": 1, "limit": 3})
        assert (quota["gpu_hours"]["limit"], quota["max_hours"]) == (20, 3)
        assert "GPUs: 1 of 2" in trial.run("gpudesk", "status", user=own.student)

        extend = f"/services/gpudesk/api/jobs/{job_id}/extend"
        longer = until(lambda: hub.request("POST", extend, token, json={"hours": 9}))
        assert longer.json()["message"] == (
            "Your notebook runs 2 h longer. A notebook of yours may run for 3 hours at most."
        )
        assert accounting(trial) == before
        hub.stop(own.student)
