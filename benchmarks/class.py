"""A class on the trial's 8 whole GPUs, through real kernels: on the classic profile, and on demand."""

import argparse
import statistics
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import requests
from class_scripts import cell, scripts

from gpudesk_trial.machines import INTERFACE
from support.hub import Hub
from support.on_demand import PROFILE, notebooks_kernel, park
from support.trial import Trial, gpudesk
from support.waiting import until

CLASSIC, PATH = "rtx2080ti", "class.ipynb"
ARRIVE_SECONDS, EDITOR_SECONDS = 20, 120
ROUND_TRIPS, STARTS = 300, 7


class Student(NamedTuple):
    has_editor_at: float
    is_done_at: float
    results: list[str]
    waits: list[float]
    """What each cell took beyond its computing."""


def name_of(script):
    return f"student{script.seed + 1}"


def open_notebook(hub, name, profile):
    with suppress(requests.ReadTimeout):
        hub.ask(name, profile=profile)
    hub.event(name, lambda event: event.get("ready"))
    kernel = notebooks_kernel(hub, name, PATH)
    kernel.socket.settimeout(None)
    return kernel


def forget(hub, names):
    for name in names:
        hub.api("POST", f"users/{name}")
    files = (f"/home/{name}/{path}" for name in names for path in (PATH, ".gpudesk/variables"))
    hub.trial.run("rm", "-rf", *files)


def unbroken_results(hub, plan):
    forget(hub, ["student1"])
    kernel = open_notebook(hub, "student1", "cpu")
    results = [[kernel.run(cell(script, n, 0)) for n in range(len(script.steps))] for script in plan]
    hub.empty_cluster()
    return results


def attend(hub, script, profile, speed, began):
    kernel = open_notebook(hub, name_of(script), profile)
    has_editor_at, results, waits = time.time() - began, [], []
    for number, step in enumerate(script.steps):
        time.sleep(step.think / speed)
        asked_at = time.time()
        results.append(kernel.run(cell(script, number, step.compute / speed)))
        waits.append(time.time() - asked_at - step.compute / speed)
    is_done_at = time.time() - began
    hub.stop(name_of(script))
    return Student(has_editor_at, is_done_at, results, waits)


def gpu_jobs_since(trial, began):
    """The seconds that each was held."""
    since = f"--starttime=now-{time.time() - began:.0f}seconds"
    lines = trial.run("sacct", "-aXnP", since, "--format=ElapsedRaw,AllocTRES").splitlines()
    return [int(line.partition("|")[0]) for line in lines if "gres/gpu" in line]


def run_class(hub, plan, profile, speed, expected):
    forget(hub, list(map(name_of, plan)))
    began = time.time()
    with ThreadPoolExecutor(len(plan)) as threads:
        attending = []
        for script in plan:
            attending.append(threads.submit(attend, hub, script, profile, speed, began))
            time.sleep(ARRIVE_SECONDS / len(plan))
        students = [each.result() for each in attending]
    until(lambda: not hub.trial.jobs())
    time.sleep(3)
    held, waits = gpu_jobs_since(hub.trial, began), [wait for one in students for wait in one.waits]
    results = zip(
        (r for one in students for r in one.results), (r for one in expected for r in one), strict=True
    )
    figures = {
        "GPU seconds held": sum(held),
        "Seconds until the last student has finished": max(one.is_done_at for one in students),
        "Students with an editor in two minutes": sum(one.has_editor_at < EDITOR_SECONDS for one in students),
        "Seconds until the last student has an editor": max(one.has_editor_at for one in students),
        "Results that differ from an unbroken kernel's": sum(got != wanted for got, wanted in results),
        "GPU jobs": len(held),
        "A cell's wait in seconds, mean": statistics.mean(waits),
        "A cell's wait in seconds, longest": max(waits),
    }
    print(profile, figures, flush=True)
    return figures


def compare_classes(hub, options):
    plan, site = (
        scripts(options.students, options.cells),
        INTERFACE.path("/etc/gpudesk/site.toml").read_text(),
    )
    timers = {
        table: {key: value / options.speed if "minutes" in key else value for key, value in values.items()}
        for table, values in tomllib.loads(site).items()
        if table in ("idle", "on_demand")
    }
    expected = unbroken_results(hub, plan)
    with hub.trial.site_setting(**timers):
        columns = {name: run_class(hub, plan, name, options.speed, expected) for name in options.profiles}
    computed = sum(step.compute for script in plan for step in script.steps) / options.speed
    print(f"{options.students} students compute for {computed:.0f} s in all.")
    if len(columns) == 2:
        for title, ours in columns[PROFILE].items():
            row(title, ours, columns[CLASSIC][title])


def seconds_of(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def compare_cells(hub, _):
    """On an otherwise idle cluster. Both notebooks have the same saved variables to restore."""
    (script,), names = scripts(1, 1), ("student1", "student2")
    forget(hub, names)
    ours, theirs = (open_notebook(hub, *each) for each in zip(names, (PROFILE, CLASSIC), strict=True))
    for kernel in (ours, theirs):
        kernel.run(cell(script, 0, 0))
    pairs = [(seconds_of(ours.run, "x = 1"), seconds_of(theirs.run, "x = 1")) for _ in range(ROUND_TRIPS)]
    row(
        "A cell on a kernel that has its GPU, ms",
        *(1000 * statistics.median(t) for t in zip(*pairs, strict=True)),
    )

    def classic_start():
        open_notebook(hub, names[1], CLASSIC).run("train(0)")

    pairs, parking = [], []
    for run in range(STARTS):
        parking.append(seconds_of(lambda: park(hub, names[0]).raise_for_status()))
        hub.stop(names[1])
        pair = []
        for start in (lambda: ours.run("train(0)"), classic_start):
            # Slurm schedules once a second, and back-to-back runs would always meet the same phase.
            time.sleep(2 + run / STARTS)
            pair.append(seconds_of(start))
        pairs.append(pair)
    row("A cell on a parked kernel, or after a start, s", *map(statistics.median, zip(*pairs, strict=True)))
    print(f"Giving the GPU back takes {statistics.median(parking):.2f} s.")


def row(title, ours, theirs):
    ratio = f"{ours / theirs:9.3f}" if theirs else ""
    print(f"{title:<50}{ours:>11.2f}{theirs:>11.2f}{ratio}", flush=True)


def main():
    parts = {"cells": compare_cells, "class": compare_classes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--profiles", choices=(PROFILE, CLASSIC), nargs="+", default=(PROFILE, CLASSIC))
    parser.add_argument("--students", type=int, default=40)
    parser.add_argument("--cells", type=int, default=3)
    parser.add_argument("--speed", type=float, default=6, help="how many times as fast as real life")
    options = parser.parse_args()
    gpudesk("trial", "up", f"--students={options.students}")
    hub = Hub(Trial())
    print(f"{'':<50}{'on demand':>11}{'classic':>11}{'ratio':>9}")
    for name in options.only or parts:
        hub.empty_cluster()
        try:
            parts[name](hub, options)
        finally:
            hub.empty_cluster()
            forget(hub, [name_of(script) for script in scripts(options.students, 1)])


if __name__ == "__main__":
    main()
