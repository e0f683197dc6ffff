"""How a notebook that ends itself says why, in a way that lasts while the hub is down.

A pod exits with the code. Slurm would list such a job as FAILED, so a job takes the code's name and exits with 0.
It uses the code only if Slurm does not answer.
"""

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.tag import JOB_NAME

IDLE_WHILE_OTHERS_WAIT = 90
IDLE = 91
MOVED_TO_GPU = 92
JOB_NAMES = {
    IDLE_WHILE_OTHERS_WAIT: f"{JOB_NAME}-idle-others-waiting",
    IDLE: f"{JOB_NAME}-idle",
    MOVED_TO_GPU: f"{JOB_NAME}-moved",
}


async def name_job(slurm: Slurm, job_id: str, reason: int) -> None:
    await slurm.run("scontrol", "update", f"JobId={job_id}", f"JobName={JOB_NAMES[reason]}", seconds=5)


def own_reason(job_name: str, exit_code: int) -> int | None:
    """None for a job that did not end itself."""
    if job_name == JOB_NAME:
        return exit_code if exit_code in JOB_NAMES else None
    return next((code for code, name in JOB_NAMES.items() if name == job_name), None)
