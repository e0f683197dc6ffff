"""What the comparison measures, on whichever hub is running."""

import asyncio
import os
import re
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import aiohttp
import requests

from gpudesk_trial.machines import INTERFACE
from support.hub import new_session
from support.waiting import until

OPTIONS = {"profile": "rtx2080ti"}


def start_seconds(hub, runs):
    """Request to server ready, with a free GPU. One more run warms the caches."""
    times = []
    for run in range(runs + 1):
        # Slurm schedules once a second, and back-to-back runs would always meet the same phase.
        time.sleep(1 + run / (runs + 1))
        began = time.perf_counter()
        if hub.ask("student1", **OPTIONS).status_code != 201:
            until(lambda: hub.is_ready("student1"), every=0.05)
        times.append(time.perf_counter() - began)
        hub.stop("student1")
        until(lambda: not hub.trial.jobs())
    return statistics.median(times[1:])


def request_all(hub, names):
    def ask(name):
        with suppress(requests.ReadTimeout):
            hub.api("POST", f"users/{name}/server", json=OPTIONS, timeout=1)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(ask, names))
    until(lambda: set(names) <= {job["user"] for job in hub.trial.jobs()}, seconds=600, every=1)


@contextmanager
def queue_pages_open(hub, names):
    """Holds the event stream that each waiting user's page holds."""
    stop = threading.Event()

    async def page(session, name):
        async with session.get(f"{hub.trial.url}/hub/api/users/{name}/server/progress") as reply:
            reply.raise_for_status()
            async for _ in reply.content:
                pass

    async def pages():
        headers = {"Authorization": f"token {hub.trial.admin_token}"}
        settings = {"connector": aiohttp.TCPConnector(limit=0), "timeout": aiohttp.ClientTimeout()}
        async with aiohttp.ClientSession(headers=headers, **settings) as session:
            tasks = [asyncio.create_task(page(session, name)) for name in names]
            await asyncio.to_thread(stop.wait)
            assert all(task.cancel() for task in tasks), "a queue page's stream broke"

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(asyncio.run, pages())
        try:
            yield
        finally:
            stop.set()
        running.result()


def slurm_queries(trial):
    """Requests for information that slurmctld and slurmdbd have answered, by their own statistics."""
    text = trial.run("sh", "-c", "sdiag; sacctmgr show stats")
    counts = re.findall(r"^\s*(REQUEST_\w*INFO\w*|DBD_GET_\w+)\s*\(\s*\d+\)\s*count:(\d+)", text, re.M)
    return sum(int(count) for name, count in counts if "STATS" not in name)


def service_processes(trial):
    return trial.run("pgrep", "-f", "bin/(jupyterhub -f|gpudesk portal serve)").split()


def cpu_seconds(pids, machine=INTERFACE):
    """Of these processes and the children that they have waited for."""
    stats = (machine.path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(ticks) for stat in stats for ticks in stat[11:15]) / os.sysconf("SC_CLK_TCK")


def memory_mb(pids):
    statuses = (INTERFACE.path(f"/proc/{pid}/status").read_text() for pid in pids)
    return sum(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) for status in statuses) / 1024


def api_milliseconds(hub, seconds, user="student1"):
    """Ten requests a second for one user's model, on one connection."""
    times, session, ends = [], new_session(), time.monotonic() + seconds
    session.headers["Authorization"] = f"token {hub.trial.admin_token}"
    while time.monotonic() < ends:
        began = time.perf_counter()
        session.get(f"{hub.trial.url}/hub/api/users/{user}").raise_for_status()
        times.append((time.perf_counter() - began) * 1000)
        time.sleep(0.1)
    return {
        "api_p50": statistics.median(times),
        "api_p95": statistics.quantiles(times, n=20)[-1],
        "api_max": max(times),
    }


def steady_state(hub, seconds):
    """The API is probed afterwards, so that the probe's own cost is not counted."""
    trial = hub.trial
    pids = service_processes(trial)
    queries, cpu, began = slurm_queries(trial), cpu_seconds(pids), time.monotonic()
    time.sleep(seconds)
    cpu, queries = cpu_seconds(pids) - cpu, slurm_queries(trial) - queries
    elapsed = time.monotonic() - began
    return {
        "queries": queries / elapsed,
        "cpu": 100 * cpu / elapsed,
        "memory": memory_mb(pids),
        **api_milliseconds(hub, 20),
    }
