"""burst_table TRACE [--validation]: the policies' hypervolumes on each cluster of a trace, over five seeds.

--validation drops each cluster's later 30% first. Tune with it, so that the test jobs stay unseen.
"""

import math
import sys
import time
from pathlib import Path

import numpy as np

from gpudesk.core.errors import Refusal
from gpudesk.features.cloud.training import study, traces
from gpudesk.features.cloud.training.cli import BUDGET
from gpudesk.features.cloud.training.pareto_fronts import POINTS, hypervolume
from gpudesk.features.cloud.training.simulator import Cloud, simulate
from gpudesk.features.cloud.training.workload import earlier_count

SEEDS = range(5)


def coin(workload, reference, seed):
    """The control, which learns nothing: it sends each waiting job with a fixed chance."""
    random, later = (
        np.random.default_rng(seed),
        workload.part(earlier_count(workload.jobs), len(workload.jobs)),
    )
    points = [
        simulate(later, Cloud(), lambda *_, chance=chance: 0 if random.random() < chance else math.inf).point
        for chance in (np.arange(POINTS) + 0.5) / POINTS
    ]
    return hypervolume(points, reference)


def main(path, *flags):
    print("| Cluster | Jobs | GPUs |", " | ".join([*study.METHODS, "coin"]), "|")
    means = []
    for name, jobs in sorted(traces.read_csv(Path(path)).items()):
        jobs.sort(key=lambda job: job.submit)
        workload = traces.workload_of(jobs[: earlier_count(jobs)] if "--validation" in flags else jobs, None)
        try:
            runs = [study.compare(workload, Cloud(), BUDGET, seed, lambda _: None) for seed in SEEDS]
        except Refusal as refusal:
            print(f"{name}: {refusal}")
            continue
        volumes = np.array(
            [
                [*run.hypervolumes.values(), coin(workload, run.reference, seed)]
                for seed, run in enumerate(runs)
            ]
        )
        means.append(volumes.mean(0))
        cells = [f"{column.mean():.3f} ± {column.std(ddof=1):.3f}" for column in volumes.T]
        print(f"| {name} | {len(workload.jobs)} | {workload.gpus} |", " | ".join(cells), "|", flush=True)
    print("| Mean | | |", " | ".join(f"{mean:.3f}" for mean in np.mean(means, axis=0)), "|")
    print(f"{time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    main(*sys.argv[1:])
