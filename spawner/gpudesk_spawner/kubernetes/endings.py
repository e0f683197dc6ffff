"""Why a pod's notebook ended, in its owner's words."""

from gpudesk.adapters.kubernetes.snapshot import Pod
from gpudesk_spawner import endings
from gpudesk_spawner.endings import BY_EXIT_CODE, BY_STATE, FILES_ARE_SAFE
from gpudesk_spawner.life import Ended

TELL = "Show this to the administrator."
KILLED = 128 + 9
CANNOT_START = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerError")
EVICTED = (
    "evicted",
    "Kubernetes took your notebook off its node, which was short of room or is closing.",
    FILES_ARE_SAFE,
)
BY_REASON = {
    "DeadlineExceeded": BY_STATE["TIMEOUT"],
    "OOMKilled": BY_STATE["OUT_OF_MEMORY"],
    "PreemptionByScheduler": BY_STATE["PREEMPTED"],
    "DeletionByTaintManager": BY_STATE["NODE_FAIL"],
    "DeletionByPodGC": BY_STATE["NODE_FAIL"],
    "ContainerStatusUnknown": BY_STATE["NODE_FAIL"],
    "Unknown": BY_STATE["NODE_FAIL"],
    "EvictionByEvictionAPI": EVICTED,
    "TerminationByKubelet": EVICTED,
    "Evicted": EVICTED,
}


def ending(pod: Pod | None, had_answered: bool) -> Ended:
    if pod and pod.reason in BY_REASON:
        return Ended(*BY_REASON[pod.reason])
    if pod is None or pod.is_deleted:
        return Ended("cancelled", "Your notebook's pod was deleted from outside the hub.", FILES_ARE_SAFE)
    if not had_answered:
        how = f"exit code {pod.exit_code}" if pod.exit_code is not None else pod.reason
        return Ended(
            "failed-to-start", f"Your pod ended with {how} before Jupyter answered.", TELL, pod.message
        )
    if pod.exit_code in BY_EXIT_CODE:
        return Ended(*BY_EXIT_CODE[pod.exit_code])
    if pod.exit_code == KILLED:
        # The node can learn of the exit before it learns of the kernel's reason.
        return Ended(
            "crashed", "Jupyter was killed, most likely for lack of RAM.", FILES_ARE_SAFE, pod.message
        )
    if pod.exit_code == 0:
        return endings.shut_down()
    return Ended("crashed", f"Jupyter crashed with exit code {pod.exit_code}.", FILES_ARE_SAFE, pod.message)


def cannot_start(pod: Pod) -> Ended:
    what = "fetch your notebook's image" if "Image" in pod.reason else "set your notebook's container up"
    return Ended("failed-to-start", f"The node {pod.node} cannot {what}.", TELL, pod.message)


def silent_start(minutes: int, pod: Pod) -> Ended:
    cause = f"Your pod was on {pod.node} for {minutes} minutes, but Jupyter never reached the hub."
    return Ended("failed-to-start", cause, TELL, pod.message)


def not_made() -> Ended:
    return Ended("failed-to-start", "The hub could not make your pod, and its log says why.", TELL)
