"""What the students of a class do: think, run a cell, and so on. Times are seconds of real life."""

import math
import random
from typing import NamedTuple

THINK_SECONDS, COMPUTE_SECONDS = 540, 60
# A longer pause would meet the idle rule of a classic notebook.
LONGEST_THINKING = 1200


class Step(NamedTuple):
    think: float
    compute: float


class Script(NamedTuple):
    seed: int
    megabytes: int
    steps: list[Step]


def scripts(students, cells, seed=1):
    chance = random.Random(seed)

    def around(mean, spread):
        return mean * math.exp(chance.gauss(-(spread**2) / 2, spread))

    def step():
        return Step(min(around(THINK_SECONDS, 0.45), LONGEST_THINKING), around(COMPUTE_SECONDS, 0.6))

    return [Script(n, chance.randint(20, 60), [step() for _ in range(cells)]) for n in range(students)]


def cell(script, number, seconds):
    """Its result depends on all earlier cells. The trial's GPUs do not compute, so it sleeps for its time."""
    first = f"""
import time, zlib, numpy
chance = numpy.random.default_rng({script.seed})
weights = chance.random({script.megabytes} * 2**17)
view = weights[::3]
def train(seconds):
    ends = time.monotonic() + seconds
    view[:] *= 1 + chance.random()
    print(zlib.crc32(weights))
    time.sleep(max(0, ends - time.monotonic()))
"""
    return f"{'' if number else first}train({seconds})"
