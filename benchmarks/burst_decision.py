"""burst_decision POLICY: the CPU time of one decision, from a Slurm snapshot with 1,000 jobs in one partition."""

import sys
import time
from pathlib import Path

import numpy as np

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import read_node
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.features.cloud.training.observation import observe
from gpudesk.features.cloud.training.policy import load_policy


def main(path):
    policy, random = load_policy(Path(path)), np.random.default_rng(0)
    nodes = [read_node(f"n{n}", ["gpu"], "allocated", "gpu:a100:8", "gpu:a100:8") for n in range(25)]
    running = [Job(str(n), n, "RUNNING", "", ("gpu",), node=f"n{n // 8}", gpus=1) for n in range(200)]
    waiting = [Job(str(n), n, "PENDING", "Priority", ("gpu",), minutes=240, gpus=1) for n in range(200, 1000)]
    snapshot, setting = Snapshot([*running, *waiting], nodes, 0), policy.front[len(policy.front) // 2].setting
    times = []
    for job in waiting:
        start = time.thread_time()
        observation = observe(snapshot, job)
        read = time.thread_time()
        policy.patience(observation, setting, random)
        end = time.thread_time()
        times.append((end - start, end - read))
    for title, ms in zip(["Snapshot to decision", "The policy alone"], 1000 * np.array(times).T, strict=True):
        print(f"{title}: median {np.median(ms):.2f} ms, slowest of {len(ms)} {ms.max():.2f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
