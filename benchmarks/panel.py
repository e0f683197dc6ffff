"""What the samplers of a notebook and of a run, and ten open panels, cost as a share of one core."""

import time

import measures

from gpudesk_trial.machines import Machine
from support.hub import Hub
from support.runs import log_of
from support.trial import Trial, gpudesk
from support.waiting import until

SECONDS = 60


def main():
    gpudesk("trial", "up")
    hub = Hub(Trial())
    hub.start("student1")
    try:
        kernel = hub.kernel("student1")
        kernel.run("import simulated_gpu; simulated_gpu.use(gb=3, load=50)")
        kernel.run("from gpudesk_notebook import panel; panels = [panel() for _ in range(10)]")
        pids = kernel.run("import os; print(os.getppid(), os.getpid())").split()
        # The server would keep asking the hub about this client, as about any guest.
        kernel.socket.close()
        run = "gpudesk run --gpus 1 sh -c 'echo $PPID; sleep 600'"
        job_id = hub.trial.run("sh", "-c", run, user="student2")
        pids.append(until(lambda: log_of(hub.trial, "student2", job_id).strip()))
        # Until the run is sampled at its steady pace.
        time.sleep(50)
        before = [measures.cpu_seconds([pid], Machine("c1", 0)) for pid in pids]
        time.sleep(SECONDS)
        for title, pid, start in zip(
            ["Server with the sampler", "Kernel with ten panels", "A run's sampler"],
            pids,
            before,
            strict=True,
        ):
            print(
                f"{title}: {100 * (measures.cpu_seconds([pid], Machine('c1', 0)) - start) / SECONDS:.2f}% of a core"
            )
    finally:
        hub.empty_cluster()


if __name__ == "__main__":
    main()
