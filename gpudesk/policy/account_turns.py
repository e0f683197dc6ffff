"""While someone's pods hold GPUs, their GPU jobs start in one account at a time.

Slurm can lower one person's limit only for each of their accounts apart, so each would get all that the pods leave.
"""

from collections.abc import Iterable

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.pending_reasons import explain

NO_ACCOUNT = "-"
WAITS_FOR_TURN = "AssocGrpJobsLimit"


def account_in_turn(jobs: Iterable[Job]) -> str:
    """By one person's jobs. Empty for their group's account."""
    with_gpu = [job for job in jobs if (job.gpus or job.shards) and not job.has_ended]
    if running := {job.account for job in with_gpu if not job.is_waiting}:
        return running.pop() if len(running) == 1 else NO_ACCOUNT
    ready = [job for job in with_gpu if job.reason == WAITS_FOR_TURN or explain(job.reason).in_line]
    return min(ready, key=lambda job: job.numbers).account if ready else ""
