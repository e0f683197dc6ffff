"""Slurm's commands, run as the user whom they concern. The launcher and `gpudesk run` share these."""

import os
import pwd
import subprocess
from collections.abc import Collection, Mapping, Sequence

from gpudesk.adapters.slurm import sacct
from gpudesk.adapters.slurm.jobs import Job, new_terminator, read_jobs, squeue_command
from gpudesk.adapters.slurm.sbatch_errors import rejection
from gpudesk.core.service_environment import SLURM_VARIABLES

TIMEOUT = 20
HISTORY_TIMEOUT = 2


class Unanswered(Exception):
    pass


def slurm(
    command: Sequence[str], stdin: str = "", seconds: int = TIMEOUT, settings: Mapping[str, str] = {}
) -> str:
    user = pwd.getpwuid(os.getuid())
    # sbatch hands its environment to the job, so this one is made from nothing.
    env = {"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name, "SHELL": user.pw_shell}
    env |= {name: os.environ[name] for name in SLURM_VARIABLES if name in os.environ}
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
    command = squeue_command(terminator, "--me", *filters)
    try:
        return read_jobs(slurm(command, settings={"SLURM_TIME_FORMAT": "%s"}), terminator)
    except ValueError as error:
        raise Unanswered(str(error)) from None


def cancel(job_id: str) -> None:
    slurm(["scancel", "--quiet", job_id])


def names_in_queue(*filters: str, seconds: int = TIMEOUT) -> dict[str, str]:
    """By job id. Of a name with line breaks, the first line."""
    output = slurm(["squeue", "--all", "--noheader", "--me", "--format=%A %j", *filters], seconds=seconds)
    return {job_id: name for job_id, _, name in (line.partition(" ") for line in output.split("\n")) if name}


def past_runs(job_ids: Collection[str]) -> list[sacct.Row]:
    """How each run of these jobs has ended. Empty if the accounting is silent or slow."""
    query = sacct.Query("JobIDRaw,UID,State,ExitCode,Submit,Start,JobName", f"--jobs={','.join(job_ids)}")
    try:
        return list(query.read(slurm(query.command, seconds=HISTORY_TIMEOUT))) if job_ids else []
    except Unanswered:
        return []
