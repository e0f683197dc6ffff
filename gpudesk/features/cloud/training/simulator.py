"""Replays a workload, event by event, on one pool of GPUs that is scheduled as Slurm does by default."""

import math
from collections.abc import Callable, Generator, Sequence
from heapq import heappop, heappush
from itertools import islice
from typing import NamedTuple

from gpudesk.features.cloud.training.estimates import Lengths
from gpudesk.features.cloud.training.observation import Observation
from gpudesk.features.cloud.training.workload import TracedJob, Workload

# Slurm's defaults for bf_window and bf_max_job_test.
BACKFILL_WINDOW = 86_400
BACKFILL_DEPTH = 500
ENDS, GIVES_UP = 0, 1


class Cloud(NamedTuple):
    """Each job that goes gets a node of its own size, paid from its boot until it has idled."""

    price_per_gpu_hour: float = 3.0
    boot_seconds: float = 180
    idle_seconds: float = 300


class Outcome(NamedTuple):
    waits: list[float]
    costs: list[float]

    @property
    def point(self) -> tuple[float, float]:
        """The whole cost, and the mean wait in seconds."""
        return sum(self.costs), sum(self.waits) / len(self.waits)


Question = tuple[int, Observation]
"""A job's place in the workload, and what the policy sees of it. The answer is its patience: the seconds
after which it goes to the cloud if it still waits."""


class _Replay:
    def __init__(self, workload: Workload, cloud: Cloud) -> None:
        self.workload, self.jobs, self.cloud = workload, workload.jobs, cloud
        self.outcome = Outcome([0.0] * len(self.jobs), [0.0] * len(self.jobs))
        self.free = workload.gpus
        self.events: list[tuple[float, int, int]] = []
        self.queue: dict[int, int] = {}
        self.waiting_by_size: dict[int, int] = {}
        # For each running job: when its time limit ends, and its GPUs.
        self.running: dict[int, tuple[float, int]] = {}
        self.has_limits = any(job.limit < math.inf for job in (*workload.running, *self.jobs))
        self.lengths = workload.lengths.copy() if workload.lengths else Lengths()
        # At home or in the cloud. A length is known only once its job has ended in this very replay.
        self.ends: list[tuple[float, TracedJob]] = []
        for number, job in enumerate(workload.running, len(self.jobs)):
            self.free -= job.gpus
            self.running[number] = (job.submit + job.limit, job.gpus)
            heappush(self.events, (job.submit + job.duration, ENDS, number))
            self._ends_at(job.submit + job.duration, job)

    def _ends_at(self, moment: float, job: TracedJob) -> None:
        if job.user or job.limit < math.inf:
            heappush(self.ends, (moment, job))

    def _estimate(self, now: float, user: str, limit: float) -> float:
        while self.ends and self.ends[0][0] <= now:
            self.lengths.add(heappop(self.ends)[1])
        return self.lengths.estimate(user, limit)

    def questions(self) -> Generator[Question, float, None]:
        queue, by_size, events = self.queue, self.waiting_by_size, self.events
        for number, (now, _, gpus, limit, user) in enumerate(self.jobs):
            if events and events[0][0] <= now:
                self._advance(now)
            if gpus <= self.free and (not queue or now + limit <= self._reserved_from(now)):
                self._start(number, now)
                continue
            ahead = rivals = 0
            for size, count in by_size.items():
                ahead += size * count
                if size <= gpus:
                    rivals += count
            observation = Observation(
                gpus,
                limit,
                self.workload.gpus,
                self.free,
                len(self.running),
                len(queue),
                ahead,
                rivals,
                self._estimate(now, user, limit),
            )
            patience = yield number, observation
            if patience <= 0:
                self._send(number, now)
                continue
            queue[number] = gpus
            by_size[gpus] = by_size.get(gpus, 0) + 1
            if patience < math.inf:
                heappush(events, (now + patience, GIVES_UP, number))
        self._advance(math.inf)

    def _advance(self, until: float) -> None:
        events, by_size = self.events, self.waiting_by_size
        while events and events[0][0] <= until:
            now, kind, number = heappop(events)
            if kind == ENDS:
                self.free += self.running.pop(number)[1]
                if events and events[0][0] == now and events[0][1] == ENDS:
                    continue
            elif number in self.queue:
                self._leave_queue(number)
                self._send(number, now)
            if by_size and min(by_size) <= self.free:
                self._schedule(now)

    def _schedule(self, now: float) -> None:
        """First come, first served. Then any that fit and cannot delay the first in line."""
        queue = self.queue
        while queue and queue[first := next(iter(queue))] <= self.free:
            self._leave_queue(first)
            self._start(first, now)
        if not queue or min(self.waiting_by_size) > self.free:
            return
        reserved_from, free, passing = self._reserved_from(now), self.free, []
        for number, gpus in islice(queue.items(), BACKFILL_DEPTH):
            if gpus <= free and now + self.jobs[number].limit <= reserved_from:
                passing.append(number)
                if not (free := free - gpus):
                    break
        for number in passing:
            self._leave_queue(number)
            self._start(number, now)

    def _reserved_from(self, now: float) -> float:
        """When the first in line starts, by the time limits. Beyond its window, Slurm reserves nothing."""
        if self.has_limits:
            missing = next(iter(self.queue.values())) - self.free
            for end, gpus in sorted(self.running.values()):
                if (missing := missing - gpus) <= 0:
                    return end if end <= now + BACKFILL_WINDOW else math.inf
        return math.inf

    def _leave_queue(self, number: int) -> None:
        gpus = self.queue.pop(number)
        self.waiting_by_size[gpus] -= 1
        if not self.waiting_by_size[gpus]:
            del self.waiting_by_size[gpus]

    def _start(self, number: int, now: float) -> None:
        submit, duration, gpus, limit, _ = job = self.jobs[number]
        self._ends_at(now + duration, job)
        self.outcome.waits[number] = now - submit
        self.free -= gpus
        self.running[number] = (now + limit, gpus)
        heappush(self.events, (now + duration, ENDS, number))

    def _send(self, number: int, now: float) -> None:
        submit, duration, gpus, _, _ = job = self.jobs[number]
        price, boot, idle = self.cloud
        self._ends_at(now + boot + duration, job)
        self.outcome.waits[number] = now + boot - submit
        self.outcome.costs[number] = price * gpus * (boot + duration + idle) / 3600


def simulate(workload: Workload, cloud: Cloud, patience: Callable[[int, Observation], float]) -> Outcome:
    replay = _Replay(workload, cloud)
    questions = replay.questions()
    try:
        question = next(questions)
        while True:
            question = questions.send(patience(*question))
    except StopIteration:
        return replay.outcome


def simulate_together(
    workloads: Sequence[Workload],
    cloud: Cloud,
    patience: Callable[[list[int], list[Question]], Sequence[float]],
) -> list[Outcome]:
    """Runs in step, so that a network answers a question of each run in one call. It gets the runs' numbers."""
    replays = [_Replay(workload, cloud) for workload in workloads]
    resume = [replay.questions().send for replay in replays]
    runs = list(range(len(replays)))
    answers: Sequence[float] = [None] * len(runs)  # type: ignore[list-item]  # None starts a generator.
    while runs:
        asking, questions = [], []
        for run, answer in zip(runs, answers, strict=True):
            try:
                questions.append(resume[run](answer))
            except StopIteration:
                continue
            asking.append(run)
        runs, answers = asking, patience(asking, questions) if asking else []
    return [replay.outcome for replay in replays]
