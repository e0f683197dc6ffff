"""What Slurm said at one moment, indexed once for all its readers."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set

from gpudesk.adapters.slurm.forecast import Forecast
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import Node
from gpudesk.adapters.slurm.pending_reasons import explain
from gpudesk.adapters.slurm.reservations import Reservation

# About how long a best-effort job takes to make way for a normal one.
MAKES_WAY_SECONDS = 300
Line = tuple[str, str | None]
"""Jobs compete with those in the same partition for the same GPU model, or for none."""


class Snapshot:
    def __init__(
        self,
        jobs: Sequence[Job],
        nodes: Sequence[Node],
        asked_at: float,
        reservations: Sequence[Reservation] = (),
        hidden: Set[str] = frozenset(),
    ) -> None:
        """`hidden` is what PrivateData keeps from the asker. `nodes` is empty while they are unknown."""
        self.asked_at = asked_at
        self.reservations = reservations
        self.jobs = {job.id: job for job in jobs}
        self.nodes = {node.name: node for node in nodes}
        self.hides_jobs, self.hides_nodes = "jobs" in hidden, "nodes" in hidden
        self._by_owner: dict[int, list[Job]] = defaultdict(list)
        for job in jobs:
            self._by_owner[job.uid].append(job)
        self._models_in: dict[str, set[str]] = defaultdict(set)
        for node in nodes:
            for partition in node.partitions:
                self._models_in[partition].update(gres.model for gres in node.gres if gres.kind == "gpu")
        for job in () if nodes else (job for job in jobs if job.gpus or job.shards):
            for partition in job.partitions:
                self._models_in[partition].add(job.gpu_model)

        self._lines: dict[Line, list[Job]] = defaultdict(list)
        self._positions: dict[str, int] = {}
        waiting = [job for job in jobs if job.state == "PENDING"]
        in_line = {reason for reason in {job.reason for job in waiting} if explain(reason).in_line}
        for job in sorted((job for job in waiting if job.reason in in_line), key=start_order):
            lines = [self._lines[line] for line in self._lines_of(job)]
            for line in lines:
                line.append(job)
            self._positions[job.id] = min(map(len, lines), default=1)

        self.running_under = Counter(job.qos for job in jobs if job.state == "RUNNING")
        self._holding = [job for job in jobs if job.gpus and not (job.is_waiting or job.has_ended)]
        self._forecasts: dict[Line, Forecast] = {}
        # Made now, off the event loop, wherever there is a line to work through.
        for partition, model in list(self._lines):
            if model is not None:
                self.forecast(partition, model)

    def _lines_of(self, job: Job) -> Iterable[Line]:
        for partition in job.partitions:
            if not (job.gpus or job.shards):
                yield partition, None
            elif job.tag and "" in self._models_in[partition]:
                # gpudesk's jobs for untyped GPUs keep off the others.
                yield partition, job.gpu_model
            else:
                for model in [job.gpu_model] if job.gpu_model else self._models_in[partition] or [""]:
                    yield partition, model

    def jobs_of(self, uid: int) -> Sequence[Job]:
        return self._by_owner.get(uid, ())

    def shows_jobs_of(self, uid: int) -> bool:
        return not self.hides_jobs or uid == os.geteuid()

    def position(self, job: Job) -> int | None:
        """1 for the next to start among the jobs that compete for the same GPUs. None if it is not in line.

        Also None if the others' jobs are hidden.
        """
        return None if self.hides_jobs else self._positions.get(job.id)

    def line(self, partition: str, model: str | None) -> Sequence[Job]:
        """In the order in which they would start."""
        return self._lines.get((partition, model), ())

    def others_wait_for(self, job: Job) -> bool:
        """Whether somebody else waits for GPUs like this job's, and for want of free ones."""
        for partition, model in self._lines_of(job):
            free = max((node.free_gpus(model or "") for node in self.nodes_in(partition)), default=0)
            if any(
                other.uid != job.uid and max(1, other.gpus) > free for other in self.line(partition, model)
            ):
                return True
        return False

    def nodes_in(self, partition: str) -> list[Node]:
        return [node for node in self.nodes.values() if partition in node.partitions]

    def forecast(self, partition: str, model: str) -> Forecast:
        if (line := (partition, model)) not in self._forecasts:
            nodes, waiting = self.nodes_in(partition), self.line(*line)
            soon = int(self.asked_at) + MAKES_WAY_SECONDS
            holding = [
                job._replace(end=min(job.end or soon, soon))
                if job.is_best_effort and partition not in job.partitions
                else job
                for job in self._holding
            ]
            self._forecasts[line] = Forecast(self.asked_at, model, nodes, self.reservations, holding, waiting)
        return self._forecasts[line]

    def estimated_start(self, job: Job) -> float | None:
        """Slurm's own estimate lags behind the queue, so it serves only where there is no forecast."""
        if not self.position(job):
            return None
        forecasts = (self._forecasts[line] for line in self._lines_of(job) if line in self._forecasts)
        slurms = job.start if job.start and job.start > self.asked_at else None
        return min(
            (forecast.starts[job.id] for forecast in forecasts if job.id in forecast.starts), default=slurms
        )


def start_order(job: Job) -> tuple[int, ...]:
    return (-job.priority, *job.numbers)
