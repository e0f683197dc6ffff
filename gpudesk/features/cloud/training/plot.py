"""Draws the fronts, one chart for each cluster."""

import math
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from gpudesk.features.cloud.training.study import Comparison

STYLES = {
    "pcn": ("PCN", "o-"),
    "threshold": ("Threshold", "s-"),
    "nsga2": ("NSGA-II, with hindsight", "x--"),
    "dqn": ("DQN", "^-"),
    "short": ("Short jobs", "d-"),
    "coin": ("Coin", ".:"),
}


def draw(comparisons: Mapping[str, Comparison], path: Path) -> None:
    columns = min(4, len(comparisons))
    rows = math.ceil(len(comparisons) / columns)
    figure = Figure(figsize=(max(6, 3.6 * columns), 3.2 * rows + 0.8), layout="constrained")
    for place, (name, comparison) in enumerate(comparisons.items(), 1):
        chart = figure.add_subplot(rows, columns, place)
        ends = [comparison.never, comparison.always]
        lines = [(*STYLES[method], front) for method, front in comparison.fronts.items()]
        for label, style, points in [*lines, ("Never and always", "k*", ends)]:
            costs, hours = [cost for cost, _ in points], [wait / 3600 for _, wait in points]
            chart.plot(costs, hours, style, label=label, markersize=4, linewidth=1, drawstyle="steps-post")
        chart.set_title(name, parse_math=False)
        chart.set(xlabel="Cloud cost", ylabel="Mean wait in hours")
        chart.locator_params("x", nbins=4)
    figure.legend(*chart.get_legend_handles_labels(), loc="outside lower center", ncols=max(3, columns + 1))
    figure.savefig(path)
