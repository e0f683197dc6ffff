"""Everything that is known about this job, as the sampler gathers it and the panel shows it."""

import os
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from gpudesk.core import names
from gpudesk.core.status import Status
from gpudesk_notebook.home.storage import Storage
from gpudesk_notebook.job.ports import Port
from gpudesk_notebook.status.assignments import Assignments
from gpudesk_notebook.status.gpus import Reading
from gpudesk_notebook.status.kernel_usage import KernelMemory
from gpudesk_notebook.status.memory import Memory
from gpudesk_notebook.tabs.messages import Kept, StatusMessage
from gpudesk_notebook.variables.store import State


def timestamp_of(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


class GpuOnDemand(NamedTuple):
    is_held: bool
    status: StatusMessage | None
    """The GPU job's own."""
    waiting: str
    place: str
    obstacles: list[str]
    would_wait: bool
    """Whether it is kept because getting it back would take long."""
    saved_seconds: float


@dataclass
class NotebookStatus:
    job_id: str
    is_waiting_room: bool = False
    is_pod: bool = False
    share_gb: float | None = None
    course_folder: str | None = None
    gpus: list[Reading] = field(default_factory=list)
    no_gpus: str = ""
    history: dict[str, deque[Reading]] = field(default_factory=dict)
    kernels: list[KernelMemory] = field(default_factory=list)
    storage: Storage | None = None
    largest: list[tuple[str, int]] = field(default_factory=list)
    """What takes the room in a home that is nearly full."""
    memory: Memory | None = None
    killed_at: float | None = None
    """When Linux last killed one of the job's processes for lack of RAM."""
    cpus_used: float | None = None
    cpus: int | None = field(default_factory=lambda: int(os.environ.get("SLURM_CPUS_PER_TASK", 0)) or None)
    is_cpu_only: bool = False
    remarks: list[str] = field(default_factory=list)
    """On the user's files that were ignored at the start."""
    left_out: dict[str, str] = field(default_factory=dict)
    missing_data: list[str] = field(default_factory=list)
    assignments: Assignments = field(default_factory=Assignments)
    ports: list[Port] = field(default_factory=list)
    saved_variables: list[State] = field(default_factory=list)
    kept: list[Kept] = field(default_factory=list)
    """What became of each notebook's variables when they were last saved."""
    on_demand: Callable[[], GpuOnDemand] | None = None
    unsaved_outputs: list[str] = field(default_factory=list)
    outputs_elsewhere: dict[str, str] = field(default_factory=dict)
    me: Status | None = None
    """The status API's answer, or None while the portal gives none."""
    has_asked: bool = False
    ends_at: float | None = field(
        default_factory=lambda: float(os.environ.get("SLURM_JOB_END_TIME", 0)) or None
    )
    others_wait: bool = False
    gpu_server_url: str | None = None
    idle_deadline: float | None = None
    preempted: bool = False
    is_best_effort: bool = field(
        default_factory=lambda: names.is_best_effort(os.environ.get("SLURM_JOB_QOS", ""))
    )
    _end_as_of: float = 0

    @property
    def help_address(self) -> str | None:
        return self.me.get("help") if self.me else None

    def learn(self, me: Status | None) -> None:
        if me and self.is_pod and "kubernetes" in me:
            me = {**me, **me["kubernetes"]}
        self.me, self.has_asked = me, True
        own = next((job for job in me["jobs"] if job["id"] == self.job_id), None) if me else None
        self.others_wait = bool(me and own and own["others_waiting"] and not me["notice"])
        if me and own and own["ends_at"] and me["as_of"]:
            self.learn_end(timestamp_of(own["ends_at"]), timestamp_of(me["as_of"]))

    def learn_end(self, ends_at: float, as_of: float) -> None:
        """The portal's snapshot may be older than what Slurm has told the job itself."""
        if as_of >= self._end_as_of:
            self.ends_at, self._end_as_of = ends_at, as_of

    @property
    def own_memory(self) -> tuple[float, float] | None:
        """The GB of GPU memory that this job uses, and may use."""
        used = (
            [kernel.memory for kernel in self.kernels]
            if self.share_gb
            else [gpu.memory_used for gpu in self.gpus]
        )
        allowed = self.share_gb or sum(gpu.memory_total or 0 for gpu in self.gpus) / 2**30
        return (
            (sum(filter(None, used)) / 2**30, allowed) if self.gpus and allowed and None not in used else None
        )

    @property
    def gpu_notebook_has_started(self) -> bool:
        jobs = self.me["jobs"] if self.me else []
        return any(
            job["notebook"] and (job["gpus"] or job["shares"]) and job["state"] == "RUNNING" for job in jobs
        )
