"""A run's job request, the script that it becomes, and what its job asks of Slurm."""

import json
import shlex
from typing import Any, NamedTuple

from gpudesk.adapters.slurm.job_request import SITE_PROFILE, STEPS_ON_A_SHARE

READ_LOGIN_FILE = "GPUDESK_READ_LOGIN_FILE"
OUT_OF_TIME = 124
"""The exit code of a run that left with 0 at its time limit's warning, and of a task that ran into it."""
PROGRAM = ["-I", "-m", "gpudesk_notebook.run"]


class Run(NamedTuple):
    """What to do in the job. gpudesk_notebook.run reads this."""

    command: list[str]
    folder: str
    python: str
    shared: str
    image: dict[str, Any] | None
    data: dict[str, str]
    share: dict[str, Any] | None
    nodes: int
    gpus: int
    """On each node."""
    modules: list[str] = []  # noqa: RUF012 - never changed
    scratch: str = ""
    smaller: dict[str, Any] | None = None
    """The share of the same GPU that its owner may have, for the report."""
    options: dict[str, Any] = {}  # noqa: RUF012
    """As asked for, to run it again."""
    after: str = ""
    mail: bool = False
    continues: int = 0
    """How often it may put itself back in the queue."""
    tasks: list[int] = []  # noqa: RUF012
    done: list[int] = []  # noqa: RUF012
    """Those of a sweep's tasks that an earlier run has finished."""
    at_once: int = 1
    minutes: int = 0
    environment: str = ""
    """The folder of its course's."""

    @property
    def is_notebook(self) -> bool:
        return self.command[0].endswith(".ipynb")

    def program(self, role: str, *arguments: str) -> list[str]:
        return [self.python, *PROGRAM, role, json.dumps(self), *arguments]


def run_script(run: Run, done_file: str, is_login: bool, chain: int = 0) -> str:
    lines = [
        "#!/bin/bash",
        STEPS_ON_A_SHARE,
        *([*SITE_PROFILE, f"export {READ_LOGIN_FILE}=1"] if is_login else []),
    ]
    return "\n".join([*lines, f"exec {shlex.join(run.program('job', done_file, str(chain)))}\n"])


def out_of_time_file(done_file: str) -> str:
    """It exists if a program took the warning of the time limit."""
    return f"{done_file}.out-of-time"


def on_every_node(nodes: int, command: list[str]) -> list[str]:
    """A failure on one ends the others, which would wait for it."""
    steps = [f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1", "--overlap", "--whole"]
    return ["srun", *steps, "--export=ALL", "--kill-on-bad-exit=1", *command]
