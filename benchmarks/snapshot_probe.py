"""Runs inside the trial: times the watcher's snapshots, and how long they hold its event loop up."""

import asyncio
import gc
import logging
import statistics
import time

import jupyterhub.app  # noqa: F401 - a heap as large as the hub's

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.reader import CommandReader
from gpudesk.adapters.slurm.watcher import SHORTEST_GAP, Watcher
from gpudesk.core.clock import SYSTEM_CLOCK


async def main():
    gc.freeze()  # as the hub does once it serves
    shared, times, stalls = (
        Watcher(Slurm(), CommandReader(Slurm()), logging.getLogger(), SYSTEM_CLOCK).snapshot,
        [],
        [],
    )

    async def tick():
        while True:
            before = time.perf_counter()
            await asyncio.sleep(0.001)
            stalls.append(time.perf_counter() - before)

    ticking = asyncio.create_task(tick())
    for _ in range(9):
        await asyncio.sleep(SHORTEST_GAP)
        began = time.perf_counter()
        jobs = len((await shared.recent(0)).jobs)
        times.append((time.perf_counter() - began) * 1000)
    ticking.cancel()
    median = statistics.median(times)
    print(
        f"Snapshot of {jobs} jobs: {median:.0f} ms, {1000 * median / jobs:.0f} us a job, "
        f"longest stall {max(stalls) * 1000:.0f} ms"
    )


asyncio.run(main())
