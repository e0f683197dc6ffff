"""A seeded mix of starts, work, stops and faults. GPUDESK_SOAK_STEPS and GPUDESK_SOAK_SEED choose another run."""

import os
import random
import re
import secrets
import time
from collections import Counter
from contextlib import ExitStack, suppress

import pytest
import requests
import websocket

from gpudesk_spawner.launch.on_demand import gpu_server_of, is_gpu_server
from gpudesk_trial.machines import INTERFACE
from support import on_demand
from support.trial import TIMED_OUT
from support.waiting import until

pytestmark = pytest.mark.long
STEPS = int(os.environ.get("GPUDESK_SOAK_STEPS", "80"))
SEED = int(os.environ.get("GPUDESK_SOAK_SEED", "1"))
SERVERS = [(f"student{number}", "") for number in range(1, 7)]
SERVERS += [("faculty1", ""), ("faculty1", "a"), ("instructor1", ""), ("instructor1", "a")]
# How long a step waits for notebooks that are on their way.
PAUSE_SECONDS = 2
# The share of stops and interferences that may hit a notebook before it has done its work.
IMPATIENT = 0.2
CELL = "import os; os.makedirs({folder!r}, exist_ok=True); print(6 * 7)"


def path_of(user, server):
    return f"/user/{user}/{server}".rstrip("/")


class Soak:
    def __init__(self, trial, hub):
        self.trial, self.hub, self.random = trial, hub, random.Random(SEED)
        self.fault, self.fault_steps_left = ExitStack(), 0
        self.done, self.folder = Counter(), f"soak-{secrets.token_hex(3)}"
        self.before_work, self.saved = set(), {}

    def step(self):
        self.fault_steps_left -= 1
        if self.fault_steps_left == 0:
            self.fault.close()
        weights = {self.start: 42, self.stop: 33, self.meddle: 12, self.begin_fault: 10, self.restart_hub: 3}
        (action,) = self.random.choices(list(weights), list(weights.values()))
        # Every step draws the same numbers, so that a seed gives the same steps whatever the timing.
        order, is_impatient = self.random.sample(SERVERS, len(SERVERS)), self.random.random() < IMPATIENT
        draw, present = self.random.random(), self.hub.servers()
        if action == self.start:
            key = next((key for key in order if key not in present), order[0])
            self.start(*key, draw, is_new=key not in present)
        elif action in (self.stop, self.meddle):
            spared = set() if is_impatient else self.before_work
            if key := next((key for key in order if key in present and key not in spared), None):
                action(*key, draw)
        else:
            action(*order[0], draw)
        pause_ends = time.monotonic() + PAUSE_SECONDS
        while self.work() and time.monotonic() < pause_ends:
            time.sleep(0.25)

    def work(self):
        """Each notebook that has become ready runs a cell and saves a file. Returns those that are yet to."""
        present = self.hub.servers()
        for key in sorted(self.before_work & present.keys()):
            # Its job may be ending. If not, it is tried again.
            with suppress(AssertionError, OSError, ValueError, websocket.WebSocketException):
                if present[key]["ready"]:
                    self._work_in(*key)
                    self.before_work.remove(key)
        return self.before_work & present.keys()

    def _work_in(self, user, server):
        self.hub.request("GET", f"{path_of(user, server)}/api/status", timeout=5).raise_for_status()
        kernel = self.hub.kernel(user, server)
        kernel.socket.settimeout(15)
        assert kernel.run(CELL.format(folder=self.folder)) == "42"
        name, text = f"{self.folder}/{len(self.saved)}.txt", secrets.token_hex(64)
        file = {"type": "file", "format": "text", "content": text}
        self.hub.request("PUT", f"{path_of(user, server)}/api/contents/{name}", json=file).raise_for_status()
        self.saved[f"/home/{user}/{name}"] = text
        if (
            len(self.saved) % 2
            and self.hub.request("POST", f"{path_of(user, server)}/gpudesk/park?force=1").ok
        ):
            self.done["GPUs given back"] += 1

    def _call(self, method, user, server, **settings):
        path = f"users/{user}/servers/{server}" if server else f"users/{user}/server"
        with suppress(requests.ReadTimeout):
            reply = self.hub.api(method, path, timeout=0.25, **settings)
            assert reply.status_code not in (429, 500), reply.text

    def start(self, user, server, draw, is_new):
        profile = "a6000" if draw < 0.5 and not user.startswith("student") else "rtx2080ti"
        profile = on_demand.PROFILE if draw > 0.65 else profile
        self.done["starts" if is_new else "repeated starts"] += 1
        self._call("POST", user, server, json={"profile": profile})
        if is_new:
            self.before_work.add((user, server))

    def stop(self, user, server, draw):
        self.done["stops"] += 1
        self._call("DELETE", user, server)

    def meddle(self, user, server, draw):
        # Of a notebook with a GPU on demand, it may hit either job.
        hit = gpu_server_of(server) if int(draw * 100) % 2 else server
        if job_id := self.hub.job_id(user, hit) or self.hub.job_id(user, server):
            self.done["interferences"] += 1
            scripts = ["scancel $0", "scontrol requeue $0", "scontrol suspend $0; scontrol resume $0"]
            script = f"systemctl is-active slurmctld || exit; {scripts[int(draw * 3)]}"
            self.trial.attempt("sh", "-c", script, job_id)

    def restart_hub(self, user, server, draw):
        self.done["restarts of the hub"] += 1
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
        self.done["faults"] += 1
        self.fault.close()
        self.fault.enter_context(faults[int(draw * len(faults))]())
        self.fault_steps_left = 8

    def difference(self):
        in_slurm = {
            (job["user"], job["id"])
            for job in self.trial.jobs()
            if job["comment"].startswith("gpudesk:salzburg:")
        }
        servers = self.hub.servers()
        in_hub = {(user, model["state"].get("job_id")) for (user, _), model in servers.items()}
        wanted = {(user, gpu_server_of(name)) for user, name in servers}
        return (in_slurm ^ in_hub) | {key for key in servers if is_gpu_server(key[1]) and key not in wanted}


@pytest.mark.timeout(300 + 10 * STEPS)
def test_the_hubs_servers_and_its_jobs_in_slurm_end_up_the_same_and_no_saved_file_is_lost(trial, hub):
    bystander = trial.fill(gpus=5)
    soak, log_start = Soak(trial, hub), len(trial.log("hub"))
    with soak.fault:
        for _ in range(STEPS):
            soak.step()

    def ready_before_work():
        return [key for key in soak.work() if hub.is_ready(*key)]

    def settled():
        running = {job["id"] for job in trial.jobs() if job["state"] == "RUNNING"}
        ready = {model["state"]["job_id"] for model in hub.servers().values() if model["ready"]}
        return not soak.difference() and ready == running - {bystander} and not ready_before_work()

    try:
        until(settled, seconds=150, every=1)
    finally:
        log = trial.log("hub")[log_start:]
        counts = ", ".join(f"{count} {what}" for what, count in sorted(soak.done.items()))
        print(f"{counts}; {len(soak.saved)} ran a cell and saved a file; differing: {soak.difference()}")
    for (user, server), model in hub.servers().items():
        assert not model["ready"] or hub.request("GET", f"{path_of(user, server)}/api/status").ok
    assert trial.job_of("faculty2")["id"] == bystander
    assert re.findall(r"periodic:\d+\] Failed to .*", log) == []

    hub.stop_all()
    assert {path: INTERFACE.path(path).read_text() for path in soak.saved} == soak.saved
    trial.run("rm", "-rf", *(f"/home/{user}/{soak.folder}" for user, _ in SERVERS))
    assert len(soak.saved) > soak.done["starts"] / 2
