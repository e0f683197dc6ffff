"""The plain rule: a job goes to the cloud once it has waited so long."""

import numpy as np

from gpudesk.features.cloud.training.learning import Trainer
from gpudesk.features.cloud.training.pareto_fronts import POINTS
from gpudesk.features.cloud.training.policy import Policy, Setting
from gpudesk.features.cloud.training.simulator import simulate


def train(trainer: Trainer, _random: np.random.Generator) -> tuple[Policy, list[Setting]]:
    """Sweeps the threshold, and keeps values that lie evenly along the resulting curve."""
    swept = np.geomspace(10, 60 * 86_400, min(60, trainer.left // len(trainer.windows)))
    curve = np.array([_mean_result(trainer, seconds) for seconds in swept.tolist()])
    along = np.cumsum([0, *np.linalg.norm(np.diff(curve, axis=0), axis=1)])
    even = (np.arange(POINTS) + 0.5) / POINTS * along[-1]
    return Policy("threshold"), [(round(x),) for x in np.exp(np.interp(even, along, np.log(swept))).tolist()]


def _mean_result(trainer: Trainer, seconds: float) -> list[float]:
    points = [simulate(window, trainer.cloud, lambda *_: seconds).point for window in trainer.windows]
    trainer.spend(len(points))
    return list((np.array(points) / trainer.references).mean(0))
