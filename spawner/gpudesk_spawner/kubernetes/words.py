"""What the queue page and the home page say about a pod's notebook that has not ended."""

from typing import Any

from gpudesk.features.kubernetes.status import reason_for
from gpudesk_spawner import life
from gpudesk_spawner.kubernetes.notebook import PodNotebook
from gpudesk_spawner.life import Queued, Running, Starting, Submitting
from gpudesk_spawner.waiting import HOME_IS_FULL

NO_ORDER = "Estimated start: unknown. Kubernetes starts whichever waiting notebook fits first."
UNCONFIRMED = "Kubernetes has not confirmed the request yet. It is kept, and you need not send it again."


def describe(notebook: PodNotebook | None) -> dict[str, Any]:
    """With the keys of `waiting.describe`."""
    state, pod = (notebook.life, notebook.pod) if notebook else (Submitting(), None)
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
    elif notebook and notebook.submit_problem:
        reason = UNCONFIRMED
    notes = [notebook.client.staleness(), HOME_IS_FULL * notebook.launch.home_is_full] if notebook else []
    notes = [note for note in notes if note]
    return {
        "progress": progress,
        "message": " ".join([f"{headline}.", reason, *notes]).strip(),
        "state": life.name_of(state),
        "job_id": notebook.job_id if notebook else "",
        "headline": headline,
        "position": None,
        "reason": reason,
        "notes": notes,
        "estimate": estimate,
    }
