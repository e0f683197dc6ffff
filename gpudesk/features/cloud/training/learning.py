"""What the learners share: windows of history to train on, a simulation budget, and Adam."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpudesk.core.errors import Refusal
from gpudesk.features.cloud.training.network import FEATURES, Array, features_of
from gpudesk.features.cloud.training.pareto_fronts import Pair
from gpudesk.features.cloud.training.policy import ACTIONS, PATIENCES
from gpudesk.features.cloud.training.simulator import Cloud, Question, simulate, simulate_together
from gpudesk.features.cloud.training.workload import Workload

WINDOWS = 5
RUNS_PER_ROUND = 40
Progress = Callable[[int], None]
"""Told of each number of simulations done."""


class NobodyWaits(Refusal):
    def __init__(self, gpus: int, part: str) -> None:
        super().__init__(
            f"On {gpus} GPUs no job of the {part} waits, so there is nothing to trade.",
            "Use a busier trace, or fewer GPUs with --gpus.",
        )


def never_and_always(workload: Workload, cloud: Cloud) -> tuple[Pair, Pair]:
    """The policies never and always. Always sends each job that cannot start at once."""
    never, always = simulate(workload, cloud, lambda *_: math.inf), simulate(workload, cloud, lambda *_: 0)
    return never.point, always.point


class Episode(NamedTuple):
    window: int
    features: Array
    actions: NDArray[np.intp]
    losses: Array
    """For each decision, its job's cost as a share of always's, and its wait as a share of never's."""
    result: Pair


class Trainer:
    """Overlapping windows of `length` jobs, and how many simulations of one are left."""

    def __init__(self, history: Workload, length: int, cloud: Cloud, budget: int, progress: Progress) -> None:
        self.cloud, self.left, self._progress = cloud, budget, progress
        self.windows: list[Workload] = []
        self.references: list[Pair] = []
        for start in np.linspace(0, len(history.jobs) - length, WINDOWS).astype(int).tolist():
            window = history.part(start, start + length)
            never, always = never_and_always(window, cloud)
            self.spend(2)
            if never[1]:
                self.windows.append(window)
                self.references.append((always[0], never[1]))
        if not self.windows:
            raise NobodyWaits(history.gpus, "training part")

    def spend(self, simulations: int) -> None:
        self.left -= simulations
        self._progress(simulations)

    def next_round(self) -> list[int]:
        """The window of each run. Empty when the budget is spent."""
        return [(self.left - run) % len(self.windows) for run in range(min(RUNS_PER_ROUND, self.left))]

    def play(
        self, windows: Sequence[int], choose: Callable[[list[int], Array], NDArray[np.intp]]
    ) -> list[Episode]:
        """`choose` gets the numbers of the runs that ask, and their features."""
        steps = []

        def patience(runs: list[int], questions: list[Question]) -> list[float]:
            jobs, observations = zip(*questions, strict=True)
            features = features_of(observations)
            actions = choose(runs, features)
            steps.append((runs, jobs, features, actions))
            return list(PATIENCES[actions].tolist())

        outcomes = simulate_together([self.windows[number] for number in windows], self.cloud, patience)
        self.spend(len(windows))
        runs, jobs, features, actions = (np.concatenate(column) for column in zip(*steps, strict=True))
        episodes = []
        for run, (window, outcome) in enumerate(zip(windows, outcomes, strict=True)):
            own, (cost, wait) = runs == run, self.references[window]
            losses = np.array([outcome.costs, outcome.waits]).T[jobs[own]] / (cost, wait * len(outcome.waits))
            result = tuple(losses.sum(0).tolist())
            episodes.append(Episode(window, features[own], actions[own], losses.astype(np.float32), result))
        return episodes


def random_biases(
    runs: int, strength: float, random: np.random.Generator
) -> Callable[[list[int], Array], Array]:
    """A linear bias for each action, which a run keeps throughout.

    Hundreds of independent random decisions average out, so they would all explore the same policy.
    """
    slopes = random.normal(0, strength, (runs, FEATURES, ACTIONS)).astype(np.float32)
    offsets = random.normal(0, strength, (runs, ACTIONS)).astype(np.float32)
    return lambda asking, features: (features[:, None] @ slopes[asking])[:, 0] + offsets[asking]


class Adam:
    def __init__(self, weights: Sequence[Array], rate: float) -> None:
        self.weights, self.rate, self.steps = weights, rate, 0
        self.means = [np.zeros_like(layer) for layer in weights]
        self.squares = [np.zeros_like(layer) for layer in weights]

    def step(self, gradients: Sequence[Array]) -> None:
        self.steps += 1
        rate = self.rate * (1 - 0.999**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        for layer, mean, square, gradient in zip(
            self.weights, self.means, self.squares, gradients, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient * gradient - square)
            layer -= rate * mean / (np.sqrt(square) + 1e-8)
