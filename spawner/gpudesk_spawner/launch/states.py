"""The states that a notebook goes through. Their names and fields are saved in the hub's database."""

from dataclasses import dataclass
from typing import ClassVar, get_args


@dataclass(frozen=True)
class Submitting:
    """Slurm may or may not have the job yet."""

    name: ClassVar[str] = "submitting"


@dataclass(frozen=True)
class Queued:
    name: ClassVar[str] = "queued"
    job_id: str
    restarts: int = 0


@dataclass(frozen=True)
class Starting:
    name: ClassVar[str] = "starting"
    job_id: str
    restarts: int
    node: str
    enrolled: str = ""
    """A digest of the secret with which this run of the job enrolled."""


@dataclass(frozen=True)
class Running:
    name: ClassVar[str] = "running"
    job_id: str
    restarts: int
    node: str
    enrolled: str
    port: int


@dataclass(frozen=True)
class Ended:
    name: ClassVar[str] = "ended"
    kind: str
    cause: str
    next_step: str = ""
    log: str = ""
    at: float = 0
    """Set when a notebook enters this state."""


HasJob = Queued | Starting | Running
State = Submitting | HasJob | Ended
STATES: dict[str, type[State]] = {kind.name: kind for kind in get_args(State)}
