"""What the queue page and the home page say about a job's notebook that has not ended."""

from gpudesk.adapters.slurm.pending_reasons import explain
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.adapters.slurm.staleness import staleness
from gpudesk.app.site import Site
from gpudesk.core.deployment import WAITING_SERVER
from gpudesk.core.durations import in_words
from gpudesk.policy.availability import availability, sooner_choices
from gpudesk.policy.choice import gpu_minutes_left
from gpudesk.policy.offers import Offer
from gpudesk_spawner.backends.slurm.notebook import SlurmNotebook
from gpudesk_spawner.launch.manager import NotebookManager
from gpudesk_spawner.launch.states import Queued, Running, Starting
from gpudesk_spawner.pages.queue_status import QueueStatus, WaitingNotebook, queue_status

BEST_EFFORT = "Best effort: a normal job can stop this notebook, after a warning."
REQUEUED = (
    "Slurm stopped this notebook, usually for a more important job, and put it back in the queue. "
    "Its kernels will start afresh."
)


def status_of_job(notebook: SlurmNotebook | None, manager: NotebookManager) -> QueueStatus:
    state = notebook and notebook.state
    job, snapshot = notebook.job if notebook else None, manager.watcher.snapshot.value
    headline, reason, position, progress = "Handing your request to Slurm", "", None, 10
    notes = [staleness(manager.watcher.snapshot)]
    in_cloud = notebook.backend.cloud_reasons.get(job.id) if notebook and job and job.consent else None
    notes.append(f"Cloud: {in_cloud}" if in_cloud else "")
    if isinstance(state, Queued):
        headline, progress = "Waiting in the queue", 30
        if job and job.state == "CONFIGURING":
            headline, progress = f"Waiting for {job.node} to start", 50
        if job and job.is_waiting and snapshot:
            position, reason = snapshot.position(job), explain(job.reason).words
            if position:
                headline = f"Waiting at place {position} in the queue"
            elif snapshot.hides_jobs or job.id not in snapshot.jobs:
                headline = "Waiting in the queue, place unknown"
        notes.append(REQUEUED if state.restarts and not in_cloud else "")
    elif isinstance(state, Starting):
        headline, progress = f"Starting Jupyter on {state.node}", 80
    elif isinstance(state, Running):
        headline, progress = f"Running on {state.node}", 100
    elif notebook and notebook.is_unconfirmed:
        reason = "Slurm has not confirmed the request yet. It is kept, and you need not send it again."
    if job and job.state in ("SUSPENDED", "STOPPED"):
        reason = "Slurm has suspended the job. It goes on where it was once it is resumed."
    notes.append(BEST_EFFORT if job and job.is_best_effort else "")
    status = queue_status(notebook, progress, headline, reason, notes, position)
    return _with_alternatives(status, notebook, manager) if notebook and isinstance(state, Queued) else status


def _with_alternatives(status: QueueStatus, notebook: SlurmNotebook, manager: NotebookManager) -> QueueStatus:
    launch, job, snapshot = notebook.launch, notebook.job, manager.watcher.snapshot.value
    _, person = manager.people.last_known(launch.user)
    offers = manager.offers_for(person)
    estimate, sooner = "Estimated start: unknown", []
    if job and snapshot and launch.resources and snapshot.position(job):
        if start := snapshot.estimated_start(job):
            estimate = (
                f"Estimated start: in {in_words(start - snapshot.asked_at)}, or sooner if jobs end early"
            )
        left = gpu_minutes_left(manager.watcher.limits.value, launch.user)
        image = launch.image.name if launch.image else ""
        profile = launch.profile_in(manager.site)
        added = [name for name in launch.modules if not (profile and name in profile.modules)]
        sooner = sooner_choices(offers.values(), snapshot, launch.resources, left, image, launch.data, added)
    has_gpus = launch.resources and launch.resources.gpus
    offer = offers.get(manager.site.notebook.while_waiting or "") if has_gpus else None
    meanwhile = _waiting_notebook(manager.site, offer, snapshot) if offer else None
    return {**status, "estimate": estimate, "sooner": sooner, "meanwhile": meanwhile}


def _waiting_notebook(site: Site, offer: Offer, snapshot: Snapshot | None) -> WaitingNotebook:
    minutes = 60 * min(offer.profile.default_hours, offer.max_hours)
    now = availability(site, offer, snapshot, -1, 0, minutes)
    if now.obstacle and not now.minutes_that_start_now:
        return {"obstacle": now.obstacle}
    hours = round(min(minutes, now.minutes_that_start_now or minutes) / 60, 4)
    return {"server": WAITING_SERVER, "options": {"profile": offer.name, "hours": hours}}
