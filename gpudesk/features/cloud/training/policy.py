"""A trained policy: how it decides, and its file. This needs NumPy alone."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpudesk.core.errors import Refusal
from gpudesk.features.cloud.training.network import Array, features_of, forward, shapes
from gpudesk.features.cloud.training.observation import Observation

FORMAT = 2
LARGEST_FILE = 2**20
# About what a node is paid for before and after its job.
NODE_SECONDS = 480
# What a network chooses from: go now, or stay.
PATIENCES = np.array([0, math.inf])
ACTIONS = len(PATIENCES)
SETTING_SIZES = {"threshold": 1, "coin": 1, "short": 1, "dqn": 2, "pcn": 2}
WEIGHT_SHAPES = {
    "threshold": [],
    "coin": [],
    "short": [],
    "dqn": shapes(2, 2 * ACTIONS),
    "pcn": shapes(2, ACTIONS),
}
Setting = tuple[float, ...]
"""threshold: its seconds. coin: its chance. short: the most seconds for each waiting GPU.
dqn: the weights of cost and wait. pcn: the wanted shares of cost and wait."""


class Point(NamedTuple):
    """A trade-off that the operator can pick, and what it gave on the training trace."""

    setting: Setting
    cost: float
    wait_seconds: float


@dataclass(frozen=True)
class Policy:
    kind: str
    weights: Sequence[Array] = ()
    front: Sequence[Point] = ()

    def patience(self, observation: Observation, setting: Setting, random: np.random.Generator) -> float:
        """The seconds after its submission at which a job that still waits goes to the cloud.

        0 is at once, and infinite is never. Ask once for each job and keep the answer: some kinds draw it.
        """
        return self.patiences([observation], np.array([setting], np.float32), random)[0]

    def patiences(
        self, observations: Sequence[Observation], settings: Array, random: np.random.Generator
    ) -> list[float]:
        if self.kind == "threshold":
            chosen = settings[:, 0]
        elif self.kind == "coin":
            chosen = np.where(random.random(len(settings)) < settings[:, 0], 0, math.inf)
        elif self.kind == "short":
            chosen = np.where(seconds_per_waiting_gpu(observations, random) < settings[:, 0], 0, math.inf)
        elif self.kind == "dqn":
            chosen = PATIENCES[cheapest(self.weights, features_of(observations), settings)]
        else:
            chosen = PATIENCES[draw(logits(self.weights, features_of(observations), settings), random)]
        return list(chosen.tolist())

    def save(self, path: Path) -> None:
        weights = [layer.tolist() for layer in self.weights]
        front = [point._asdict() for point in self.front]
        path.write_text(json.dumps({"format": FORMAT, "kind": self.kind, "front": front, "weights": weights}))


def seconds_per_waiting_gpu(
    observations: Sequence[Observation], random: np.random.Generator
) -> NDArray[np.float64]:
    """What sending a job would cost, against the queue that it would shorten.

    It is blurred by 1%, so that a rule can send a part of the jobs that look alike.
    """
    ratios = np.array(
        [(seen.estimate_seconds + NODE_SECONDS) / (seen.gpus_ahead + seen.gpus) for seen in observations]
    )
    return np.asarray(ratios * (1 + random.random(len(ratios)) / 100))


def condition_of(settings: Array) -> Array:
    """Spreads settings between 0 and 1 over the range in which a sigmoid responds."""
    return 4 * settings - 2


def logits(weights: Sequence[Array], features: Array, commands: Array) -> Array:
    return forward(weights, features, condition_of(commands))[0]


def draw(scores: Array, random: np.random.Generator) -> NDArray[np.intp]:
    """One action for each row, with the odds of its softmax."""
    return np.asarray((scores + random.gumbel(size=scores.shape)).argmax(1))


def expected(weights: Sequence[Array], features: Array, preferences: Array) -> Array:
    """DQN's cost and wait to come, for each row and action."""
    return forward(weights, features, condition_of(preferences))[0].reshape(-1, ACTIONS, 2)


def cheapest(weights: Sequence[Array], features: Array, preferences: Array) -> NDArray[np.intp]:
    return np.asarray((expected(weights, features, preferences) @ preferences[:, :, None])[:, :, 0].argmin(1))


def load_policy(path: Path) -> Policy:
    again = "Make one with `gpudesk burst train`."
    try:
        with path.open("rb") as file:
            saved = json.loads(file.read(LARGEST_FILE))
        kind, weights = saved["kind"], [np.array(layer, np.float32) for layer in saved["weights"]]
        front = [
            Point(tuple(map(float, point["setting"])), float(point["cost"]), float(point["wait_seconds"]))
            for point in saved["front"]
        ]
        if saved["format"] == 1 and weights:
            # Its network knew no estimate, which is the last feature.
            weights[0] = np.pad(weights[0], [(0, 1), (0, 0)])
        if (
            saved["format"] in (1, FORMAT)
            and [layer.shape for layer in weights] == WEIGHT_SHAPES[kind]
            and {len(point.setting) for point in front} == {SETTING_SIZES[kind]}
            and all(np.isfinite(layer).all() for layer in weights)
            and np.isfinite([point.setting for point in front]).all()
        ):
            return Policy(kind, weights, front)
    except OSError as error:
        raise Refusal(f"Cannot read the policy {path}: {error.strerror}.", again) from None
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        pass
    raise Refusal(f"{path} is damaged, or is no policy of this version of gpudesk.", again)
