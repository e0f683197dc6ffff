"""What the queue page and the home page say about a pod's notebook that has not ended."""

from gpudesk.features.kubernetes.status import reason_for
from gpudesk_spawner.backends.kubernetes.notebook import PodNotebook
from gpudesk_spawner.launch.states import Queued, Running, Starting, Submitting
from gpudesk_spawner.pages.queue_status import QueueStatus, queue_status

NO_ORDER = "Estimated start: unknown. Kubernetes starts whichever waiting notebook fits first."
UNCONFIRMED = "Kubernetes has not confirmed the request yet. It is kept, and you need not send it again."


def status_of_pod(notebook: PodNotebook | None) -> QueueStatus:
    state, pod = (notebook.state, notebook.pod) if notebook else (Submitting(), None)
    where = pod.node if pod and pod.node else "Kubernetes"
    headline, reason, progress, estimate = "Handing your request to Kubernetes", "", 10, ""
    if isinstance(state, Queued):
        headline, progress = "Waiting for room on Kubernetes", 30
        reason, estimate = (reason_for(pod), NO_ORDER) if pod else ("", "")
    elif isinstance(state, Starting) and pod and pod.phase == "Pending":
        headline, progress = f"Preparing the container on {where}", 60
        reason = pod.message or "A node that lacks the image has to fetch it first."
    elif isinstance(state, Starting):
        headline, progress = f"Starting Jupyter on {where}", 80
    elif isinstance(state, Running):
        headline, progress = f"Running on {where}", 100
    elif notebook and notebook.is_unconfirmed:
        reason = UNCONFIRMED
    notes = [notebook.backend.client.staleness()] if notebook else []
    return {**queue_status(notebook, progress, headline, reason, notes), "estimate": estimate}
