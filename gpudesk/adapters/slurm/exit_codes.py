"""How a notebook that ends itself says why, in a way that lasts while the hub is down.

A pod exits with the code. Slurm would list such a job as FAILED, so a job takes the code's name and exits with 0.
It uses the code only if Slurm does not answer.
"""

import os

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.tag import JOB_NAME, ON_DEMAND_NAME

IDLE_WHILE_OTHERS_WAIT = 90
IDLE = 91
MOVED_TO_GPU = 92
SUFFIXES = {IDLE_WHILE_OTHERS_WAIT: "-idle-others-waiting", IDLE: "-idle", MOVED_TO_GPU: "-moved"}


async def name_job(slurm: Slurm, job_id: str, reason: int) -> None:
    """From inside the job."""
    name = ON_DEMAND_NAME if os.environ.get("SLURM_JOB_NAME") == ON_DEMAND_NAME else JOB_NAME
    await slurm.run("scontrol", "update", f"JobId={job_id}", f"JobName={name}{SUFFIXES[reason]}", seconds=5)


def own_reason(job_name: str, exit_code: int) -> int | None:
    """None for a job that did not end itself."""
    names = (JOB_NAME, ON_DEMAND_NAME)
    if job_name in names:
        return exit_code if exit_code in SUFFIXES else None
    return {name + suffix: code for name in names for code, suffix in SUFFIXES.items()}.get(job_name)
