"""A Pareto Conditioned Network, after Reymond, Bargiacchi and Nowé (AAMAS 2022).

It keeps the runs nearest to the front, and learns to repeat each one's decisions when given its result as the
command. Then it asks itself for a little more than the front has reached. docs/reference/burst.md lists the changes.
"""

from collections.abc import Sequence

import numpy as np

from gpudesk.features.cloud.training.learning import Adam, Episode, Trainer, random_biases
from gpudesk.features.cloud.training.network import Array, forward, new_weights
from gpudesk.features.cloud.training.pareto_fronts import POINTS, non_dominated
from gpudesk.features.cloud.training.policy import ACTIONS, Policy, Setting, condition_of, draw, logits

KEPT_PER_WINDOW = 20
UPDATES_PER_ROUND = 60
BATCH = 256
LEARNING_RATE = 0.01
FIRST_BIAS, BIAS = 1.0, 0.5
CROWDED = 0.2


def train(trainer: Trainer, random: np.random.Generator) -> tuple[Policy, list[Setting]]:
    adam = Adam(new_weights(2, ACTIONS, random), LEARNING_RATE)
    kept: list[list[Episode]] = [[] for _ in trainer.windows]
    while windows := trainer.next_round():
        commands = np.array([_next_command(kept[number], random) for number in windows], np.float32)
        for episode in _explore(trainer, windows, adam, commands, random):
            kept[episode.window].append(episode)
        kept = [_nearest_to_front(episodes) for episodes in kept]
        _imitate(adam, [episode for episodes in kept for episode in episodes], random)
    return Policy("pcn", adam.weights), _commands(kept)


def _explore(
    trainer: Trainer, windows: list[int], adam: Adam, commands: Array, random: np.random.Generator
) -> list[Episode]:
    bias = random_biases(len(windows), BIAS if adam.steps else FIRST_BIAS, random)
    return trainer.play(
        windows,
        lambda runs, seen: draw(logits(adam.weights, seen, commands[runs]) + bias(runs, seen), random),
    )


def _front(episodes: Sequence[Episode]) -> Array:
    results = [episode.result for episode in episodes]
    return np.array(results, np.float32)[non_dominated(results)]


def _next_command(episodes: Sequence[Episode], random: np.random.Generator) -> Array:
    """A point of the front, bettered in one objective by up to the front's standard deviation."""
    if not episodes:
        return random.random(2, np.float32)
    front, objective = _front(episodes), random.integers(2)
    command: Array = random.choice(front)
    command[objective] = max(0, command[objective] - random.uniform(0, front[:, objective].std()))
    return command


def _nearest_to_front(episodes: list[Episode]) -> list[Episode]:
    """By the distance to the front, which counts double where results crowd."""
    results = np.array([episode.result for episode in episodes])
    distances = np.linalg.norm(results[:, None] - _front(episodes), axis=2).min(1)
    room = np.zeros(len(results))
    for values in results.T:
        order = values.argsort()
        padded = np.array([-np.inf, *values[order], np.inf])
        room[order] += (padded[2:] - padded[:-2]) / max(np.ptp(values), 1e-9)
    scores = np.where(room > CROWDED, distances, 2 * (distances + 1e-3))
    return [episodes[index] for index in np.lexsort((-room, scores))[:KEPT_PER_WINDOW]]


def _imitate(adam: Adam, episodes: Sequence[Episode], random: np.random.Generator) -> None:
    features = np.concatenate([episode.features for episode in episodes])
    actions = np.eye(ACTIONS, dtype=np.float32)[np.concatenate([episode.actions for episode in episodes])]
    conditions = condition_of(np.array([episode.result for episode in episodes], np.float32))
    lengths = np.array([len(episode.actions) for episode in episodes])
    starts = lengths.cumsum() - lengths
    for picked in random.integers(len(episodes), size=(UPDATES_PER_ROUND, BATCH)):
        rows = starts[picked] + random.integers(lengths[picked])
        scores, backward = forward(adam.weights, features[rows], conditions[picked])
        odds = np.exp(scores - scores.max(1, keepdims=True))
        adam.step(backward((odds / odds.sum(1, keepdims=True) - actions[rows]) / BATCH))


def _commands(kept: Sequence[Sequence[Episode]]) -> list[Setting]:
    """Evenly spaced costs, each with the wait that the windows' fronts reach for it on average."""
    costs = (np.arange(POINTS) + 0.5) / POINTS
    fronts = [np.array([(0, 1), *_front(episodes), (1, 0)]) for episodes in kept]
    waits = np.mean([np.interp(costs, *front[front[:, 0].argsort()].T) for front in fronts], axis=0)
    return list(zip(costs.tolist(), waits.tolist(), strict=True))
