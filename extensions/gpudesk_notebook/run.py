"""A run's program. Arguments: a role, the run as JSON, and what the role needs.

`job` is the batch script. It starts the command itself or, on several nodes, a `node` on each.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from gpudesk.adapters.slurm.run_files import FINISHED, Files
from gpudesk.adapters.slurm.run_request import (
    OUT_OF_TIME,
    READ_LOGIN_FILE,
    Run,
    on_every_node,
    out_of_time_file,
)
from gpudesk.adapters.slurm.run_states import code_in_words
from gpudesk.adapters.slurm.sweeps import Sweep
from gpudesk.core.notebook_image import NotebookImage
from gpudesk.features.environments.user_packages import NOT_FOUND, say
from gpudesk_notebook.batch import going_on
from gpudesk_notebook.batch.measuring import MARK, Measuring
from gpudesk_notebook.batch.signals import Signals, warn
from gpudesk_notebook.home import login_file, modules, scratch
from gpudesk_notebook.home.databases import HISTORY
from gpudesk_notebook.job import data_sets, gpu_share, job_log, temporary
from gpudesk_notebook.kernels import default_python

# Below the ports that Linux hands out by itself.
FIRST_PORT, PORTS = 20_000, 10_000
SUBMITTED = "GPUDESK_SUBMITTED_NOTEBOOK"


def job(run: Run, done_file: str, chain: str = "0") -> int:
    files = Files(Path(done_file).parent, "", Path(done_file).stem)
    job_log.tolerate_full_disk()
    if os.path.lexists(files.cancelled):
        return 1
    task, out_of_time = None, Path(out_of_time_file(done_file))
    if run.tasks:
        if (task := going_on.begin_task(files, sweep := Sweep.of(files, run), int(chain))) is None:
            return 0
        out_of_time = Path(out_of_time_file(str(sweep.log(task))))
    for file in (files.done, out_of_time):
        file.unlink(missing_ok=True)
    if restarts := int(os.environ.get(going_on.RESTARTS, 0)):
        say(f"The run starts again (requeue {restarts}).")
    signals = Signals(run, out_of_time, must_end_in_time=bool(run.tasks) or restarts < run.continues)
    # Its folders are removed last, which may take more time than the job has left.
    with contextlib.ExitStack() as cleanup:
        code, measuring = _run_measured(run, files, cleanup)
        signal.alarm(0)
        if is_out_of_time := os.path.lexists(out_of_time):
            # Or what waits for this run would take it for finished.
            code = OUT_OF_TIME if run.tasks or not code else code
        was_signalled = signals.is_terminated or bool(signals.ending)
        ending = signals.ending if was_signalled else code_in_words(code)
        measuring.finish("out of time" if is_out_of_time else ending)
        # Slurm itself requeues a job that ends in its grace time, whatever its exit code.
        going_on.Next(files, run, int(chain), task, restarts).follow(code, is_out_of_time, was_signalled)
    with contextlib.suppress(OSError):
        os.fsync(sys.stdout.fileno())
    with contextlib.suppress(OSError):
        files.done.write_text("" if code or was_signalled else FINISHED)
    return code


def _run_measured(run: Run, files: Files, cleanup: contextlib.ExitStack) -> tuple[int, Measuring]:
    job_id, given = os.environ["SLURM_JOB_ID"], dict(os.environ)
    os.environ[MARK], os.environ[SUBMITTED] = job_id, str(files.notebook)
    os.environ.update(
        MASTER_ADDR=os.environ["SLURMD_NODENAME"], MASTER_PORT=str(FIRST_PORT + int(job_id) % PORTS)
    )
    with (measuring := Measuring(run, files.launch)).meanwhile():
        code = (
            _run_here(run, cleanup)
            if run.nodes == 1
            else _wait_for(on_every_node(run.nodes, run.program("node")))
        )
    _replace_environment(given)
    return code, measuring


def node(run: Run) -> int:
    for number in (signal.SIGUSR1, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    with contextlib.ExitStack() as cleanup:
        return _run_here(run, cleanup)


def notebook(run: Run) -> int:
    from gpudesk_notebook.tools.execute_notebook import execute

    number = os.environ["SLURM_JOB_ID"]
    if run.tasks:
        number = f"{os.environ['SLURM_ARRAY_JOB_ID']}-{os.environ['SLURM_ARRAY_TASK_ID']}"
    return execute(Path(run.command[0]), Path(os.environ[SUBMITTED]), number)


def _run_here(run: Run, cleanup: contextlib.ExitStack) -> int:
    try:
        os.chdir(run.folder)
    except OSError as error:
        say(f"The node cannot open {run.folder}: {error.strerror}. Start the run in your home folder.")
        return 1
    try:
        problem = _prepare(run, cleanup)
    except OSError as error:
        problem = f"The run cannot be set up on this node: {error}. Tell the administrator."
    if problem:
        say(problem)
        return 1
    command = run.program("notebook") if run.is_notebook else run.command
    if not default_python.is_the_servers():
        return _wait_for(command if run.is_notebook else default_python.command(*command))
    os.environ["PATH"] = default_python.path_for_run(os.environ["PATH"])
    return _wait_for(data_sets.command(command))


def _prepare(run: Run, cleanup: contextlib.ExitStack) -> str:
    """The command's environment and folders. Returns why it cannot run."""
    torchrun = {
        "NNODES": run.nodes,
        "NPROC_PER_NODE": max(1, run.gpus),
        "NODE_RANK": os.environ.get("SLURM_NODEID", "0"),
        "MASTER_ADDR": os.environ["MASTER_ADDR"],
        "MASTER_PORT": os.environ["MASTER_PORT"],
    }
    # torchrun reads each of its options from PET_OPTION.
    os.environ.update({f"PET_{name}": str(value) for name, value in torchrun.items()})
    os.environ["NODE_RANK"] = str(torchrun["NODE_RANK"])
    os.environ.setdefault("PYTHONUNBUFFERED", "1")
    # As in a notebook's terminal.
    os.environ["PATH"] += f":{Path(sys.executable).parent}"
    if run.share:
        os.environ.update(gpu_share.defaults(**run.share))
    folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gpudesk.", dir="/tmp"))
    cleanup.enter_context(temporary.private_folder())
    os.environ.update({"GPUDESK_JOB_FOLDER": folder, HISTORY: ":memory:"})
    if gone_packages := default_python.choose(NotebookImage.of(run.image), run.data, run.environment):
        return gone_packages
    if gone := data_sets.missing():
        return f"The data set {gone[0]} has moved or is closed to you. Ask whoever registered it."
    if run.is_notebook or not run.image:
        default_python.offer_kernels()
    if remark := run.scratch and scratch.use(run.scratch):
        say(remark)
    login = login_file.read() if os.environ.pop(READ_LOGIN_FILE, None) else login_file.Login()
    login, problem = modules.load(login, run.modules)
    if login.changes:
        _replace_environment(login.environment(os.environ))
    os.environ.update(scratch.caches(os.environ))
    return problem


def _replace_environment(wanted: dict[str, str]) -> None:
    for name in os.environ.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update(wanted)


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
