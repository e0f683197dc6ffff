"""Trains a policy on a cluster's history, or compares all of them on its later jobs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpudesk.features.cloud.training import dqn, nsga2, pcn, plain_rules, threshold
from gpudesk.features.cloud.training.learning import NobodyWaits, Progress, Trainer, never_and_always
from gpudesk.features.cloud.training.pareto_fronts import Pair, hypervolume, non_dominated
from gpudesk.features.cloud.training.policy import Point, Policy, Setting
from gpudesk.features.cloud.training.simulator import Cloud, simulate_together
from gpudesk.features.cloud.training.workload import Workload, earlier_count

LEARNERS = {
    "pcn": pcn.train,
    "threshold": threshold.train,
    "dqn": dqn.train,
    "short": plain_rules.short,
    "coin": plain_rules.coin,
}
METHODS = ("pcn", "threshold", "nsga2", "dqn", "short", "coin")
# The coin's own score varies by about this much from seed to seed.
CHANCE_MARGIN = 0.03


class Comparison(NamedTuple):
    gpus: int
    never: Pair
    always: Pair
    fronts: dict[str, list[Pair]]

    @property
    def reference(self) -> Pair:
        """A point beyond this costs more than always, or waits longer than never."""
        return self.always[0], self.never[1]

    @property
    def hypervolumes(self) -> dict[str, float]:
        return {method: hypervolume(front, self.reference) for method, front in self.fronts.items()}


def train(kind: str, history: Workload, cloud: Cloud, budget: int, seed: int, progress: Progress) -> Policy:
    """Its front is what its settings give on the whole history."""
    random, length = np.random.default_rng(seed), len(history.jobs) - earlier_count(history.jobs)
    policy, settings = LEARNERS[kind](Trainer(history, length, cloud, budget, progress), random)
    results = results_of(policy, settings, history, cloud, random)
    front = [Point(settings[index], *results[index]) for index in non_dominated(results)]
    return replace(policy, front=front)


def best_live(history: Workload, cloud: Cloud, budget: int, seed: int, progress: Progress) -> tuple[str, str]:
    """The kind that wins on the later jobs, and what to say of it."""
    try:
        scores = compare(history, cloud, budget, seed, progress, LEARNERS).hypervolumes
    except NobodyWaits:
        return "short", "Too few jobs wait to compare the policies, so this is the plain rule `short`."
    best = max(scores, key=scores.__getitem__)
    listed = ", ".join(f"{kind} {score:.3f}" for kind, score in scores.items())
    verdict = f"{best} wins."
    if scores[best] < scores["coin"] + CHANCE_MARGIN:
        verdict = f"No policy clearly beats chance on this history. {best} is kept, and a coin would do about as well."
    return best, f"Hypervolumes on the later 30% of the jobs: {listed}. {verdict}"


def compare(
    workload: Workload,
    cloud: Cloud,
    budget: int,
    seed: int,
    progress: Progress,
    methods: Iterable[str] = METHODS,
) -> Comparison:
    """Each method may simulate `budget` windows, each of as many jobs as the later part has."""
    cut = earlier_count(workload.jobs)
    earlier, later = workload.part(0, cut), workload.part(cut, len(workload.jobs))
    never, always = never_and_always(later, cloud)
    if not never[1]:
        raise NobodyWaits(workload.gpus, "test part")
    fronts = {}
    for method in methods:
        if method == "nsga2":
            results = nsga2.plan(later, cloud, budget, seed, progress)
        else:
            random = np.random.default_rng(seed)
            trainer = Trainer(earlier, len(later.jobs), cloud, budget, progress)
            results = results_of(*LEARNERS[method](trainer, random), later, cloud, random)
            progress(trainer.left)
        fronts[method] = [results[index] for index in non_dominated(results)]
    return Comparison(workload.gpus, never, always, fronts)


def results_of(
    policy: Policy, settings: Sequence[Setting], workload: Workload, cloud: Cloud, random: np.random.Generator
) -> list[Pair]:
    table = np.array(settings, np.float32)
    outcomes = simulate_together(
        [workload] * len(settings),
        cloud,
        lambda runs, questions: policy.patiences([seen for _, seen in questions], table[runs], random),
    )
    return [outcome.point for outcome in outcomes]
