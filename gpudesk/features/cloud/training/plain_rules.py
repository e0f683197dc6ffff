"""Two rules that decide at once: a coin, which learns nothing, and sending the jobs that look short for their queue."""

import math
from functools import partial
from itertools import product

import numpy as np

from gpudesk.features.cloud.training.learning import Trainer
from gpudesk.features.cloud.training.observation import Observation
from gpudesk.features.cloud.training.pareto_fronts import POINTS
from gpudesk.features.cloud.training.policy import Policy, Setting, seconds_per_waiting_gpu
from gpudesk.features.cloud.training.simulator import simulate

SHARES = (np.arange(POINTS) + 0.5) / POINTS


def coin(_trainer: Trainer, _random: np.random.Generator) -> tuple[Policy, list[Setting]]:
    return Policy("coin"), [(share,) for share in SHARES.tolist()]


def short(trainer: Trainer, random: np.random.Generator) -> tuple[Policy, list[Setting]]:
    """Its limits split the estimated GPU time of the waiting jobs evenly, and so the bill."""
    waiting: list[Observation] = []

    def toss(chance: float, _: int, seen: Observation) -> float:
        waiting.append(seen)
        return 0 if random.random() < chance else math.inf

    # Queues as long as those that the rule will meet.
    for chance, window in product((0.1, 0.5), trainer.windows):
        simulate(window, trainer.cloud, partial(toss, chance))
        trainer.spend(1)
    scores = seconds_per_waiting_gpu(waiting, random)
    order = scores.argsort()
    bill = np.cumsum(np.array([seen.gpus * (seen.estimate_seconds + 1) for seen in waiting])[order])
    return Policy("short"), [(limit,) for limit in np.interp(SHARES, bill / bill[-1], scores[order]).tolist()]
