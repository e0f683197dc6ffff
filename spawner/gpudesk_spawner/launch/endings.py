"""Why a notebook ended, in its owner's words, where the back end makes no difference."""

from jupyterhub.spawner import SpawnException

from gpudesk.adapters.slurm import exit_codes
from gpudesk.core.errors import Refusal
from gpudesk_spawner.launch.states import Ended

FILES_ARE_SAFE = "Your saved files are safe. Start a new notebook to go on."
TELL_ADMINISTRATOR = "Show this to the administrator."

STOPPED = Ended("stopped", "The notebook was stopped.")
SHUT_DOWN = Ended("shut-down", "Jupyter was shut down from inside your notebook.", FILES_ARE_SAFE)
TIME_LIMIT = Ended("time-limit", "Your notebook reached its time limit.", FILES_ARE_SAFE)
NODE_FAILURE = Ended("node-failure", "The node that your notebook ran on failed.", FILES_ARE_SAFE)
PREEMPTED = Ended("preempted", "Your notebook had to make way for a more important job.", FILES_ARE_SAFE)
OUT_OF_MEMORY = Ended(
    "out-of-memory",
    "Your notebook ran out of memory (RAM, not GPU memory).",
    "Load less data at a time, or choose a larger profile.",
)
ACCESS_LOST = Ended(
    "access-lost",
    "Your notebook was stopped, because your account has lost the rights that it ran under.",
    "Your saved files are safe. Ask the administrator if this is a mistake.",
)
BY_EXIT_CODE = {
    exit_codes.IDLE_WHILE_OTHERS_WAIT: Ended(
        "idle",
        "Your notebook was idle while others were waiting, so its GPU went to the next in the queue.",
        FILES_ARE_SAFE,
    ),
    exit_codes.IDLE: Ended(
        "idle", "Your notebook was idle for a long time, so its GPU was given back.", FILES_ARE_SAFE
    ),
    exit_codes.MOVED_TO_GPU: Ended("stopped", "You moved over to your GPU notebook."),
}


class SpawnRefused(SpawnException):
    def __init__(self, ending: Ended, status: int) -> None:
        self.jupyterhub_message = f"{ending.cause} {ending.next_step}"
        self.ending = ending
        super().__init__(self.jupyterhub_message, reason=ending.kind, status_code=status)


def refused(refusal: Refusal) -> Ended:
    return Ended("refused", refusal.cause, refusal.next_step)


def failed_to_start(cause: str, log: str = "", next_step: str = TELL_ADMINISTRATOR) -> Ended:
    return Ended("failed-to-start", cause, next_step, log)


def crashed(cause: str, log: str) -> Ended:
    return Ended("crashed", cause, FILES_ARE_SAFE, log)
