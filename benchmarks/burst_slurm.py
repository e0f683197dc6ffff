"""Runs a small workload on the trial's Slurm, reads it back from sacct, and replays it in the simulator."""

import json
import math
import time
from statistics import fmean

from gpudesk.features.cloud.training.simulator import Cloud, simulate
from gpudesk.features.cloud.training.workload import TracedJob, Workload
from support.trial import Trial, gpudesk
from support.waiting import until

PARTITION, GPUS = "rtx2080ti", 8
# Second of submission, seconds of work, GPUs, minutes of time limit. The third may pass the second, which
# waits. The fourth fits as well, but its limit would delay the second.
JOBS = [
    (0, 40, 5, 5),
    (3, 20, 8, 5),
    (6, 15, 2, 1),
    (9, 20, 1, 30),
    (12, 25, 4, 5),
    (15, 12, 3, 5),
    (18, 20, 6, 5),
    (21, 15, 2, 5),
    (24, 10, 4, 10),
    (27, 10, 4, 10),
]
READ_BACK = f"""
import json
from gpudesk.features.cloud.training.traces import read_accounting
from gpudesk.app.site import load_site
jobs, gpus = read_accounting(load_site(), 1)
print(json.dumps([jobs["{PARTITION}"], gpus["{PARTITION}"]]))
"""


def main():
    trial = Trial()
    trial.cancel_every_job()
    began, ids = time.monotonic(), []
    try:
        for second, work, gpus, minutes in JOBS:
            time.sleep(max(0, began + second - time.monotonic()))
            options = [f"--partition={PARTITION}", f"--gres=gpu:{gpus}", f"--time={minutes}", "--mem=1G"]
            ids.append(trial.sbatch("faculty2", *options, script=f"sleep {work}"))
        until(lambda: not trial.jobs("faculty2"), 150)
    finally:
        trial.cancel_every_job()
    sacct = ["sacct", "-XnP", f"--jobs={','.join(ids)}", "--format=Eligible,Start,State"]
    until(lambda: trial.run(*sacct).count("COMPLETED") == len(JOBS))
    lines = trial.run("env", "SLURM_TIME_FORMAT=%s", *sacct).splitlines()
    times = [[int(field) for field in line.split("|")[:2]] for line in lines]
    real = [start - eligible for eligible, start in times]

    history, gpus = json.loads(trial.python(READ_BACK))
    jobs = sorted((TracedJob(*job) for job in history if job[0] >= times[0][0]), key=lambda job: job.submit)
    assert (gpus, [(job.gpus, job.limit / 60) for job in jobs]) == (GPUS, [job[2:] for job in JOBS]), jobs
    simulated = simulate(Workload(gpus, jobs), Cloud(), lambda *_: math.inf).waits
    print("Job  GPUs  Slurm's wait  Simulated")
    for number, (job, wait, replayed) in enumerate(zip(jobs, real, simulated, strict=True), 1):
        print(f"{number:3}  {job.gpus:4}  {wait:10} s  {replayed:7.0f} s")
    errors = [abs(wait - replayed) for wait, replayed in zip(real, simulated, strict=True)]
    print(f"Mean wait: {fmean(real):.1f} s in Slurm, {fmean(simulated):.1f} s simulated")
    print(f"Error for one job: {fmean(errors):.1f} s on average, {max(errors):.0f} s at most")


if __name__ == "__main__":
    gpudesk("trial", "up")
    main()
