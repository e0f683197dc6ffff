"""Why a pod's notebook ended, in its owner's words."""

from gpudesk.adapters.kubernetes.snapshot import Pod
from gpudesk_spawner.launch import endings
from gpudesk_spawner.launch.endings import FILES_ARE_SAFE
from gpudesk_spawner.launch.states import Ended

KILLED = 128 + 9
EVICTED = Ended(
    "evicted",
    "Kubernetes took your notebook off its node, which was short of room or is closing.",
    FILES_ARE_SAFE,
)
BY_REASON = {
    "DeadlineExceeded": endings.TIME_LIMIT,
    "OOMKilled": endings.OUT_OF_MEMORY,
    "PreemptionByScheduler": endings.PREEMPTED,
    "DeletionByTaintManager": endings.NODE_FAILURE,
    "DeletionByPodGC": endings.NODE_FAILURE,
    "ContainerStatusUnknown": endings.NODE_FAILURE,
    "Unknown": endings.NODE_FAILURE,
    "EvictionByEvictionAPI": EVICTED,
    "TerminationByKubelet": EVICTED,
    "Evicted": EVICTED,
}


def ending_of_pod(pod: Pod | None, had_answered: bool) -> Ended:
    if pod and pod.reason in BY_REASON:
        return BY_REASON[pod.reason]
    if pod is None or pod.is_deleted:
        return Ended("cancelled", "Your notebook's pod was deleted from outside the hub.", FILES_ARE_SAFE)
    if not had_answered:
        how = f"exit code {pod.exit_code}" if pod.exit_code is not None else pod.reason
        return endings.failed_to_start(f"Your pod ended with {how} before Jupyter answered.", pod.message)
    if pod.exit_code in endings.BY_EXIT_CODE:
        return endings.BY_EXIT_CODE[pod.exit_code]
    if pod.exit_code == KILLED:
        # The node can learn of the exit before it learns of the kernel's reason.
        return endings.crashed("Jupyter was killed, most likely for lack of RAM.", pod.message)
    if pod.exit_code == 0:
        return endings.SHUT_DOWN
    return endings.crashed(f"Jupyter crashed with exit code {pod.exit_code}.", pod.message)
