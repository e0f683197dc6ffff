"""A hub with thousands of users, and of notebooks in the trial's real queue. It resets the trial."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import measures
import requests

from support.hub import Hub
from support.trial import Trial, gpudesk
from support.waiting import until

OWNERS, FEW, WATCH_SECONDS = 100, 32, 30
NO_LIMIT = "c.JupyterHub.named_server_limit_per_user = 0"


def queue(hub, first, last):
    """As named servers of a hundred students, since FreeIPA takes half an hour to make thousands."""

    def ask(number):
        """Again, if the hub fails under this load."""
        path = f"users/student{number % OWNERS + 1}/servers/n{number // OWNERS}"
        for attempt in range(3):
            with suppress(requests.ReadTimeout):
                reply = hub.api("POST", path, json=measures.OPTIONS, timeout=2)
                if reply.status_code >= 400:
                    print(
                        f"{path}, attempt {attempt + 1}: {reply.status_code} {reply.text[:200]}", flush=True
                    )
                    continue
            return

    with ThreadPoolExecutor(20) as threads:
        list(threads.map(ask, range(first, last)))
    until(lambda: len(hub.trial.run("squeue", "-ht", "PD", "-o%i").split()) >= 0.99 * last, 900, every=5)
    time.sleep(12)


def watch(hub):
    began, queries = time.monotonic(), measures.slurm_queries(hub.trial)
    p95 = measures.api_milliseconds(hub, WATCH_SECONDS, "admin1")["api_p95"]
    return (measures.slurm_queries(hub.trial) - queries) / (time.monotonic() - began), p95


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=5000)
    parser.add_argument("--queued", type=int, default=2000)
    options = parser.parse_args()
    gpudesk("trial", "up", f"--students={OWNERS}")
    hub = Hub(trial := Trial())
    try:
        trial.run("sh", "-c", f"echo {NO_LIMIT} >>/etc/gpudesk/jupyterhub_config.py")
        trial.restart("hub")
        # It would put the limit on waiting jobs back.
        trial.stop("worker")
        trial.run("sacctmgr", "-i", "modify", "qos", "gpudesk-students", "set", "MaxSubmitJobsPU=-1")
        hub.api("POST", "users/admin1")
        _, idle = watch(hub)
        names = [f"student{number + 1}" for number in range(options.users)]
        for start in range(0, len(names), 100):
            hub.api("POST", "users", json={"usernames": names[start : start + 100]})
        trial.fill()
        queue(hub, 0, FEW)
        few, _ = watch(hub)
        queue(hub, FEW, options.queued)
        many, p95 = watch(hub)
        print(f"Slurm's queries a second: {few:.2f} with {FEW} queued, {many:.2f} with {options.queued}")
        print(
            f"The hub's p95: {idle:.1f} ms when idle, then {p95:.1f} ms. Ratio {p95 / idle:.2f}", flush=True
        )
    finally:
        gpudesk("trial", "reset")


if __name__ == "__main__":
    main()
