"""One person's quota and jobs, as the status API and `gpudesk status --json` give them. Times are ISO 8601, in UTC."""

from typing import NotRequired, TypedDict


class Usage(TypedDict):
    used: float
    limit: float | None


class Quota(TypedDict):
    """A part is None while it is unknown."""

    gpus: Usage | None
    gpu_jobs: Usage | None
    gpu_hours: Usage | None
    max_hours: float | None


class JobStatus(TypedDict):
    id: str
    state: str
    position: int | None
    reason: str | None
    estimated_start: str | None
    ends_at: str | None
    gpus: int
    shares: int
    best_effort: bool
    others_waiting: bool
    partition: str
    notebook: bool
    run: bool


class ClusterStatus(TypedDict):
    quota: Quota
    jobs: list[JobStatus]
    as_of: str | None
    notice: str | None


class WarningMessage(TypedDict):
    id: int
    text: str


class Status(ClusterStatus):
    """Slurm's, with that of the site's Kubernetes clusters inside."""

    period: str
    warnings: list[WarningMessage]
    notices: NotRequired[list[WarningMessage]]
    """Of maintenance, and the administrators' announcements."""
    help: NotRequired[str | None]
    kubernetes: NotRequired[ClusterStatus]


def unknown_quota() -> Quota:
    return Quota(gpus=None, gpu_jobs=None, gpu_hours=None, max_hours=None)
