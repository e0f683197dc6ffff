"""A cluster's jobs, and the parts that they are cut into for training and testing."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gpudesk.features.cloud.training.estimates import Lengths

GPUS_PER_NODE = 8


class TracedJob(NamedTuple):
    submit: float
    duration: float
    gpus: int
    limit: float = math.inf
    """The time limit. Of a job's length, this is all that the scheduler sees."""
    user: str = ""


class Workload(NamedTuple):
    gpus: int
    jobs: Sequence[TracedJob]
    """In the order of submission."""
    running: Sequence[TracedJob] = ()
    """Earlier jobs that still hold GPUs when the first is submitted. They count in no result."""
    lengths: Lengths | None = None
    """Of the earlier jobs that have ended by then."""

    def part(self, start: int, stop: int) -> "Workload":
        """These jobs, on a cluster that still runs as many of the earlier ones as fit."""
        now, free, running = self.jobs[start].submit, self.gpus, []
        for job in reversed([*self.running, *self.jobs[:start]]):
            if job.submit + job.duration > now and job.gpus <= free:
                running.append(job)
                free -= job.gpus
        lengths = self.lengths.copy() if self.lengths else Lengths()
        for job in sorted([*self.running, *self.jobs[:start]], key=lambda job: job.submit + job.duration):
            if job.submit + job.duration <= now:
                lengths.add(job)
        return Workload(self.gpus, self.jobs[start:stop], running[::-1], lengths)


def gpus_in_use(jobs: Sequence[TracedJob]) -> int:
    """What the jobs hold on average until the last is submitted, if none waits. In whole nodes."""
    first, last = jobs[0].submit, jobs[-1].submit
    held = sum(job.gpus * min(job.duration, last - job.submit) for job in jobs) / max(1, last - first)
    return GPUS_PER_NODE * max(1, math.ceil(held / GPUS_PER_NODE))


def earlier_count(jobs: Sequence[TracedJob]) -> int:
    """How many of a trace's jobs are for training. The rest are for the test."""
    return len(jobs) * 7 // 10
