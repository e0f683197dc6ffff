"""Runs gpudesk and stock batchspawner in turn on the trial cluster, and prints medians and ratios."""

import argparse
import statistics
import time
from pathlib import Path

import measures

from gpudesk_trial.layout import VENV
from gpudesk_trial.machines import INTERFACE
from support.batchspawner import batchspawner
from support.hub import Hub
from support.trial import Trial, gpudesk
from support.waiting import until

RUNNING, QUEUED = 8, 32


def students(first, count):
    return [f"student{number}" for number in range(first, first + count)]


def fill_cluster(hub, with_panels):
    measures.request_all(hub, students(1, RUNNING))
    for name in students(1, RUNNING):
        hub.until_ready(name)
        if with_panels:
            hub.kernel(name).run("from gpudesk_notebook import panel; panel()")


def with_queue(hub, queued, seconds):
    waiting = students(RUNNING + 1, queued)
    measures.request_all(hub, [name for name in waiting if not hub.server(name)])
    with measures.queue_pages_open(hub, waiting):
        time.sleep(10)
        return measures.steady_state(hub, seconds)


def seconds_to_report_a_failed_start(hub, runs):
    times = []
    with hub.trial.at_job_start("student1", "date +%s.%N >~/died; exit 3"):
        for run in range(runs):
            time.sleep(run * 0.7)
            assert "exit code 3" in hub.ask("student1", **measures.OPTIONS).text
            times.append(time.time() - float(INTERFACE.path("/home/student1/died").read_text()))
    return statistics.median(times), max(times)


def row(title, ours, theirs, unit):
    print(f"{title:<58}{ours:>9.2f}{theirs:>9.2f} {unit:<4} ratio {ours / theirs:.3f}", flush=True)


def compare_starts(hub, options):
    ours = measures.start_seconds(hub, options.runs)
    for title, tuned in [
        ("Request to ready", False),
        ("Request to ready, baseline with the same imports", True),
    ]:
        with batchspawner(hub, students(1, 1), tuned):
            row(title, ours, measures.start_seconds(hub, options.runs), "s")
    median, longest = seconds_to_report_a_failed_start(hub, 5)
    print(f"A job's death to its report: median {median:.1f} s, longest {longest:.1f} s", flush=True)


def compare_load(hub, options):
    with batchspawner(hub, students(1, RUNNING + QUEUED)):
        fill_cluster(hub, with_panels=False)
        theirs = with_queue(hub, QUEUED, options.seconds / 3)
    idle = measures.api_milliseconds(hub, 20)
    fill_cluster(hub, with_panels=True)
    ours = with_queue(hub, QUEUED, options.seconds)
    figures = [
        ("queries", "Slurm queries", "/s"),
        ("cpu", "Hub and portal CPU", "%"),
        ("api_p95", "Hub API p95", "ms"),
    ]
    for key, title, unit in figures:
        row(f"{title}, {RUNNING} running and {QUEUED} queued", ours[key], theirs[key], unit)
    many = with_queue(hub, options.many, options.seconds)
    row(f"Slurm queries, {options.many} queued against {QUEUED}", many["queries"], ours["queries"], "/s")
    row(f"Hub API p95, {options.many} queued against idle", many["api_p95"], idle["api_p95"], "ms")
    print(f"With {options.many} queued: {many['memory']:.0f} MB and {many['cpu']:.1f}% of a core", flush=True)


def time_snapshots(hub, options):
    trial, probe = hub.trial, Path(__file__).with_name("snapshot_probe.py").read_text()
    hub.start("student1", profile="cpu")
    trial.fill()
    with trial.slurm_setting("MaxJobCount=20000"):
        for thousands in range(1, 11):
            trial.sbatch("faculty1", "--array=1-1000", "--gres=gpu:1", "--comment=one of many")
            if thousands in (1, 5, 10):
                print(trial.run(f"{VENV}/bin/python", "-c", probe), flush=True)
        api = measures.api_milliseconds(hub, options.seconds / 2)
        print(f"The hub's API meanwhile: p95 {api['api_p95']:.0f} ms, slowest {api['api_max']:.0f} ms")
        trial.run("scancel", "--user=faculty1")


def main():
    parts = {"starts": compare_starts, "load": compare_load, "snapshots": time_snapshots}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=90, help="how long a steady state is watched")
    parser.add_argument("--many", type=int, default=500, help="the length of the long queue")
    options = parser.parse_args()
    chosen, many = options.only or parts, f"--students={RUNNING + max(QUEUED, options.many)}"
    gpudesk("trial", "up", *([many] if "load" in chosen else []))
    hub = Hub(Trial())
    print(f"{'':<58}{'gpudesk':>9}{'baseline':>9}")
    for name in chosen:
        try:
            parts[name](hub, options)
        finally:
            hub.trial.run("scancel", "--partition=rtx2080ti")
            until(lambda: not hub.servers(), seconds=600, every=2)


if __name__ == "__main__":
    main()
