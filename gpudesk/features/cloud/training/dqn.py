"""Double DQN. One network serves every weighting of cost and wait, so that all of them share the budget."""

from collections.abc import Sequence

import numpy as np

from gpudesk.features.cloud.training.learning import Adam, Episode, Trainer, random_biases
from gpudesk.features.cloud.training.network import Array, forward, new_weights
from gpudesk.features.cloud.training.pareto_fronts import POINTS
from gpudesk.features.cloud.training.policy import (
    ACTIONS,
    Policy,
    Setting,
    cheapest,
    condition_of,
    draw,
    expected,
)

DISCOUNT = 0.9
UPDATES_PER_ROUND = 100
UPDATES_PER_TARGET = 20
BATCH = 256
LEARNING_RATE = 0.005
MAX_EPSILON = 0.5


def train(trainer: Trainer, random: np.random.Generator) -> tuple[Policy, list[Setting]]:
    adam = Adam(new_weights(2, 2 * ACTIONS, random), LEARNING_RATE)
    memory: list[Episode] = []
    while windows := trainer.next_round():
        memory += _explore(trainer, windows, adam, random)
        _learn(adam, memory, len(trainer.windows[0].jobs), random)
    shares = ((np.arange(POINTS) + 0.5) / POINTS).tolist()
    return Policy("dqn", adam.weights), [(share, 1 - share) for share in shares]


def _preferences(count: int, random: np.random.Generator) -> Array:
    shares = random.random(count, np.float32)
    return np.stack([shares, 1 - shares], axis=1)


def _explore(trainer: Trainer, windows: list[int], adam: Adam, random: np.random.Generator) -> list[Episode]:
    """Epsilon-greedy, with an epsilon for each run, and the same kind of random rules that PCN starts from."""
    preferences, bias = _preferences(len(windows), random), random_biases(len(windows), 1, random)
    epsilons = random.uniform(0, MAX_EPSILON, len(windows)) if adam.steps else np.ones(len(windows))
    return trainer.play(
        windows,
        lambda runs, seen: np.where(
            random.random(len(runs)) < epsilons[runs],
            draw(bias(runs, seen), random),
            cheapest(adam.weights, seen, preferences[runs]),
        ),
    )


def _learn(adam: Adam, memory: Sequence[Episode], jobs: int, random: np.random.Generator) -> None:
    features = np.concatenate([episode.features for episode in memory])
    actions = np.concatenate([episode.actions for episode in memory])
    # Scaled so that the values are near 1.
    losses = np.concatenate([episode.losses for episode in memory]) * (jobs * (1 - DISCOUNT))
    discounts = np.full((len(actions), 1), DISCOUNT, np.float32)
    discounts[np.cumsum([len(episode.actions) for episode in memory]) - 1] = 0
    each = np.arange(BATCH)
    for update, rows in enumerate(random.integers(len(actions), size=(UPDATES_PER_ROUND, BATCH))):
        if update % UPDATES_PER_TARGET == 0:
            target = [layer.copy() for layer in adam.weights]
        preferences, following = _preferences(BATCH, random), features[(rows + 1) % len(actions)]
        best = cheapest(adam.weights, following, preferences)
        to_come = expected(target, following, preferences)[each, best]
        values, backward = forward(adam.weights, features[rows], condition_of(preferences))
        errors = np.zeros((BATCH, ACTIONS, 2), np.float32)
        taken = each, actions[rows]
        errors[taken] = values.reshape(errors.shape)[taken] - losses[rows] - discounts[rows] * to_come
        adam.step(backward(errors.reshape(BATCH, -1) / np.float32(BATCH)))
