"""What the queue page and the home page say about a notebook that has not ended."""

from typing import Any

from gpudesk.adapters.slurm.pending_reasons import explain
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.adapters.slurm.staleness import staleness
from gpudesk.app.site import Site
from gpudesk.core.deployment import WAITING_SERVER
from gpudesk.core.durations import in_words
from gpudesk.policy.availability import availability, sooner_choices
from gpudesk.policy.choice import gpu_minutes_left
from gpudesk.policy.offers import Offer
from gpudesk_spawner import life
from gpudesk_spawner.desk import Desk
from gpudesk_spawner.life import Queued, Running, Starting
from gpudesk_spawner.notebook import Notebook

HOME_IS_FULL = (
    "Your home folder is full. The notebook starts all the same: "
    "delete some files first, or nothing can be saved."
)
BEST_EFFORT = "Best effort: a normal job can stop this notebook, after a warning."
REQUEUED = (
    "Slurm stopped this notebook, usually for a more important job, and put it back in the queue. "
    "Its kernels will start afresh."
)


def describe(notebook: Notebook | None, desk: Desk) -> dict[str, Any]:
    """A JupyterHub progress event. `message` says it all, and the other keys let a page lay it out."""
    state = notebook.life if notebook else life.Submitting()
    job, snapshot = notebook and notebook.job, desk.watcher.snapshot.value
    headline, reason, position, progress = "Handing your request to Slurm", "", None, 10
    notes = [staleness(desk.watcher.snapshot)]
    in_cloud = desk.cloud_reasons.get(job.id) if job and job.consent else None
    notes.append(f"Cloud: {in_cloud}" if in_cloud else "")
    if isinstance(state, Queued):
        headline, progress = "Waiting in the queue", 30
        if job and job.state == "CONFIGURING":
            headline, progress = f"Waiting for {job.node} to start", 50
        if job and job.is_waiting and snapshot:
            position, reason = snapshot.position(job), explain(job.reason).words
            if position:
                headline = f"Waiting at place {position} in the queue"
            elif job.id not in snapshot.jobs:
                headline = "Waiting in the queue, place unknown"
        notes.append(REQUEUED if state.restarts and not in_cloud else "")
    elif isinstance(state, Starting):
        headline, progress = f"Starting Jupyter on {state.node}", 80
    elif isinstance(state, Running):
        headline, progress = f"Running on {state.node}", 100
    elif notebook and notebook.submit_problem:
        reason = "Slurm has not confirmed the request yet. It is kept, and you need not send it again."
    if job and job.state in ("SUSPENDED", "STOPPED"):
        reason = "Slurm has suspended the job. It goes on where it was once it is resumed."
    notes.append(BEST_EFFORT if job and job.is_best_effort else "")
    notes.append(HOME_IS_FULL if notebook and notebook.launch.home_is_full else "")
    notes = [note for note in notes if note]
    return {
        "progress": progress,
        "message": " ".join([f"{headline}.", reason, *notes]).strip(),
        "state": life.name_of(state),
        "job_id": notebook.job_id if notebook else "",
        "headline": headline,
        "position": position,
        "reason": reason,
        "notes": notes,
        **(_while_queued(notebook, desk) if notebook and isinstance(state, Queued) else {}),
    }


def _while_queued(notebook: Notebook, desk: Desk) -> dict[str, Any]:
    launch, job, snapshot = notebook.launch, notebook.job, desk.watcher.snapshot.value
    _, person = desk.people.last_known(launch.user)
    offers = desk.offers_for(person)
    estimate, sooner = "Estimated start: unknown", []
    if job and snapshot and launch.resources and snapshot.position(job):
        if start := snapshot.estimated_start(job):
            estimate = (
                f"Estimated start: in {in_words(start - snapshot.asked_at)}, or sooner if jobs end early"
            )
        left = gpu_minutes_left(desk.watcher.limits.value, launch.user)
        image = launch.image.name if launch.image else ""
        sooner = sooner_choices(offers.values(), snapshot, launch.resources, left, image, launch.data)
    meanwhile = (
        offers.get(desk.site.notebook.while_waiting or "")
        if launch.resources and launch.resources.gpus
        else None
    )
    return {
        "estimate": estimate,
        "sooner": sooner,
        "meanwhile": meanwhile and _meanwhile(desk.site, meanwhile, snapshot),
    }


def _meanwhile(site: Site, offer: Offer, snapshot: Snapshot | None) -> dict[str, Any]:
    """The notebook to work in while waiting, or why that would have to wait as well."""
    minutes = 60 * min(offer.profile.default_hours, offer.max_hours)
    now = availability(site, offer, snapshot, -1, 0, minutes)
    if now.obstacle and not now.minutes_that_start_now:
        return {"obstacle": now.obstacle}
    hours = round(min(minutes, now.minutes_that_start_now or minutes) / 60, 4)
    return {"server": WAITING_SERVER, "options": {"profile": offer.name, "hours": hours}}
