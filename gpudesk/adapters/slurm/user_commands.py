"""Slurm's commands, run as the user whom they concern. The launcher and `gpudesk run` share these."""

import os
import pwd
import subprocess
from collections.abc import Mapping

from gpudesk.adapters.slurm.jobs import Job, new_terminator, read_jobs, squeue_command
from gpudesk.adapters.slurm.sbatch_errors import rejection

TIMEOUT = 20
HISTORY_TIMEOUT = 2


class Unanswered(Exception):
    pass


def slurm(
    command: list[str], stdin: str = "", seconds: int = TIMEOUT, settings: Mapping[str, str] = {}
) -> str:
    user = pwd.getpwuid(os.getuid())
    # sbatch hands its environment to the job, so this one is made from nothing.
    env = {"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name, "SHELL": user.pw_shell}
    env |= {name: os.environ[name] for name in ("SLURM_CONF", "SLURM_CONF_SERVER") if name in os.environ}
    env |= {"PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8", **settings}
    try:
        done = subprocess.run(
            command, input=stdin.encode(), env=env, cwd="/", capture_output=True, timeout=seconds
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unanswered(f"{command[0]}: {getattr(error, 'strerror', 'timed out')}") from None
    if done.returncode:
        raise Unanswered(done.stderr.decode(errors="replace"))
    return done.stdout.decode(errors="replace")


def sbatch(command: list[str], script: str, settings: Mapping[str, str] = {}) -> str:
    """The new job's id."""
    try:
        output = slurm(command, script, settings=settings)
    except Unanswered as failure:
        raise rejection(str(failure)) or failure from None
    job_id = "".join(output.split()[-1:]).partition(";")[0]
    if not job_id.isdigit():
        raise Unanswered(f"sbatch printed {output!r}")
    return job_id


def own_jobs(*filters: str) -> list[Job]:
    terminator = new_terminator()
    command = squeue_command(terminator, f"--user={os.getuid()}", *filters)
    try:
        return read_jobs(slurm(command, settings={"SLURM_TIME_FORMAT": "%s"}), terminator)
    except ValueError as error:
        raise Unanswered(str(error)) from None
