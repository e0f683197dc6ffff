"""When GPUs of one model come free, if every job runs to its time limit and the order holds."""

import math
from collections.abc import Iterable, Sequence

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import Node
from gpudesk.adapters.slurm.reservations import Reservation

LONGEST_LINE = 600


class Forecast:
    def __init__(
        self,
        now: float,
        model: str,
        nodes: Iterable[Node],
        reservations: Sequence[Reservation],
        holding: Iterable[Job],
        line: Sequence[Job],
    ) -> None:
        self.now = now
        self.starts: dict[str, float] = {}
        usable = [node for node in nodes if node.in_service and node.gpus(model)]
        self._reserved = {node.name: [r for r in reservations if node.name in r.nodes] for node in usable}
        # For each node: when each GPU is next free, and until when each GPU that is free now stays so.
        self._free_at = {node.name: [now] * node.free_gpus(model) for node in usable}
        self._free_until = {node.name: [math.inf] * node.free_gpus(model) for node in usable}
        for job in holding:
            if job.node in self._free_at and job.gpu_model in ("", model):
                self._free_at[job.node] += [max(now + 1, job.end or math.inf)] * job.gpus
        for node in usable:
            # GPUs held by jobs that the snapshot does not show come free at no known time.
            unknown = [math.inf] * node.gpus(model)
            self._free_at[node.name] = [*sorted(self._free_at[node.name]), *unknown][: node.gpus(model)]
        self._overrun = len(line) > LONGEST_LINE
        for job in line[:LONGEST_LINE]:
            self._place(job)

    def _place(self, job: Job) -> None:
        seconds = job.minutes * 60 if job.minutes else math.inf
        start, node = self._earliest(job.gpus or 1, seconds)
        if start == math.inf:
            return
        self.starts[job.id] = start
        taken, rest = self._free_at[node][: job.gpus], self._free_at[node][job.gpus :]
        self._free_at[node] = sorted([*rest, *[start + seconds] * job.gpus])
        claimed = taken.count(self.now)
        self._free_until[node] = sorted([*self._free_until[node][claimed:], *[start] * claimed], reverse=True)

    def _earliest(self, gpus: int, seconds: float) -> tuple[float, str]:
        best = (math.inf, "")
        for node, free_at in self._free_at.items():
            if gpus <= len(free_at):
                start = free_at[gpus - 1]
                for reservation in self._reserved[node]:
                    if start < reservation.end and start + seconds > reservation.start:
                        start = reservation.end
                best = min(best, (start, node))
        return best

    def open_seconds(self, gpus: int) -> float:
        """The longest run that would start now: 0 if none would, infinite if any would."""
        ends = [
            min([free_until[gpus - 1], *(r.start for r in self._reserved[node] if r.end > self.now)])
            for node, free_until in self._free_until.items()
            if gpus <= len(free_until)
        ]
        return max(0, max(ends, default=0) - self.now)

    def wait_seconds(self, gpus: int, minutes: int) -> float | None:
        """For a job that joins the line now. None if that cannot be told."""
        if self.open_seconds(gpus) >= minutes * 60:
            return 0
        start, _ = self._earliest(gpus, minutes * 60)
        return None if self._overrun or start == math.inf else start - self.now

    def next_reservation(self) -> Reservation | None:
        coming = [r for on_node in self._reserved.values() for r in on_node if r.end > self.now]
        return min(coming, key=lambda reservation: reservation.start, default=None)
