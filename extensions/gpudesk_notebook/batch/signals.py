"""What a run's job does when Slurm announces its end."""

import contextlib
import math
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import psutil

from gpudesk.adapters.slurm.job_request import WARNING_SECONDS
from gpudesk.adapters.slurm.run_request import Run, on_every_node
from gpudesk.adapters.slurm.user_commands import Unanswered
from gpudesk.features.environments.user_packages import say
from gpudesk_notebook.batch import going_on
from gpudesk_notebook.batch.measuring import MARK

# These pass a signal on, to programs that it would end.
RELAYS = ("apptainer", "starter", "starter-suid", "srun")
NODE_ROLE = (b"gpudesk_notebook.run", b"node")
ASK_SECONDS = 2
LAST_SECONDS = 30


class Signals:
    """Slurm's SIGTERM reaches the command by itself, which gets its time to end."""

    def __init__(self, run: Run, out_of_time: Path, must_end_in_time: bool) -> None:
        """A job that Slurm has ended can no longer see to what follows it."""
        self._run, self._out_of_time, self._must_end_in_time = run, out_of_time, must_end_in_time
        self.is_terminated, self.ending = False, ""
        # Before 23.02, Slurm does not set the variable.
        self._ends_at = int(
            os.environ.get("SLURM_JOB_END_TIME") or (run.minutes and time.time() + 60 * run.minutes)
        )
        signal.signal(signal.SIGUSR1, self._on_warning)
        signal.signal(signal.SIGALRM, self._on_last_moment)
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "is_terminated", True))

    def _seconds_left(self) -> float:
        """Endless for a preemption, which the same signal announces."""
        try:
            now = going_on.standing(os.environ["SLURM_JOB_ID"], ASK_SECONDS)
        except Unanswered:
            now = going_on.Standing(True, False, self._ends_at)
        self._ends_at = now.ends_at or 0
        self.ending = "preempted" if now.is_preempted else ""
        return now.ends_at - time.time() if now.ends_at and not now.is_preempted else math.inf

    def _on_warning(self, *_: object) -> None:
        say("Slurm will end this run soon. Programs that handle SIGUSR1 get it now.")
        # Slurm may send it a minute early.
        is_out_of_time = (left := self._seconds_left()) < WARNING_SECONDS + 90
        if is_out_of_time and self._must_end_in_time:
            signal.alarm(max(1, int(left - LAST_SECONDS)))
        run, record = self._run, [str(self._out_of_time)] if is_out_of_time else []
        if run.nodes == 1:
            warn(run, *record)
        else:
            unmarked = {name: value for name, value in os.environ.items() if name != MARK}
            subprocess.run(on_every_node(run.nodes, run.program("warn", *record)), env=unmarked, check=False)

    def _on_last_moment(self, *_: object) -> None:
        if (left := self._seconds_left()) > LAST_SECONDS + ASK_SECONDS:
            # It was given more time.
            signal.alarm(int(min(left - LAST_SECONDS, 3600)))
            return
        with contextlib.suppress(OSError):
            self._out_of_time.touch()
        processes = psutil.Process().children(recursive=True)
        _send(signal.SIGTERM, processes)
        # In a thread, as this handler has interrupted the wait for the command.
        killing = threading.Timer(LAST_SECONDS / 2, _send, [signal.SIGKILL, processes])
        killing.daemon = True
        killing.start()


def _send(number: int, processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def warn(run: Run, record: str | None = None) -> int:
    """Only those who handle the signal get it, however deep they are. It would end any other program."""
    mark = f"{MARK}={os.environ['SLURM_JOB_ID']}".encode()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark in (process / "environ").read_bytes().split(b"\0"):
                lines = (process / "status").read_text(errors="replace").splitlines()
                status = dict(line.partition(":\t")[::2] for line in lines)
                is_relay = (
                    status["Name"] in RELAYS or b"\0".join(NODE_ROLE) in (process / "cmdline").read_bytes()
                )
                if not is_relay and int(status["SigCgt"], 16) >> (signal.SIGUSR1 - 1) & 1:
                    os.kill(int(process.name), signal.SIGUSR1)
                    if record:
                        Path(record).touch()
    return 0
