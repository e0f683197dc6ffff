"""NSGA-II, which plans with hindsight: it picks the jobs to send by replaying the very jobs it is scored on.

So it profits from their true run times and from later arrivals. It is a yardstick, and cannot run live.
"""

import math
from typing import Any

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.config import Config
from pymoo.core.problem import Problem
from pymoo.operators.crossover.pntx import TwoPointCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation

from gpudesk.features.cloud.training.learning import Progress
from gpudesk.features.cloud.training.pareto_fronts import POINTS, Pair
from gpudesk.features.cloud.training.simulator import Cloud, simulate
from gpudesk.features.cloud.training.workload import Workload

# It would be printed into the JSON.
Config.warnings["not_compiled"] = False


def plan(workload: Workload, cloud: Cloud, budget: int, seed: int, progress: Progress) -> list[Pair]:
    """A plan has a bit for each job: whether it goes to the cloud if it cannot start at once."""

    def result(goes: Any) -> Pair:
        patiences = np.where(goes, 0, math.inf).tolist()
        return simulate(workload, cloud, lambda job, _: patiences[job]).point

    jobs = len(workload.jobs)
    # The first plans send from few to nearly all jobs. Fair coins would put them all in the middle.
    first = np.random.default_rng(seed).random((POINTS, jobs)) < (np.arange(POINTS)[:, None] + 0.5) / POINTS
    search = NSGA2(
        POINTS, first, crossover=TwoPointCrossover(), mutation=BitflipMutation(), eliminate_duplicates=False
    )
    search.setup(Problem(n_var=jobs, n_obj=2, xl=0, xu=1, vtype=bool), seed=seed)
    for _ in range(budget // POINTS):
        plans = search.ask()
        plans.set("F", np.array([result(goes) for goes in plans.get("X")]))
        search.tell(plans)
        progress(len(plans))
    return [(cost, wait) for cost, wait in search.pop.get("F").tolist()]
