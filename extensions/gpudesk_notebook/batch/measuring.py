"""Samples a run's job in a thread, for its report."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator

from gpudesk.adapters.slurm.run_request import Run
from gpudesk.core.threads import in_own_thread
from gpudesk_notebook.status import memory
from gpudesk_notebook.status.gpus import Gpus
from gpudesk_notebook.status.processes import Processes
from gpudesk_notebook.status.recorder import Recorder

MARK = "GPUDESK_RUN"
"""The variable by which the run's processes are known."""
FIRST_SECONDS, SECONDS = 1, 5
SAVE_SECONDS = 3


class Measuring:
    def __init__(self, run: Run, launch: str) -> None:
        share_gb = run.share["share_gb"] if run.share else None
        self._recorder = Recorder(os.environ["SLURM_JOB_ID"], "run", launch, share_gb, run.smaller)
        self._gpus, self._processes, self._is_over = Gpus(), Processes(MARK), threading.Event()

    @contextlib.contextmanager
    def meanwhile(self) -> Iterator[None]:
        threading.Thread(target=self._sample, daemon=True).start()
        try:
            yield
        finally:
            self._is_over.set()

    def _sample(self) -> None:
        """Often at first, so that a short run has figures too."""
        pause = float(FIRST_SECONDS)
        while not self._is_over.wait(pause):
            gpus, now = self._gpus.read()[0], time.monotonic()
            activity = self._processes.sample(now)
            if not self._is_over.is_set():
                self._recorder.add(now, gpus, activity, memory.measure(activity.memory))
                self._recorder.save_if_due()
            pause = min(SECONDS, pause + 0.25)

    def finish(self, ending: str) -> None:
        self._recorder.end(ending, memory.measure(0))
        with contextlib.suppress(TimeoutError):
            in_own_thread(self._recorder.save).result(SAVE_SECONDS)
