"""Why a job's notebook ended, in its owner's words."""

from gpudesk.adapters.slurm import exit_codes
from gpudesk.adapters.slurm.job_request import GAVE_UP, START_MINUTES
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.tag import JOB_NAME
from gpudesk_spawner.launch import endings
from gpudesk_spawner.launch.endings import FILES_ARE_SAFE
from gpudesk_spawner.launch.states import Ended

NO_LOG = (
    "It left no log, so its node may not reach your home folder: that is not mounted there, or is on NFS with "
    "Kerberos, for which jobs have no ticket. Tell the administrator if this recurs."
)
CANCELLED_UNSEEN = Ended(
    "cancelled",
    "Your notebook ended while the hub was down, or since the backup that the hub has been restored from.",
    FILES_ARE_SAFE,
)
NO_OWNER = (
    "The notebook in job {} of {} was ended, because the hub has no record of it. That happens when the hub is "
    "restored from an older backup. Saved files are safe."
)
BY_STATE = {
    "TIMEOUT": endings.TIME_LIMIT,
    "OUT_OF_MEMORY": endings.OUT_OF_MEMORY,
    "NODE_FAIL": endings.NODE_FAILURE,
    "PREEMPTED": endings.PREEMPTED,
    "CANCELLED": Ended(
        "cancelled",
        "Your notebook's job was cancelled from outside the hub, with scancel or in a panel.",
        FILES_ARE_SAFE,
    ),
    "BOOT_FAIL": Ended("node-failure", "The node for your notebook failed to boot.", "Try again."),
    "DEADLINE": Ended(
        "deadline", "Your notebook could not finish before its deadline.", "Try again with fewer hours."
    ),
}


def ending_of_job(job: Job | None, had_answered: bool, log: str, name: str = "") -> Ended:
    # Before the state: Slurm says OUT_OF_MEMORY of any job in which a kernel was ever killed.
    if job and had_answered and (reason := exit_codes.own_reason(name or JOB_NAME, job.exit_code)):
        return endings.BY_EXIT_CODE[reason]
    if job is None or not job.has_ended:
        cause = "Slurm no longer has your notebook's job, and keeps no record of why."
        return Ended("gone", cause, FILES_ARE_SAFE, log)
    if job.signal == GAVE_UP and not had_answered:
        cause = f"Jupyter had not reached the hub after {START_MINUTES} minutes, so your job gave back what it held."
        why = "The hub was down, or the start hung."
        return endings.failed_to_start(
            cause, log, f"{why} Try again, and tell the administrator if it recurs."
        )
    if job.state in BY_STATE:
        return BY_STATE[job.state]
    how = f"signal {job.signal}" if job.signal else f"exit code {job.exit_code}"
    if not had_answered:
        hint = "The end of its log may say why." if log else NO_LOG
        cause = f"Your job ended with {how} before Jupyter answered."
        return endings.failed_to_start(cause, log, f"{hint} You can try again.")
    if job.state == "COMPLETED":
        return endings.SHUT_DOWN
    return endings.crashed(f"Jupyter crashed with {how}.", log)
