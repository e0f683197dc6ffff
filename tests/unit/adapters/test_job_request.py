import os
import signal
import subprocess
from pathlib import Path

import pytest

from gpudesk.adapters.slurm.job_request import (
    GAVE_UP,
    STARTING_MARK,
    JobRequest,
    Resources,
    Startup,
    job_script,
    sbatch_command,
)
from gpudesk.adapters.slurm.sbatch_errors import rejection
from gpudesk.adapters.slurm.tag import Tag

RESOURCES = Resources("rtx2080ti", "gpudesk-students", "gpudesk-students", "rtx2080ti", 1, 4, 24, 120)


def run_script(tmp_path, server, **startup):
    """Runs the real script in a real shell, with `server` in the place of Python."""
    python = tmp_path / "odd $(name) python"
    python.write_text(f"#!/bin/bash\n{server}\n")
    python.chmod(0o755)
    request = JobRequest(
        Tag("hub", "notebook", "ab12"), RESOURCES, Startup(str(python), "https://hub:1", "ff", **startup)
    )
    (tmp_path / "job").write_text(job_script(request))
    return subprocess.Popen(["bash", tmp_path / "job"], stdout=subprocess.PIPE, text=True)


def test_an_empty_account_qos_and_gpu_type_are_left_to_slurm():
    def options(resources):
        request = JobRequest(Tag("hub", "notebook", "ab12"), resources, Startup("python", "", ""))
        command = sbatch_command(request, "/", "log")
        return [word for word in command if word.startswith(("--account", "--qos", "--gres"))]

    assert options(RESOURCES._replace(account="", qos="", gpu_model="")) == ["--gres=gpu:1"]
    assert options(RESOURCES) == [
        "--account=gpudesk-students",
        "--qos=gpudesk-students",
        "--gres=gpu:rtx2080ti:1",
    ]


def test_the_prologue_and_epilogue_run_around_the_server(tmp_path):
    job = run_script(tmp_path, 'echo "$LOADED $*"', prologue="export LOADED=cuda", epilogue="echo after")
    assert job.communicate()[0] == "cuda -I -m gpudesk_notebook.start https://hub:1 ff ab12\nafter\n"


def test_the_job_ends_with_the_servers_exit_code(tmp_path):
    assert run_script(tmp_path, "exit 7").wait() == 7


def test_slurms_signal_reaches_the_server_and_the_private_folder_goes(tmp_path):
    server = "trap 'sleep 0.2; echo saved; exit' TERM; echo $GPUDESK_JOB_FOLDER;"
    server += "sleep 0.2; echo up; while :; do sleep 0.05; done"
    job = run_script(tmp_path, server)
    folder, _ = job.stdout.readline().strip(), job.stdout.readline()
    assert Path(folder).stat().st_mode & 0o777 == 0o700
    job.send_signal(signal.SIGTERM)
    assert job.communicate()[0] == "saved\n"
    assert not Path(folder).exists()


@pytest.fixture
def quick_sleep(tmp_path, monkeypatch):
    """The script's time stands still until this file exists, and then runs out at once."""
    waits = f"[ $n = 120 ] && /bin/sleep 5; until [ -e {tmp_path}/go ]; do /bin/sleep 0.02; done"
    monkeypatch.setenv("BASH_FUNC_sleep%%", f"() {{ {waits}; }}")
    return tmp_path / "go"


@pytest.mark.parametrize("where", ["prologue", "server"])
def test_a_start_that_hangs_ends_the_job(tmp_path, quick_sleep, where):
    hang = f"echo $GPUDESK_JOB_FOLDER; touch {quick_sleep}; /bin/cat {tmp_path}/fifo"
    os.mkfifo(tmp_path / "fifo")
    job = run_script(tmp_path, hang, prologue=hang if where == "prologue" else "")
    folder = job.stdout.readline().strip()
    try:
        assert job.wait(60) == -GAVE_UP
    finally:
        (tmp_path / "fifo").write_text("")
    assert not Path(folder).exists()


def test_a_server_that_has_come_up_outlasts_the_deadline(tmp_path, quick_sleep):
    server = f'rm "$GPUDESK_JOB_FOLDER/{STARTING_MARK}"; touch {quick_sleep}; /bin/sleep 1'
    assert run_script(tmp_path, server, prologue="wait").wait() == 0


def test_slurms_commands_outlast_a_profile_that_resets_the_path(tmp_path, monkeypatch):
    for name in ("scontrol", "munge"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert run_script(tmp_path, "hash scontrol munge").wait() == 0


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("Invalid account or account/partition combination specified", "does not list you"),
        ("Requested time limit is invalid (missing or exceeds some limit)", "a run this long"),
        ("Requested node configuration is not available", "No node has"),
        ("Something that the site's own plugin made up", "Slurm refused the job: "),
    ],
)
def test_a_rejection_is_put_in_plain_words(said, cause):
    refusal = rejection(f"sbatch: error: Batch job submission failed: {said}\n")
    assert cause in refusal.cause
    assert said in str(refusal)


@pytest.mark.parametrize(
    "said",
    [
        "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation",
        "sbatch: error: Batch job submission failed: Unable to contact slurm controller (connect failure)",
        "Segmentation fault",
    ],
)
def test_a_failure_that_is_no_rejection_leaves_open_whether_the_job_exists(said):
    assert rejection(said) is None


def test_what_sbatch_itself_finds_wrong_is_a_rejection_too():
    assert "No node has" in rejection("sbatch: error: Invalid generic resource (gres) specification\n").cause
