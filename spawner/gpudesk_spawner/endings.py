"""Why a notebook ended, in its owner's words."""

from gpudesk.adapters.slurm import exit_codes
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.tag import JOB_NAME
from gpudesk.core.errors import Refusal
from gpudesk_spawner.life import Ended

FILES_ARE_SAFE = "Your saved files are safe. Start a new notebook to go on."
BY_STATE = {
    "TIMEOUT": ("time-limit", "Your notebook reached its time limit.", FILES_ARE_SAFE),
    "CANCELLED": (
        "cancelled",
        "Your notebook's job was cancelled from outside the hub, with scancel or in a panel.",
        FILES_ARE_SAFE,
    ),
    "OUT_OF_MEMORY": (
        "out-of-memory",
        "Your notebook ran out of memory (RAM, not GPU memory).",
        "Load less data at a time, or choose a larger profile.",
    ),
    "NODE_FAIL": ("node-failure", "The node that your notebook ran on failed.", FILES_ARE_SAFE),
    "BOOT_FAIL": ("node-failure", "The node for your notebook failed to boot.", "Try again."),
    "PREEMPTED": ("preempted", "Your notebook had to make way for a more important job.", FILES_ARE_SAFE),
    "DEADLINE": (
        "deadline",
        "Your notebook could not finish before its deadline.",
        "Try again with fewer hours.",
    ),
}
BY_EXIT_CODE = {
    exit_codes.IDLE_WHILE_OTHERS_WAIT: (
        "idle",
        "Your notebook was idle while others were waiting, so its GPU went to the next in the queue.",
        FILES_ARE_SAFE,
    ),
    exit_codes.IDLE: (
        "idle",
        "Your notebook was idle for a long time, so its GPU was given back.",
        FILES_ARE_SAFE,
    ),
    exit_codes.MOVED_TO_GPU: ("stopped", "You moved over to your GPU notebook.", ""),
}


def ending(last_seen: Job | None, had_answered: bool, log: str, name: str = "") -> Ended:
    # Before the state: Slurm says OUT_OF_MEMORY of any job in which a kernel was ever killed.
    if (
        last_seen
        and had_answered
        and (reason := exit_codes.own_reason(name or JOB_NAME, last_seen.exit_code))
    ):
        return Ended(*BY_EXIT_CODE[reason])
    if last_seen is None or not last_seen.has_ended:
        return Ended(
            "gone",
            "Slurm no longer has your notebook's job, and keeps no record of why.",
            FILES_ARE_SAFE,
            log,
        )
    if last_seen.state in BY_STATE:
        return Ended(*BY_STATE[last_seen.state])
    how = f"signal {last_seen.signal}" if last_seen.signal else f"exit code {last_seen.exit_code}"
    if not had_answered:
        next_step = "The end of its log may say why. " if log else "It left no log. "
        return Ended(
            "failed-to-start",
            f"Your job ended with {how} before Jupyter answered.",
            f"{next_step}You can try again.",
            log,
        )
    if last_seen.state == "COMPLETED":
        return shut_down()
    return Ended("crashed", f"Jupyter crashed with {how}.", FILES_ARE_SAFE, log)


def shut_down() -> Ended:
    return Ended("shut-down", "Jupyter was shut down from inside your notebook.", FILES_ARE_SAFE)


def silent_start(minutes: int, node: str, log: str) -> Ended:
    cause = f"Your job ran on {node} for {minutes} minutes, but Jupyter never reached the hub."
    return Ended("failed-to-start", cause, "Show this to the administrator.", log)


def refused(refusal: Refusal) -> Ended:
    return Ended("refused", refusal.cause, refusal.next_step)


def access_lost() -> Ended:
    cause = "Your notebook was stopped, because your account has lost the rights that it ran under."
    return Ended(
        "access-lost", cause, "Your saved files are safe. Ask the administrator if this is a mistake."
    )


def stopped() -> Ended:
    return Ended("stopped", "The notebook was stopped.")
