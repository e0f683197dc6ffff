"""The GPU memory and load that notebooks report of themselves. Only a job can read its GPU."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from pydantic import BaseModel, Field, model_validator

from gpudesk.core.clock import SYSTEM_CLOCK, Clock

FRESH_SECONDS = 90
JOBS_PER_USER = 8


class Memory(BaseModel, extra="forbid"):
    used_gb: float = Field(ge=0, le=1e6)
    allowed_gb: float = Field(gt=0, le=1e6)


class Gpu(BaseModel, extra="forbid"):
    """The whole card's figures, also where the job has only a share of it."""

    uuid: str = Field(max_length=100)
    used_gb: float | None = Field(ge=0, le=1e6)
    load: int | None = Field(ge=0, le=100)


class Reading(BaseModel, extra="forbid"):
    memory: Memory | None = None
    gpus: list[Gpu] = Field(max_length=64)
    samples: int = Field(default=0, ge=0, le=10**7)
    """How often the job has looked at a GPU of its own since its last report."""
    busy_samples: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _busy_are_some_of_all(self) -> Self:
        if self.busy_samples > self.samples:
            raise ValueError("busy_samples is more than samples")
        return self


class Noted(NamedTuple):
    at: float
    reading: Reading
    unsaved: tuple[int, int]
    """The samples, and the busy ones, that are not yet in the database."""


class Readings:
    def __init__(self, clock: Clock = SYSTEM_CLOCK) -> None:
        self._clock = clock
        self._by_user: dict[str, dict[str, Noted]] = {}

    def note(self, user: str, job_id: str, reading: Reading) -> None:
        jobs = self._by_user.get(user, {})
        samples, busy = jobs.pop(job_id).unsaved if job_id in jobs else (0, 0)
        noted = Noted(
            self._clock.monotonic(), reading, (samples + reading.samples, busy + reading.busy_samples)
        )
        self._by_user[user] = dict([*jobs.items(), (job_id, noted)][-JOBS_PER_USER:])

    def take_samples(self) -> dict[tuple[str, str], tuple[int, int]]:
        """By user and job: those that have come since the last call."""
        taken = {}
        for user, jobs in self._by_user.items():
            for job_id, noted in jobs.items():
                if noted.unsaved[0]:
                    taken[user, job_id], jobs[job_id] = noted.unsaved, noted._replace(unsaved=(0, 0))
        return taken

    def put_back(self, taken: Mapping[tuple[str, str], tuple[int, int]]) -> None:
        for (user, job_id), (samples, busy) in taken.items():
            if noted := self._by_user[user].get(job_id):
                unsaved = (noted.unsaved[0] + samples, noted.unsaved[1] + busy)
                self._by_user[user][job_id] = noted._replace(unsaved=unsaved)

    def _is_fresh(self, noted: Noted) -> bool:
        return self._clock.monotonic() - noted.at < FRESH_SECONDS

    def latest(self, user: str, job_id: str) -> Reading | None:
        noted = self._by_user.get(user, {}).get(job_id)
        return noted.reading if noted and self._is_fresh(noted) else None

    def of(self, user: str, job_id: str) -> Memory | None:
        return reading.memory if (reading := self.latest(user, job_id)) else None

    def busy_gpus(self) -> int:
        """How many GPUs had any load when a notebook last reported them. A shared one counts once."""
        fresh = [noted for jobs in self._by_user.values() for noted in jobs.values() if self._is_fresh(noted)]
        loads = {
            gpu.uuid: gpu.load for noted in sorted(fresh, key=lambda n: n.at) for gpu in noted.reading.gpus
        }
        return sum(map(bool, loads.values()))
