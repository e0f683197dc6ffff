"""A class signs in and starts its notebooks, on gpudesk and on batchspawner behind the same FreeIPA."""

import argparse
import random
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import requests

from gpudesk_trial.machines import INTERFACE
from support.batchspawner import batchspawner
from support.hub import Hub, new_session
from support.trial import Trial, gpudesk
from support.waiting import until

STEPS = ("Signing in", "The launch page")


def attend(hub, name, password, at):
    """The seconds that each step took. On batchspawner, opening the launch page is the start."""
    time.sleep(max(0, at - time.time()))
    session, url, began = new_session(), hub.trial.url, time.time()
    xsrf = re.search(r'xsrf_token: "(.*?)"', session.get(f"{url}/hub/login").text)[1]
    fields = {"_xsrf": xsrf, "username": name, "password": password}
    reply = session.post(f"{url}/hub/login", data=fields, allow_redirects=False, timeout=300)
    assert reply.status_code == 302, f"{name} cannot sign in: {reply.status_code}"
    signed_in, page = time.time(), session.get(f"{url}/hub/spawn", timeout=300)
    times = signed_in - began, time.time() - signed_in
    if "data-profile" in page.text:
        fields = {"_xsrf": re.search(r'xsrf_token: "(.*?)"', page.text)[1], "profile": "rtx2080ti"}
        with suppress(requests.ReadTimeout):
            session.post(f"{url}/hub/spawn", data=fields, timeout=300)
    return times


def run_lab(hub, passwords, seconds):
    began, chance = time.time() + 1, random.Random(0)
    arrivals = [began + chance.uniform(0, seconds) for _ in passwords]
    with ThreadPoolExecutor(len(passwords)) as students:
        times = list(students.map(attend, [hub] * len(passwords), passwords, passwords.values(), arrivals))
    until(lambda: passwords.keys() <= {job["user"] for job in hub.trial.jobs()}, 600, every=2)
    listed = hub.trial.run("env", "SLURM_TIME_FORMAT=%s", "squeue", "-h", "--format=%u %V").splitlines()
    submitted = {name: int(at) + 0.5 for name, at in map(str.split, listed)}
    waits = [submitted[name] - at for name, at in zip(passwords, arrivals, strict=True)]
    last = max(submitted[name] for name in passwords)
    return {
        "From the first arrival to the last job": last - min(arrivals),
        "From the last arrival to the last job": last - max(arrivals),
        "From a student's arrival to their job, median": statistics.median(waits),
        "The same, longest": max(waits),
        **{
            f"{step}, median": statistics.median(took)
            for step, took in zip(STEPS, zip(*times, strict=True), strict=True)
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=30, help="within which they arrive")
    parser.add_argument("--full", action="store_true", help="no GPU is free, so no notebook starts here")
    options = parser.parse_args()
    gpudesk("trial", "up", f"--students={options.students}")
    hub, names = Hub(Trial()), [f"student{number + 1}" for number in range(options.students)]
    passwords = {name: hub.trial.password(name) for name in names}
    until(lambda: all(INTERFACE.path(f"/home/{name}").exists() for name in names), 300, every=2)
    try:
        if options.full:
            hub.trial.fill()
        ours = run_lab(hub, passwords, options.seconds)
    finally:
        hub.empty_cluster()
    with batchspawner(hub, names, signs_in=True):
        if options.full:
            hub.trial.fill()
        theirs = run_lab(hub, passwords, options.seconds)
    print(f"{'Seconds':<50}{'gpudesk':>9}{'baseline':>9}{'ratio':>7}")
    for title in ours:
        print(f"{title:<50}{ours[title]:>9.1f}{theirs[title]:>9.1f}{ours[title] / theirs[title]:>7.2f}")


if __name__ == "__main__":
    main()
