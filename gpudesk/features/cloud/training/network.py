"""The small network of PCN and DQN: a job's situation, gated by what the operator wants."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from gpudesk.features.cloud.training.observation import Observation

Array = NDArray[np.float32]
FEATURES = 8
WIDTH = 32
LONGEST_LIMIT = 7 * 86_400


def features_of(observations: Sequence[Observation]) -> Array:
    """Logarithms, centred by and large, so that a queue longer than any in training stays near the known."""
    raw = np.fromiter(chain.from_iterable(observations), np.float32).reshape(len(observations), -1)
    gpus, limit, cluster, free, running, jobs_ahead, gpus_ahead, rivals, estimate = raw.T
    cluster = np.maximum(cluster, 1)
    amounts = [
        gpus - 1,
        np.minimum(limit, LONGEST_LIMIT) / 3600,
        free,
        8 * running / cluster,
        jobs_ahead,
        8 * gpus_ahead / cluster,
        rivals,
        estimate / 3600,
    ]
    return np.asarray((np.log1p(np.array(amounts).T) - _CENTRES) * _SCALES)


_CENTRES = np.array([0.8, 5.1, 0.5, 1.3, 1.5, 0.8, 1.2, np.log(2)], np.float32)
_SCALES = np.array([1.0, 0.5, 0.7, 1.0, 0.7, 1.0, 0.7, 1.0], np.float32)


def shapes(conditions: int, outputs: int) -> list[tuple[int, ...]]:
    layers = [(FEATURES, WIDTH), (conditions, WIDTH), (WIDTH, WIDTH), (WIDTH, outputs)]
    return [shape for layer in layers for shape in (layer, layer[1:])]


def new_weights(conditions: int, outputs: int, random: np.random.Generator) -> list[Array]:
    weights = [
        random.normal(0, (2 / shape[0]) ** 0.5 if len(shape) == 2 else 0, shape).astype(np.float32)
        for shape in shapes(conditions, outputs)
    ]
    weights[-2] *= 0.1
    # Where a history gives no estimates this stays, so that a live one cannot sway the policy at random.
    weights[0][-1] = 0
    return weights


def forward(
    weights: Sequence[Array], features: Array, condition: Array
) -> tuple[Array, Callable[[Array], list[Array]]]:
    """The outputs, and a function from their gradient to that of the weights."""
    w_state, b_state, w_gate, b_gate, w_hidden, b_hidden, w_out, b_out = weights
    state = _sigmoid(features @ w_state + b_state)
    gate = _sigmoid(condition @ w_gate + b_gate)
    gated = state * gate
    hidden = np.maximum(gated @ w_hidden + b_hidden, 0)

    def backward(d_out: Array) -> list[Array]:
        d_hidden = (d_out @ w_out.T) * (hidden > 0)
        d_gated = (d_hidden @ w_hidden.T) * gated
        layers = [
            (features, d_gated * (1 - state)),
            (condition, d_gated * (1 - gate)),
            (gated, d_hidden),
            (hidden, d_out),
        ]
        return [part for given, d in layers for part in (given.T @ d, d.sum(0))]

    return hidden @ w_out + b_out, backward


def _sigmoid(values: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * values))
