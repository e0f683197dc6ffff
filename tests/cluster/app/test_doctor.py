"""Breaks each link, and sees `gpudesk doctor` name it. Most breaks last only as long as its mount namespace."""

import json
import shlex
import shutil
import subprocess
import tomllib
from contextlib import contextmanager

import pytest
import tomli_w

from gpudesk_trial import cgroups
from gpudesk_trial.layout import SITE_FILE, SUBNET, VENV, inside, write
from gpudesk_trial.machines import ENVIRONMENT, INTERFACE, IPA
from support.self_signed import self_signed
from support.waiting import until

# Every machine of the trial sees this folder.
FOLDER = "/opt/doctor-test"
ON_NODE = ["shared-home", "node-python", "node-to-hub", "hub-to-node", "node-clock"]
# The trial's machines share one clock, so a wrong one is played.
FAST_CLOCK = "import time; now = time.time; time.time = lambda: now() + 600"


class Report(dict):
    def __init__(self, done):
        assert not done.stderr, done.stderr
        whole = json.loads(done.stdout)
        super().__init__({" ".join(filter(None, [c["check"], c["server"]])): c for c in whole["checks"]})
        self.failed = {key for key, check in self.items() if check["status"] == "failed"}
        assert (done.returncode, whole["ok"]) == ((1, False) if self.failed else (0, True))
        assert all(check["mend"] for check in self.values() if check["status"] in ("failed", "warning"))
        print(*(check for check in self.values() if check["mend"]), sep="\n")

    def says(self, key, status, *words):
        check = self[key]
        assert check["status"] == status, check
        assert all(word in f"{check['message']} {check['mend']}" for word in words), check


class Doctor:
    def __init__(self, trial):
        self.trial, self.site, self.mounts = trial, tomllib.loads(inside(SITE_FILE).read_text()), []

    def file(self, name, content, mode=0o644, owner="root"):
        write(inside(f"{FOLDER}/{name}"), content, mode)
        self.trial.run("chown", owner, f"{FOLDER}/{name}")
        return f"{FOLDER}/{name}"

    def sees(self, path, content):
        self.mounts.append(["--bind", self.file(f"mount-{len(self.mounts)}", content), path])

    def sees_empty(self, folder):
        self.mounts.append(["-t", "tmpfs", "-o", "mode=755", "tmpfs", folder])

    def run(self, *arguments, first="pass"):
        command = [
            f"{VENV}/bin/python",
            "-c",
            f"{first}; from gpudesk.app.cli.main import main; main()",
            "doctor",
        ]
        command += ["--json", "--site", self.file("site.toml", tomli_w.dumps(self.site)), *arguments]
        script = "; ".join([*(shlex.join(["mount", *mount]) for mount in self.mounts), shlex.join(command)])
        return Report(self.trial.attempt("unshare", "--mount", "sh", "-ec", script))


@pytest.fixture(scope="module", autouse=True)
def in_step(trial, site):
    """The worker may not yet have followed what earlier tests did."""
    trial.run("gpudesk", "policy", "apply")


@pytest.fixture
def doctor(trial):
    # Nodes report back some seconds after a restart of slurmctld, or the end of a drain.
    until(lambda: trial.run("sinfo", "--noheader", "--format=%T") == "idle")
    yield Doctor(trial)
    shutil.rmtree(inside(FOLDER), ignore_errors=True)


@contextmanager
def changed(trial, machine, change, undo):
    trial.run("sh", "-ec", change, on=machine)
    try:
        yield
    finally:
        trial.run("sh", "-ec", undo, on=machine)


def emptied_on_c1(trial, folder):
    return changed(trial, "c1", f"mount -t tmpfs -o mode=755 tmpfs {folder}", f"umount --lazy {folder}")


def blocked(trial, machine, traffic):
    return changed(trial, machine, f"ip rule add {traffic} prohibit", f"ip rule delete {traffic} prohibit")


def test_a_sound_cluster_passes_with_a_real_job_and_a_warning_alone_exits_0(trial, doctor):
    doctor.site["hub"]["subdomains"] = False
    report = doctor.run("--as", "Student1")
    assert not report.failed
    report.says("subdomains", "warning", "off")
    for key in [
        f"hub-account {IPA.full_name}",
        "worker-account",
        "units",
        "drift",
        "storage-helper",
        *ON_NODE,
    ]:
        report.says(key, "ok")
    if cgroups.claimed():
        report.says("gpu-isolation", "ok", "1 of the 8 on c1")
    else:
        report.says("cgroups", "warning", "ConstrainDevices")
        report.says("gpu-isolation", "warning", "8 of the 8")
    job_id = report["test-job"]["message"].split()[1]
    job = trial.run("scontrol", "show", "job", job_id)
    assert all(fact in job for fact in ["UserId=student1(", "JobState=COMPLETED", "gres/gpu=1"]), job


def test_homes_that_are_not_mounted_and_people_from_a_trust_are_named(trial, doctor):
    doctor.sees("/etc/fstab", "files:/export/home /home nfs4 bg 0 0\n")
    trial.ipa("group_add", "ad-students", external=True)
    try:
        trial.ipa("group_add_member", "students", group="ad-students")
        report = doctor.run(first="import os; os.system('umount --lazy /home 2>/dev/null')")
    finally:
        trial.ipa("group_del", "ad-students")
    report.says(
        "storage-helper", "failed" if trial.site.storage.quotas else "warning", "/home is not mounted"
    )
    report.says("groups", "warning", "ad-students", "Active Directory")


def test_independent_breaks_are_each_named_in_one_run(trial, doctor):
    site, ipa = doctor.site, trial.site.freeipa
    site["freeipa"] |= {
        "server": "c1",
        "replicas": [IPA.name, IPA.full_name],
        "worker_account": ipa.account,
        "worker_password_file": doctor.file(
            "password", inside(ipa.password_file).read_text(), 0o600, "gpudesk-worker"
        ),
    }
    site["mail"] |= {"account": "gpudesk", "password_file": doctor.file("mail", "secret")}
    certificate, key = self_signed(-1, "gpu.cluster.test")
    site["hub"] |= {
        "first_port": 9081,
        "certificate": doctor.file("public.crt", certificate),
        "key": doctor.file("public.key", key, 0o600, "gpudesk-proxy"),
    }
    site["groups"]["students"]["max_hours"] += 1
    site["nodes"]["c2"]["gpus"]["a6000"] += 1
    doctor.sees(f"{trial.site.hub.state_folder}/portal/tls.crt", certificate)
    doctor.sees_empty("/etc/sudoers.d")
    doctor.sees("/etc/systemd/system/gpudesk-hub.service", "[Service]\n")
    report = doctor.run("--as", "student1")
    failures = {
        "freeipa c1": ["port 443", "ipactl"],
        "freeipa ipa": ["certificate", "full name"],
        "worker-account": ["Add groups", "gpudesk policy worker-role"],
        "secrets": [f"chmod 600 {FOLDER}/mail"],
        "public-certificate": ["expired"],
        "internal-certificates": ["portal/tls.crt expired", "gpudesk hub prepare"],
        "drift": ["sacctmgr modify", "gpudesk policy apply"],
        "nodes": ["c2 has 3 x a6000 and not 4"],
        "sudo-rule": ["gpudesk hub sudo-rule"],
        "storage-helper": ["gpudesk hub sudo-rule"],
        "hub": ["9081", "gpudesk-hub"],
        "portal": ["9083", "gpudesk-portal"],
        "proxy": ["9084", "gpudesk-proxy"],
    }
    assert report.failed == set(failures)
    for key, words in failures.items():
        report.says(key, "failed", *words)
    report.says("units", "warning", "gpudesk-hub.service")
    report.says("groups", "ok")
    report.says("hub-account c1", "not checked", "freeipa c1")
    report.says("node-to-hub", "not checked", "sudo-rule")


@pytest.mark.long
def test_no_munge_no_user_lookup_no_worker_and_a_wrong_clock(trial, doctor, no_worker):
    doctor.sees_empty("/run/munge")
    doctor.sees("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n")
    report = doctor.run(first=FAST_CLOCK)
    assert report.failed == {"munge", "user-lookup", "worker", f"clock {IPA.full_name}"}
    report.says("munge", "failed", "munge.socket", "systemctl restart munge")
    report.says("user-lookup", "failed", "this machine does not", "sssd")
    report.says(f"clock {IPA.full_name}", "failed", "behind", "chrony")
    report.says("drift", "not checked", "munge")


@pytest.mark.long
def test_a_stopped_slurmctld_and_a_foreign_authority(trial, doctor):
    doctor.sees(trial.site.freeipa.ca_file, self_signed(100, "other")[0])
    with trial.without("slurmctld"):
        report = doctor.run()
    assert report.failed == {"slurmctld", f"freeipa {IPA.full_name}"}
    report.says("slurmctld", "failed", "DOWN", "systemctl restart slurmctld")
    report.says(f"freeipa {IPA.full_name}", "failed", "certificate", "ca.crt")
    report.says("nodes", "not checked", "slurmctld")
    report.says("sudo-rule", "ok")


@pytest.mark.long
def test_no_slurmdbd_no_database_a_drained_node_and_a_wrong_password(trial, doctor):
    doctor.sees(
        "/etc/slurm/slurm.conf", f"{inside('/etc/slurm/slurm.conf').read_text()}AccountingStoragePort=6899\n"
    )
    doctor.sees_empty(f"{trial.site.hub.state_folder}/worker")
    doctor.site["freeipa"]["password_file"] = doctor.file("password", "wrong", 0o600, "gpudesk-hub")
    # A student's, so that the failed login counts against no service.
    doctor.site["freeipa"]["account"] = "student10"
    drain = "scontrol update nodename=c2 state="
    with changed(trial, "interface", f"{drain}drain reason=test", f"{drain}resume"):
        report = doctor.run()
    assert report.failed - {"secrets"} == {"slurmdbd", "database", f"hub-account {IPA.full_name}"}
    report.says("slurmdbd", "failed", "Connection refused", "systemctl restart mariadb slurmdbd")
    report.says(f"hub-account {IPA.full_name}", "failed", "does not let student10 in", f"{FOLDER}/password")
    report.says("nodes", "warning", "Out of service: c2")


@pytest.mark.long
def test_the_job_names_what_is_wrong_on_its_node(trial, doctor):
    probe = f"{FAST_CLOCK}; import runpy; runpy.run_module('gpudesk.app.doctor.probe', run_name='__main__')"
    python = f'#!/bin/sh\nshift 3\nexec {VENV}/bin/python -I -c "{probe}" "$@"\n'
    doctor.site["notebook"]["python"] = doctor.file("python", python, 0o755)
    doctor.site["storage"] = {"shared": FOLDER + "/shared"}
    doctor.file("shared/data", "")
    with (
        # A GPU that gres.conf does not name is open to every job.
        changed(trial, "c1", "mknod -m 666 /dev/nvidia8 c 120 8", "rm /dev/nvidia8"),
        emptied_on_c1(trial, FOLDER + "/shared"),
        blocked(trial, "c1", f"ipproto tcp dport {trial.site.hub.api_port}"),
        blocked(trial, "interface", f"to {SUBNET}.11 ipproto tcp sport 32768-60999 dport 32768-60999"),
    ):
        report = doctor.run("--as", "student1")
    report.says("shared-home", "ok")
    report.says("shared-folder", "failed", "c1 does not have")
    report.says("node-to-hub", "failed", f"port {trial.site.hub.api_port}", "firewall")
    report.says("hub-to-node", "failed", "firewall")
    report.says("node-clock", "failed", "c1", "ahead")
    if cgroups.claimed():
        report.says("gpu-isolation", "failed", "2 of the 9", "nvidia8", "gres.conf")


@pytest.mark.long
def test_a_home_that_the_node_does_not_share(trial, doctor):
    with emptied_on_c1(trial, "/home"):
        report = doctor.run("--as", "student1", "--profile", "cpu")
    assert report.failed == {"shared-home"}
    report.says("shared-home", "failed", "Mount the same /home on c1")
    report.says("gpu-isolation", "not checked", "shared-home")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nobody-here"], "no user nobody-here"),
        (["student1", "--profile", "a6000"], "Choose from: cpu, rtx2080ti"),
    ],
)
@pytest.mark.long
def test_a_job_that_cannot_be_asked_for(doctor, arguments, words):
    doctor.run("--as", *arguments).says("test-job", "failed", words)


@pytest.mark.long
def test_with_existing_accounts_nothing_drifts_and_slurm_picks_the_account(doctor):
    doctor.site["slurm"]["accounts"] = "existing"
    doctor.site["groups"] = {"students": {"profiles": ["rtx2080ti"], "max_hours": 1}}
    doctor.site["profiles"] = {"rtx2080ti": doctor.site["profiles"]["rtx2080ti"]}
    for key in ("projects", "courses", "data"):
        doctor.site.pop(key, None)
    doctor.site["notebook"].pop("while_waiting")
    report = doctor.run("--as", "student1")
    assert not report.failed and "drift" not in report
    report.says("node-to-hub", "ok")


@pytest.mark.long
def test_an_interrupted_doctor_cancels_its_waiting_job(trial):
    trial.fill()
    command = INTERFACE.command("sh", "-c", "echo $$; exec gpudesk doctor --as student1")
    with subprocess.Popen(
        command, env=ENVIRONMENT, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        pid = process.stdout.readline().strip()
        assert trial.job_of("student1")["state"] == "PENDING"
        trial.run("kill", pid)
        output = process.stdout.read()
    assert process.returncode and "Traceback" not in output and "It makes and accepts credentials" in output
    until(lambda: not trial.jobs("student1"))
