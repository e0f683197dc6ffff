"""How long a job waits before it goes: the point that the operator picked on a trained policy, or a fixed time."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.history import past_jobs
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.core.errors import Refusal
from gpudesk.features.cloud.settings import Burst
from gpudesk.features.cloud.training.estimates import Lengths
from gpudesk.features.cloud.training.observation import observe
from gpudesk.features.cloud.training.traces import traced

if TYPE_CHECKING:
    from gpudesk.features.cloud.training.policy import Policy

PAUSE = "pause"
FIXED_WAIT = "wait"
LENGTHS_DAYS, LENGTHS_SECONDS = 30, 900


class PolicySummary(NamedTuple):
    """The policy file, as the portal shows it."""

    kind: str = ""
    points: Mapping[str, tuple[float, float]] = {}
    """Cost and mean wait, by a name that no point of another file has."""
    problem: str = ""

    def in_force(self, picked: str | None) -> str:
        return picked if picked and picked in (PAUSE, *self.points) else FIXED_WAIT


class WaitPolicy:
    def __init__(self, burst: Burst) -> None:
        self.summary = PolicySummary()
        self._burst = burst
        self._trained: Policy | None = None
        self._version: object = None
        self._lengths: dict[str, Lengths] = {}

    def refresh(self) -> None:
        """Reads the policy file if it has changed. Blocks."""
        if not self._burst.policy:
            return
        path = Path(self._burst.policy)
        try:
            if (version := (path.stat().st_mtime_ns, path.stat().st_size)) != self._version:
                self.summary, self._version = self._read(path), version
        except OSError as error:
            problem = f"Cannot read the policy {path}: {error.strerror}. Make one with `gpudesk burst train`."
            self.summary, self._version = PolicySummary(problem=problem), None
        except Refusal as refusal:
            self.summary, self._version = PolicySummary(problem=str(refusal)), None

    def _read(self, path: Path) -> PolicySummary:
        try:
            from gpudesk.features.cloud.training.policy import load_policy
        except ImportError:
            raise Refusal("A trained policy needs NumPy.", "Install it next to gpudesk.") from None
        self._trained = load_policy(path)
        digest = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
        points = {f"{digest}-{n}": (p.cost, p.wait_seconds) for n, p in enumerate(self._trained.front)}
        return PolicySummary(self._trained.kind, points)

    async def learn_lengths(self, slurm: Slurm) -> None:
        """By partition, as in training."""
        lengths = defaultdict[str, Lengths](Lengths)
        for job in sorted(
            (job for job in await past_jobs(slurm, LENGTHS_DAYS) if job.end), key=lambda job: job.end or 0
        ):
            lengths[job.partition].add(traced(job))
        self._lengths = dict(lengths)

    def patience(self, choice: str, snapshot: Snapshot, job: Job) -> float:
        """In seconds from the job's submission. Ask once for each job: a policy may draw its answer."""
        if choice not in self.summary.points:
            return self._burst.after_minutes * 60
        from numpy.random import default_rng

        observation = observe(snapshot, job, self._lengths.get(job.partitions[0]))
        assert self._trained and observation
        point = self._trained.front[list(self.summary.points).index(choice)]
        return self._trained.patience(observation, point.setting, default_rng())
