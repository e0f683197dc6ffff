"""A seeded mix of starts, stops and faults. GPUDESK_SOAK_STEPS and GPUDESK_SOAK_SEED choose a longer run."""

import os
import random
import time
from collections import Counter
from contextlib import ExitStack, suppress

import pytest
import requests

from support.trial import TIMED_OUT
from support.waiting import until

STEPS = int(os.environ.get("GPUDESK_SOAK_STEPS", "40"))
SEED = int(os.environ.get("GPUDESK_SOAK_SEED", "1"))
SERVERS = [(f"student{number}", "") for number in range(1, 7)]
SERVERS += [("faculty1", ""), ("faculty1", "a"), ("instructor1", ""), ("instructor1", "a")]


class Soak:
    def __init__(self, trial, hub):
        self.trial, self.hub, self.random = trial, hub, random.Random(SEED)
        self.fault, self.fault_steps_left = ExitStack(), 0
        self.done = Counter()

    def step(self):
        self.fault_steps_left -= 1
        if self.fault_steps_left == 0:
            self.fault.close()
        weights = {self.start: 44, self.stop: 32, self.meddle: 12, self.begin_fault: 10, self.restart_hub: 2}
        (action,) = self.random.choices(list(weights), list(weights.values()))
        self.done[action.__name__] += 1
        # Every step draws the same numbers, so that a seed gives the same steps whatever the timing.
        action(*self.random.choice(SERVERS), self.random.random())
        time.sleep(self.random.random() / 5)

    def _call(self, method, user, server, **settings):
        path = f"users/{user}/servers/{server}" if server else f"users/{user}/server"
        with suppress(requests.ReadTimeout):
            reply = self.hub.api(method, path, timeout=0.25, **settings)
            assert reply.status_code not in (429, 500), reply.text

    def start(self, user, server, draw):
        profile = "a6000" if draw < 0.5 and not user.startswith("student") else "rtx2080ti"
        self._call("POST", user, server, json={"profile": profile})

    def stop(self, user, server, draw):
        self._call("DELETE", user, server)

    def meddle(self, user, server, draw):
        if job_id := self.hub.job_id(user, server):
            script = ["scancel $0", "scontrol requeue $0", "scontrol suspend $0; scontrol resume $0"][
                int(draw * 3)
            ]
            self.trial.attempt("timeout", "1", "sh", "-c", script, job_id)

    def restart_hub(self, user, server, draw):
        self.trial.kill("hub") if draw < 0.5 else self.trial.stop("hub")
        self.trial.start("hub")

    def begin_fault(self, user, server, draw):
        trial = self.trial
        faults = [
            lambda: trial.without("slurmctld"),
            lambda: trial.without("slurmdbd"),
            lambda: trial.without("portal"),
            lambda: trial.without("c2"),
            lambda: trial.wrapped("squeue", "echo 'squeue: error: the moon is full' >&2; exit 1"),
            lambda: trial.wrapped("squeue", "exec sleep 20"),
            lambda: trial.wrapped("scancel", "exit 1"),
            lambda: trial.wrapped("sbatch", f'$real "$@" >/dev/null; {TIMED_OUT}'),
            lambda: trial.wrapped("sbatch", TIMED_OUT),
            lambda: trial.at_job_start(user, "exit 3"),
        ]
        self.fault.close()
        self.fault.enter_context(faults[int(draw * len(faults))]())
        self.fault_steps_left = 8

    def difference(self):
        in_slurm = {
            (job["user"], job["id"])
            for job in self.trial.jobs()
            if job["comment"].startswith("gpudesk:salzburg:")
        }
        in_hub = {(user, model["state"].get("job_id")) for (user, _), model in self.hub.servers().items()}
        return in_slurm ^ in_hub


@pytest.mark.timeout(300 + 3 * STEPS)
def test_the_hubs_servers_and_its_jobs_in_slurm_end_up_the_same(trial, hub):
    bystander = trial.fill(gpus=5)
    soak, log_start = Soak(trial, hub), len(trial.log("hub"))
    with soak.fault:
        for _ in range(STEPS):
            soak.step()

    def settled():
        running = {job["id"] for job in trial.jobs() if job["state"] == "RUNNING"}
        ready = {model["state"]["job_id"] for model in hub.servers().values() if model["ready"]}
        return not soak.difference() and ready == running - {bystander}

    try:
        until(settled, seconds=150, every=1)
    finally:
        log = trial.log("hub")[log_start:]
        print(
            f"{dict(soak.done)}; {log.count(': running, job')} reached Jupyter; differing: {soak.difference()}"
        )
    for (user, server), model in hub.servers().items():
        assert (
            not model["ready"] or hub.request("GET", f"/user/{user}/{server}".rstrip("/") + "/api/status").ok
        )
    assert trial.job_of("faculty2")["id"] == bystander
    assert "failed, and will be tried again" not in log
