"""Pareto fronts of two things that are both better when lower: cost and wait."""

import math
from collections.abc import Sequence

Pair = tuple[float, float]
# The points that each method may put on its front. More points alone would give a larger hypervolume.
POINTS = 20


def non_dominated(points: Sequence[Pair]) -> list[int]:
    """Their indexes, cheapest first. Of equal points, only the first."""
    front, shortest = [], math.inf
    for index in sorted(range(len(points)), key=points.__getitem__):
        if points[index][1] < shortest:
            front.append(index)
            shortest = points[index][1]
    return front


def hypervolume(points: Sequence[Pair], reference: Pair) -> float:
    """The share of the rectangle between the origin and the reference point that the points dominate."""
    area, ceiling = 0.0, reference[1]
    for cost, wait in sorted(points):
        if cost < reference[0] and wait < ceiling:
            area += (reference[0] - cost) * (ceiling - wait)
            ceiling = wait
    return area / (reference[0] * reference[1])
