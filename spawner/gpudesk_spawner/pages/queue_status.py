"""What the queue page and the home page say about a notebook that has not ended. queue.js lays it out."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NotRequired, TypedDict

from gpudesk.policy.availability import SoonerChoice
from gpudesk_spawner.launch.notebook import Notebook
from gpudesk_spawner.launch.states import Submitting

HOME_IS_FULL = (
    "Your home folder is full. The notebook starts all the same: "
    "delete some files first, or nothing can be saved."
)


class WaitingNotebook(TypedDict, total=False):
    """The server and options of a notebook to work in meanwhile, or why that would have to wait as well."""

    server: str
    options: Mapping[str, object]
    obstacle: str


class QueueStatus(TypedDict):
    """A JupyterHub progress event. `message` says it all, and the other keys let a page lay it out."""

    progress: int
    message: str
    state: str
    job_id: str
    headline: str
    position: int | None
    reason: str
    notes: list[str]
    estimate: NotRequired[str]
    sooner: NotRequired[Sequence[SoonerChoice]]
    meanwhile: NotRequired[WaitingNotebook | None]


def queue_status(
    notebook: Notebook | None,
    progress: int,
    headline: str,
    reason: str,
    notes: Iterable[str],
    position: int | None = None,
) -> QueueStatus:
    """Empty notes are left out."""
    shown = [*filter(None, notes), *([HOME_IS_FULL] if notebook and notebook.launch.home_is_full else [])]
    return QueueStatus(
        progress=progress,
        message=" ".join([f"{headline}.", reason, *shown]).strip(),
        state=notebook.state.name if notebook else Submitting.name,
        job_id=notebook.job_id if notebook else "",
        headline=headline,
        position=position,
        reason=reason,
        notes=shown,
    )
