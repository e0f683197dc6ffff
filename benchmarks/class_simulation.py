"""Carries the costs that `class` measures over to larger classes, in the time of real life."""

import argparse
import statistics
import subprocess
import time
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from class_scripts import Step, scripts

from gpudesk.app.site import load_site
from support.kernels import python_with_pytorch

GPUS, SHARES, CELLS, SEEDS = 8, 4, 9, (1, 2, 3)
TICK = 1.0
BEARABLE_WAIT = 60


class Costs(NamedTuple):
    start: float
    """From Slurm's handing a GPU out until the cell begins."""
    end: float
    """From the idle timer's end until Slurm can hand the GPU out again."""
    idle: float
    idle_while_others_wait: float


class Result(NamedTuple):
    waits: list[float]
    held: float
    last_done: float


@dataclass
class Student:
    steps: deque[Step]
    doing: str = "think"
    since: float = 0
    left: float = 0
    has_gpu: bool = False
    asked_at: float = 0
    waits: list[float] = field(default_factory=list)


def simulate(plan, places, costs):
    """First in, first out. Cells that compute at once on shares slow each other down, over all GPUs alike."""
    students = [Student(deque(script.steps), left=script.steps[0].think) for script in plan]
    active, line, ending, now, held, free = list(students), deque(), deque(), 0.0, 0.0, places

    def give_back(student):
        student.has_gpu = False
        ending.append(now + costs.end)

    while active:
        now += TICK
        while ending and ending[0] <= now:
            free += bool(ending.popleft())
        while line and free:
            student, free = line.popleft(), free - 1
            student.doing, student.left, student.has_gpu = "start", costs.start, True
        held += (places - free) * TICK * GPUS / places
        pace = min(1, GPUS / max(1, sum(student.doing == "compute" for student in active)))
        patience = costs.idle_while_others_wait if line else costs.idle
        for student in active:
            student.left -= TICK * {"wait": 0, "compute": pace}.get(student.doing, 1)
            if student.doing == "think" and student.has_gpu and now - student.since >= patience:
                give_back(student)
            if student.left > 0 or student.doing == "wait":
                continue
            if student.doing == "compute":
                student.waits.append(max(0, now - student.asked_at - student.steps.popleft().compute))
                student.doing, student.since = "think", now
                student.left = student.steps[0].think if student.steps else 0
                if not student.steps:
                    give_back(student)
                continue
            student.asked_at = now if student.doing == "think" else student.asked_at
            if student.has_gpu:
                student.doing, student.left = "compute", student.steps[0].compute
            else:
                student.doing = "wait"
                line.append(student)
        active = [student for student in active if student.steps]
    return Result([wait for student in students for wait in student.waits], held, now)


def classic(plan, places):
    """When the last student has finished, if each holds a place from start to end."""
    free_at = [0.0] * places
    for script in plan:
        free_at[free_at.index(min(free_at))] += sum(map(sum, script.steps))
    return max(free_at)


def waits_of(students, places, costs):
    return [wait for seed in SEEDS for wait in simulate(scripts(students, CELLS, seed), places, costs).waits]


def most_students(places, costs):
    low, high = 1, 20 * GPUS
    while high - low > 1:
        middle = (low + high) // 2
        is_bearable = statistics.mean(waits_of(middle, places, costs)) <= BEARABLE_WAIT
        low, high = (middle, high) if is_bearable else (low, middle)
    return low


def pytorch_import_seconds():
    def once():
        began = time.perf_counter()
        subprocess.run([python_with_pytorch(), "-c", "import torch, os; os._exit(0)"], check=True)
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(5))


def report(title, costs):
    print(f"\n{title}: a start takes {costs.start:.1f} s, and an end {costs.end:.1f} s.")
    for name, places in [("whole GPUs", GPUS), ("shares", GPUS * SHARES)]:
        most = most_students(places, costs)
        print(
            f"  On {name}, {most} students wait {BEARABLE_WAIT} s a cell at most: {most / GPUS:.1f} for each GPU."
        )
        for students in (100, 300):
            plans = [scripts(students, CELLS, seed) for seed in SEEDS]
            results = [simulate(plan, places, costs) for plan in plans]
            waits = [wait / 60 for result in results for wait in result.waits]
            ours = statistics.mean(result.last_done for result in results) / 3600
            theirs = statistics.mean(classic(plan, places) for plan in plans) / 3600
            print(
                f"    {students} students wait {statistics.mean(waits):.1f} min a cell "
                f"(p95 {statistics.quantiles(waits, n=20)[-1]:.1f}), "
                f"and have finished after {ours:.1f} h. Classic: {theirs:.1f} h."
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", type=float, required=True, help="seconds for a cell on a parked kernel")
    parser.add_argument(
        "--overhead", type=float, required=True, help="seconds that a GPU job costs in the class"
    )
    parser.add_argument("--speed", type=float, default=6, help="of the measured class")
    options = parser.parse_args()
    timers, end = load_site("salzburg").on_demand, max(0, options.overhead - options.start)
    costs = Costs(options.start, end, 60 * timers.minutes, 60 * timers.minutes_while_others_wait)

    # Costs do not shrink with the scripts' times, so there they weigh that much more.
    plan, speed = scripts(40, 3), options.speed
    check = simulate(plan, GPUS, costs._replace(start=costs.start * speed, end=costs.end * speed))
    print(
        f"The measured class, simulated: {check.held / speed:.0f} GPU seconds, the last finished after "
        f"{check.last_done / speed:.0f} s (classic {classic(plan, GPUS) / speed:.0f} s), "
        f"a mean wait of {statistics.mean(check.waits) / speed:.0f} s."
    )
    costs = costs._replace(start=costs.start + pytorch_import_seconds())
    report("With PyTorch's import", costs)
    report("With 30 s more, for CUDA and a slow file server", costs._replace(start=costs.start + 30))
    report("With half the idle time", costs._replace(idle_while_others_wait=costs.idle_while_others_wait / 2))


if __name__ == "__main__":
    main()
