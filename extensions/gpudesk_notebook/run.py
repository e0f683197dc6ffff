"""A run's program. Arguments: a role, the run as JSON, and what the role needs.

`job` is the batch script. It starts the command itself or, on several nodes, a `node` on each.
"""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from gpudesk.adapters.slurm import control
from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk.adapters.slurm.job_request import WARNING_SECONDS
from gpudesk.adapters.slurm.run_request import READ_LOGIN_FILE, Run, on_every_node, out_of_time_file
from gpudesk.core.notebook_image import NotebookImage
from gpudesk.features.environments.user_packages import NOT_FOUND, say
from gpudesk_notebook.home import login_file
from gpudesk_notebook.home.databases import HISTORY
from gpudesk_notebook.job import data_sets, gpu_share
from gpudesk_notebook.kernels import default_python

MARK = "GPUDESK_RUN"
# These pass a signal on, to programs that it would end.
RELAYS = ("apptainer", "starter", "starter-suid", "srun")
# Below the ports that Linux hands out by itself.
FIRST_PORT, PORTS = 20_000, 10_000
ASK_SECONDS = 2


def job(run: Run, done_file: str) -> int:
    job_id = os.environ["SLURM_JOB_ID"]
    for file in (done_file, out_of_time_file(done_file)):
        Path(file).unlink(missing_ok=True)
    os.environ.update(
        MASTER_ADDR=os.environ["SLURMD_NODENAME"], MASTER_PORT=str(FIRST_PORT + int(job_id) % PORTS)
    )

    def on_signal(number: int, _: object) -> None:
        if number == signal.SIGUSR1:
            say("Slurm will end this run soon. Programs that handle SIGUSR1 get it now.")
            record = [out_of_time_file(done_file)] if _is_out_of_time(job_id) else []
            if run.nodes == 1:
                warn(run, *record)
            else:
                subprocess.run(on_every_node(run.nodes, run.program("warn", *record)), check=False)

    _handle(on_signal)
    if restarts := os.environ.get("SLURM_RESTART_COUNT"):
        say(f"The run starts again (requeue {restarts}).")
    code = _run_here(run) if run.nodes == 1 else _wait_for(on_every_node(run.nodes, run.program("node")))
    # Slurm itself requeues a job that ends in its grace time, whatever its exit code.
    with contextlib.suppress(OSError):
        os.fsync(sys.stdout.fileno())
    with contextlib.suppress(OSError):
        Path(done_file).touch()
    return code


def _is_out_of_time(job_id: str) -> bool:
    """The same signal announces a preemption. Slurm may send it a minute early."""
    try:
        ends_at, is_preempted = asyncio.run(asyncio.wait_for(control.end_of(Slurm(), job_id), ASK_SECONDS))
    except (NoAnswer, TimeoutError):
        ends_at, is_preempted = int(os.environ.get("SLURM_JOB_END_TIME", 0)), False
    return bool(ends_at and not is_preempted and ends_at - time.time() < WARNING_SECONDS + 90)


def node(run: Run) -> int:
    _handle(lambda *_: None)
    return _run_here(run)


def warn(run: Run, record: str | None = None) -> int:
    """Only those who handle the signal get it, however deep they are. It would end any other program."""
    mark = f"{MARK}={os.environ['SLURM_JOB_ID']}".encode()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark in (process / "environ").read_bytes().split(b"\0"):
                lines = (process / "status").read_text(errors="replace").splitlines()
                status = dict(line.partition(":\t")[::2] for line in lines)
                if status["Name"] not in RELAYS and int(status["SigCgt"], 16) >> (signal.SIGUSR1 - 1) & 1:
                    os.kill(int(process.name), signal.SIGUSR1)
                    if record:
                        Path(record).touch()
    return 0


def notebook(run: Run) -> int:
    from gpudesk_notebook.tools.execute_notebook import execute

    return execute(Path(run.command[0]), os.environ["SLURM_JOB_ID"])


def _handle(handler: Callable[[int, object], None]) -> None:
    """Slurm's SIGTERM reaches the command by itself, which gets its time to end."""
    for number in (signal.SIGUSR1, signal.SIGTERM):
        signal.signal(number, handler)


def _run_here(run: Run) -> int:
    try:
        os.chdir(run.folder)
    except OSError as error:
        say(f"The node cannot open {run.folder}: {error.strerror}. Start the run in your home folder.")
        return 1
    torchrun = {
        "NNODES": run.nodes,
        "NPROC_PER_NODE": max(1, run.gpus),
        "NODE_RANK": os.environ.get("SLURM_NODEID", "0"),
        "MASTER_ADDR": os.environ["MASTER_ADDR"],
        "MASTER_PORT": os.environ["MASTER_PORT"],
    }
    # torchrun reads each of its options from PET_OPTION.
    os.environ.update({f"PET_{name}": str(value) for name, value in torchrun.items()})
    os.environ.update({MARK: os.environ["SLURM_JOB_ID"], "NODE_RANK": str(torchrun["NODE_RANK"])})
    os.environ.setdefault("PYTHONUNBUFFERED", "1")
    # As in a notebook's terminal.
    os.environ["PATH"] += f":{Path(sys.executable).parent}"
    if run.share:
        os.environ.update(gpu_share.defaults(**run.share))
    with tempfile.TemporaryDirectory(prefix="gpudesk.", dir="/tmp") as folder:
        os.environ.update({"GPUDESK_JOB_FOLDER": folder, HISTORY: ":memory:"})
        default_python.choose(NotebookImage.of(run.image), run.data)
        if gone := data_sets.missing():
            say(f"The data set {gone[0]} has moved or is closed to you. Ask whoever registered it.")
            return 1
        if run.is_notebook or not run.image:
            default_python.offer_kernels()
        if os.environ.pop(READ_LOGIN_FILE, None):
            os.environ.update(login_file.read().environment(os.environ))
        command = run.program("notebook") if run.is_notebook else run.command
        if run.image:
            return _wait_for(command if run.is_notebook else default_python.command(*command))
        os.environ["PATH"] = default_python.path_for_run(os.environ["PATH"])
        return _wait_for(data_sets.command(command))


def _wait_for(command: list[str]) -> int:
    try:
        code = subprocess.call(command)
    except OSError as error:
        say(f"{command[0]}: {error.strerror}.")
        return NOT_FOUND
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    roles: dict[str, Callable[..., int]] = {"job": job, "node": node, "warn": warn, "notebook": notebook}
    sys.exit(roles[sys.argv[1]](Run(*json.loads(sys.argv[2])), *sys.argv[3:]))
