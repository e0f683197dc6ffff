"""Shows a run's output in a terminal as it comes."""

import contextlib
import shutil
import sys
import time

import typer

from gpudesk.adapters.slurm import run_states
from gpudesk.adapters.slurm.run_files import Files, written_at
from gpudesk.adapters.slurm.sweeps import Sweep
from gpudesk.adapters.slurm.user_commands import Unanswered
from gpudesk.core import job_reports
from gpudesk.core.errors import Refusal
from gpudesk.policy.advice import advice_on

READ_SECONDS = 0.2
LONGEST_ASK_SECONDS = 15
INTERRUPTED = 130


def say(text: str) -> None:
    print(f"gpudesk: {text}", file=sys.stderr, flush=True)


class Output:
    """A sweep's is that of one task after the other."""

    def __init__(self, files: Files, task: int | None = None) -> None:
        request = files.request()
        self._sweep = Sweep.of(files, request.run) if request and request.run.tasks else None
        tasks = self._sweep.run.tasks if self._sweep else []
        if task is not None and task not in tasks:
            raise Refusal(f"Run {files.job_id} has no task {task}.", "Leave --task out.")
        self._tasks: list[int | None] = [task] if task is not None or not tasks else list(tasks)
        self._files, self._position, self._has_any = files, 0, False

    def copy(self, to_the_end: bool = False) -> bool:
        """What is new. Returns whether there has been anything."""
        ended = self._sweep.exit_codes() if self._sweep else {}
        while self._tasks:
            task = self._tasks[0]
            log = self._sweep.log(task) if self._sweep and task is not None else self._files.log
            # Opened anew each time, which makes NFS look for more.
            with contextlib.suppress(FileNotFoundError), log.open("rb") as file:
                file.seek(self._position)
                shutil.copyfileobj(file, sys.stdout.buffer)
                sys.stdout.buffer.flush()
                self._position = file.tell()
                self._has_any |= self._position > 0
            if not (to_the_end or task in ended):
                break
            self._tasks, self._position = self._tasks[1:], 0
        return self._has_any


def follow(files: Files, output: Output) -> int:
    """Returns the run's exit code. Slurm is asked less and less often, until a job says that it is done."""
    pause, ask_at, was_done_at, told = 1.0, 0.0, 0.0, ""
    # Slurm has not looked at a new job yet.
    quiet_until = time.monotonic() + 2
    try:
        while True:
            if (done_at := written_at(files.done)) > was_done_at:
                pause, ask_at, was_done_at = READ_SECONDS, 0, done_at
            if time.monotonic() >= ask_at:
                try:
                    run = run_states.summary_of(files)
                except Unanswered:
                    news = "Slurm gives no answer. Still waiting."
                else:
                    if run.exit_code is not None:
                        break
                    is_held_up = run.state.startswith("waiting") and time.monotonic() > quiet_until
                    news = f"Run {files.job_id} is {run.state}" if is_held_up else ""
                if news and news != told:
                    say(news)
                told, ask_at, pause = news, time.monotonic() + pause, min(2 * pause, LONGEST_ASK_SECONDS)
            output.copy()
            time.sleep(READ_SECONDS)
    except KeyboardInterrupt:
        say(f"Run {files.job_id} goes on. `gpudesk cancel {files.job_id}` ends it.")
        raise typer.Exit(INTERRUPTED) from None
    output.copy(to_the_end=True)
    say(f"Run {files.job_id}: {run.state}.")
    report = next(job_reports.read(files.folder.parents[1], files.launch), None)
    if advice := report and advice_on(report):
        say(advice)
    return run.exit_code
