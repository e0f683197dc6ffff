"""The job's private folder on its node, which goes with the job."""

import os
import shlex
import sys
from pathlib import Path

CLOUDPICKLE = "gpudesk_cloudpickle"
"""The server's copy of that module, in this folder. The user's Python may have another version of it, or none."""


def path(name: str = "") -> Path:
    return Path(os.environ["GPUDESK_JOB_FOLDER"], name)


def put_first(variable: str, folder: Path) -> None:
    os.environ[variable] = ":".join(filter(None, [str(folder), os.environ.get(variable)]))


def module_command(module: str) -> list[str]:
    """-I keeps a user's own random.py, PYTHONPATH and packages out of it."""
    return [sys.executable, "-I", "-m", f"gpudesk_notebook.{module}"]


def add_programs(folder: str, module: str, *names: str) -> Path:
    """Programs that call the module with their name and their arguments."""
    path(folder).mkdir(exist_ok=True)
    for name in names:
        if not (program := path(folder) / name).exists():
            program.touch(0o700)
            program.write_text(f'#!/bin/sh\nexec {shlex.join([*module_command(module), name])} "$@"\n')
    return path(folder)
