"""Says how old a snapshot is, once that matters."""

from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.adapters.slurm.watcher import CachedQuery

SLOW_SECONDS = 5


def staleness(snapshot: CachedQuery[Snapshot]) -> str:
    """Empty while Slurm answers."""
    if not snapshot.problem and snapshot.unanswered_for < SLOW_SECONDS:
        return ""
    if snapshot.value is None:
        return "Slurm is not answering, so there is no news of the queue. Nothing is lost meanwhile."
    age = snapshot.clock.time() - snapshot.asked_at
    old = f"{age:.0f} seconds" if age < 120 else f"{age / 60:.0f} minutes"
    return f"Slurm is not answering. What you see is {old} old. Nothing is lost meanwhile."
