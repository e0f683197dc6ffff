"""The trial's own commands, and the package that they come in."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from gpudesk.core.settings.mistakes import meaning_mistakes
from gpudesk_trial import cgroups, configuration, gpus
from gpudesk_trial.layout import VENV, inside
from gpudesk_trial.machines import node_machines
from support.paths import CHECKOUT
from support.trial import gpudesk
from support.waiting import until

UV = [sys.executable, "-m", "uv", "--quiet"]
UV_ENVIRONMENT = {**os.environ, "UV_SYSTEM_CERTS": "true"}


def test_info_lists_a_login_for_each_group():
    info = json.loads(gpudesk("trial", "info", "--json").stdout)
    assert list(info) == ["url", "admin_token", "users"]
    assert {tuple(user) for user in info["users"]} == {("name", "password", "groups")}
    groups = {group for user in info["users"] for group in user["groups"]}
    assert groups == {"students", "faculty", "instructors", "gpudesk-admins"}
    assert len({user["password"] for user in info["users"]}) == len(info["users"])


def test_exec_passes_input_and_exit_code_through():
    script = 'read line; echo "$line $(id -un) $(hostname) $PWD"; exit 7'
    done = gpudesk(
        "trial", "exec", "--user", "student1", "--", "sh", "-c", script, input="hello\n", check=False
    )
    assert (done.stdout, done.returncode) == ("hello student1 interface /home/student1\n", 7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["stop", "slurmctl"], 'Did you mean "slurmctld"?'),
        (["logs", "../../etc/shadow"], "no service"),
        (["exec", "--user", "nobody-at-all", "--", "true"], "no account nobody-at-all"),
        (["up", "--site", "salzberg"], 'Did you mean "salzburg"?'),
    ],
)
@pytest.mark.long
def test_a_mistake_is_named_and_leaves_the_trial_running(hub, arguments, message):
    done = gpudesk("trial", *arguments, check=False)
    assert (done.returncode, message in done.stderr) == (1, True)
    assert hub.api("GET", "users").ok


@pytest.mark.long
def test_a_service_stops_starts_and_shows_its_log(trial):
    gpudesk("trial", "stop", "slurmdbd")
    assert trial.attempt("sacct").returncode
    gpudesk("trial", "start", "slurmdbd")
    assert trial.attempt("sacct").returncode == 0
    assert "slurmdbd version" in gpudesk("trial", "logs", "slurmdbd").stdout


def test_nodes_have_their_own_names_and_addresses_and_share_folders(trial):
    where = "hostname; hostname -I; touch /data/from-$(hostname) ~/from-$(hostname)"
    for partition, seen in [("rtx2080ti", ["c1", "10.88.0.11"]), ("a6000", ["c2", "10.88.0.12"])]:
        assert trial.run("srun", "-p", partition, "sh", "-c", where, user="faculty1").split() == seen
    trial.run("rm", "/data/from-c1", "/data/from-c2", "from-c1", "from-c2", user="faculty1")


def test_jobs_are_confined_exactly_when_the_trial_says_so(trial):
    confined = "Jobs are confined" in gpudesk("trial", "info").stdout
    assert confined == bool(cgroups.claimed())
    count_gpus = "import nvitop; print(nvitop.Device.count())"
    seen = trial.run("srun", "--gres=gpu:2", f"{VENV}/bin/python", "-c", count_gpus, user="faculty1")
    hog = trial.attempt("srun", "--mem=100M", "python3", "-c", "b'x' * 300_000_000", user="faculty1")
    assert (seen, hog.returncode != 0) == (("2", True) if confined else ("8", False))


@pytest.mark.long
def test_real_gpus_hands_the_hosts_devices_and_driver_to_the_node(trial, tmp_path, monkeypatch):
    """The host's driver is played by the stand-in library and two scripts, as CI has no GPU."""
    for name in ("nvidia3", "nvidiactl"):
        (tmp_path / name).symlink_to("/dev/zero")
    shutil.copy(inside("/opt/drivers/simulated/libnvidia-ml.so.1"), tmp_path)
    for name, says in [
        ("nvidia-smi", "NVIDIA L4, 23034"),
        ("ldconfig", f"x => {tmp_path}/libnvidia-ml.so.1"),
    ]:
        (tmp_path / name).write_text(f"#!/bin/sh\necho '{says}'\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(gpus, "HOST_DEVICES", tmp_path)
    found = gpus.host_gpus()
    site = configuration.site_for_trial("salzburg", found, trial.url, has_quotas=False)
    assert meaning_mistakes(site) == []
    assert (site.nodes["c1"].gpus, site.gpus["rtx2080ti"].name) == ({"rtx2080ti": 1}, "NVIDIA L4")

    spare = node_machines(["c1", "c2", "spare"])[-1]
    spare.boot()
    try:
        gpus.attach_real(spare, found)
        assert trial.run("head", "-c", "1", "/dev/nvidia0", on="spare") == "\0"
        assert "/opt/drivers/host/libnvidia-ml.so.1" in trial.run("ldconfig", "-p", on="spare")
    finally:
        spare.power_off()
        inside("/usr/local/bin/nvidia-smi").unlink()


@pytest.mark.long
def test_the_hub_names_a_mistake_in_its_site_file(trial):
    broken = trial.run("cat", "/etc/gpudesk/site.toml").replace("max_gpus", "max_gpu")
    with trial.file("/etc/gpudesk/broken.toml", broken):
        hub = [f"{VENV}/bin/jupyterhub", "-f", "/etc/gpudesk/jupyterhub_config.py"]
        done = trial.attempt("env", "GPUDESK_SITE=/etc/gpudesk/broken.toml", *hub, user="gpudesk-hub")
    assert "broken.toml: groups.students.max_gpu: " in done.stderr
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*UV, "build", "--wheel", f"--out-dir={folder}", CHECKOUT], env=UV_ENVIRONMENT, check=True)
    return next(folder.glob("*.whl"))


@pytest.mark.long
def test_a_git_url_installs_the_same_files_as_the_wheel(wheel, tmp_path):
    # pip builds a git URL from the files that git knows, links among them, so those must give the same wheel.
    listed = subprocess.check_output(
        ["git", "ls-files", "-co", "--exclude-standard"], cwd=CHECKOUT, text=True
    )
    for name in listed.splitlines():
        (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, tmp_path / "clone" / name, follow_symlinks=False)
    commit = (
        "git init -q && git add . && git -c user.name=test -c user.email=test@cluster.test commit -qm test"
    )
    subprocess.run(commit, shell=True, cwd=tmp_path / "clone", check=True)
    from_git = [
        "--no-deps",
        f"--python={sys.executable}",
        f"--target={tmp_path}/from-git",
        f"git+file://{tmp_path}/clone",
    ]
    subprocess.run([*UV, "pip", "install", *from_git], env=UV_ENVIRONMENT, check=True)
    with zipfile.ZipFile(wheel) as built:
        for name in built.namelist():
            assert ".dist-info" in name or (tmp_path / "from-git" / name).read_bytes() == built.read(name)


@pytest.mark.long
def test_an_installed_wheel_runs_the_trial_and_down_keeps_data(trial, hub, wheel, tmp_path):
    subprocess.run(
        [*UV, "venv", f"--python={sys.executable}", tmp_path / "venv"], env=UV_ENVIRONMENT, check=True
    )
    pins = ["--constraint", "constraints.txt"]
    install = [*UV, "pip", "install", f"--python={tmp_path}/venv/bin/python", *pins, wheel]
    subprocess.run(install, env=UV_ENVIRONMENT, cwd=CHECKOUT, check=True)

    trial.run("sh", "-c", "echo kept >note", user="student1")
    password, port = trial.password("student1"), trial.url.rpartition(":")[2]
    gpudesk("trial", "down")
    assert "not running" in gpudesk("trial", "info", check=False).stderr
    shutil.rmtree(next(inside(VENV).glob("lib/*/site-packages/gpudesk")))
    try:
        subprocess.run([tmp_path / "venv/bin/gpudesk", "trial", "up", "--port", port], cwd="/", check=True)
    finally:
        gpudesk("trial", "up", "--port", port)
    assert hub.log_in("student1", password)[1].url.endswith("/hub/spawn")
    hub.start("student1")
    assert hub.kernel("student1").run("print(open('note').read())") == "kept"
    until(lambda: hub.me(hub.token("student1")).json()["jobs"])
