"""burst_table TRACE [--validation]: the policies' hypervolumes on each cluster of a trace, over five seeds.

--validation drops each cluster's later 30% first. Tune with it, so that the test jobs stay unseen.
The trace `generated` is four made-up clusters with users and time limits. --without-users hides the users.
"""

import sys
import time
from pathlib import Path

import numpy as np

from gpudesk.core.errors import Refusal
from gpudesk.features.cloud.training import study, traces
from gpudesk.features.cloud.training.cli import BUDGET
from gpudesk.features.cloud.training.simulator import Cloud
from gpudesk.features.cloud.training.workload import TracedJob, earlier_count

SEEDS = range(5)


def generated(seed, count=2000, users=30):
    """Each user has a usual length, from minutes to a day, and asks for one of a few time limits."""
    random = np.random.default_rng(seed)
    usual, activity = random.lognormal(np.log(5400), 1.3, users), random.dirichlet(np.ones(users))
    jobs, now = [], 0
    for user in random.choice(users, count, p=activity).tolist():
        now += random.exponential(600)
        limit = next((hours * 3600 for hours in (4, 24) if hours * 3600 > 4 * usual[user]), 72 * 3600)
        duration = min(limit, usual[user] * random.lognormal(0, 0.7))
        jobs.append(TracedJob(now, duration, int(random.choice([1, 1, 1, 2, 4, 8])), limit, f"user{user}"))
    return jobs


def clusters_in(path, flags):
    if path != "generated":
        return traces.read_csv(Path(path))
    hidden = {"user": ""} if "--without-users" in flags else {}
    return {f"generated {seed}": [job._replace(**hidden) for job in generated(seed)] for seed in range(4)}


def main(path, *flags):
    print("| Cluster | Jobs | GPUs |", " | ".join(study.METHODS), "|")
    means = []
    for name, jobs in sorted(clusters_in(path, flags).items()):
        jobs.sort(key=lambda job: job.submit)
        workload = traces.workload_of(jobs[: earlier_count(jobs)] if "--validation" in flags else jobs, None)
        try:
            runs = [study.compare(workload, Cloud(), BUDGET, seed, lambda _: None) for seed in SEEDS]
        except Refusal as refusal:
            print(f"{name}: {refusal}")
            continue
        volumes = np.array([list(run.hypervolumes.values()) for run in runs])
        means.append(volumes.mean(0))
        cells = [f"{column.mean():.3f} ± {column.std(ddof=1):.3f}" for column in volumes.T]
        print(f"| {name} | {len(workload.jobs)} | {workload.gpus} |", " | ".join(cells), "|", flush=True)
    print("| Mean | | |", " | ".join(f"{mean:.3f}" for mean in np.mean(means, axis=0)), "|")
    print(f"{time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    main(*sys.argv[1:])
