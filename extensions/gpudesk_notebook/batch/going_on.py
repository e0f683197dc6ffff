"""What follows a run's command: the sweep's next task, or the same job again."""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from gpudesk.adapters.slurm import runs, user_commands
from gpudesk.adapters.slurm.run_files import Files, on_disk
from gpudesk.adapters.slurm.run_request import Run
from gpudesk.adapters.slurm.run_states import code_in_words
from gpudesk.adapters.slurm.sweeps import Sweep
from gpudesk.adapters.slurm.user_commands import Unanswered
from gpudesk.core.errors import Refusal
from gpudesk.features.environments.user_packages import say

# Slurm's controller may be restarting.
PATIENCE_SECONDS, PAUSE_SECONDS = 600, 5
RESTARTS = "SLURM_RESTART_COUNT"
T = TypeVar("T")


class Standing(NamedTuple):
    is_running: bool
    """If not, Slurm has cancelled the job or put it back."""
    is_preempted: bool
    ends_at: int | None


def standing(job_id: str, seconds: int = user_commands.TIMEOUT) -> Standing:
    command = [
        "squeue",
        "--noheader",
        "--states=all",
        f"--jobs={job_id}",
        "--Format=State:|,PreemptTime:|,EndTime:",
    ]
    output = user_commands.slurm(command, seconds=seconds, settings={"SLURM_TIME_FORMAT": "%s"})
    state, preempted_at, ends_at = [*output.strip().split("|"), "", ""][:3]
    return Standing(state == "RUNNING", preempted_at.isdigit(), int(ends_at) if ends_at.isdigit() else None)


def _patiently(call: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            return call()
        except Unanswered:
            time.sleep(PAUSE_SECONDS)
    return call()


def _was_preempted(job_id: str) -> bool:
    """Of a job that is ending, which squeue shows alike after an scancel. The accounting takes a moment to hear."""
    time.sleep(1)
    return [row.state for row in user_commands.past_runs([job_id])][-1:] == ["PREEMPTED"]


def begin_task(files: Files, sweep: Sweep, chain: int) -> int | None:
    """Gives this process the task's log and variables. None if there is nothing for this job to do."""
    if (task := sweep.next_in(chain)) is None:
        return None
    if (restarts := sweep.claim(task, os.environ["SLURM_JOB_ID"], int(os.environ.pop(RESTARTS, 0)))) is None:
        return None
    os.environ.update({RESTARTS: str(restarts)} if restarts else {})
    # A job that has put itself back still has the last task's log.
    with sweep.log(task).open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    noted = (one.job_id for one in on_disk(files.folder.parents[1]).values() if one.launch == files.launch)
    os.environ.update(sweep.variables(task, next(noted, os.environ["SLURM_JOB_ID"])))
    say(f"Task {task} starts.")
    return task


class Next(NamedTuple):
    files: Files
    run: Run
    chain: int
    task: int | None
    restarts: int

    def follow(self, code: int, is_out_of_time: bool, was_signalled: bool) -> None:
        if not (self.run.tasks or self.run.continues) or os.path.lexists(self.files.cancelled):
            return
        try:
            if self.task is not None and not (code or was_signalled):
                # At once, as Slurm may be down for longer than this job waits.
                Sweep.of(self.files, self.run).note_end(self.task, code)
            self._follow(os.environ["SLURM_JOB_ID"], code, is_out_of_time)
        except (Unanswered, OSError) as failure:
            say(
                f"The run cannot go on by itself ({str(failure).strip()}). Choose Run again on the hub's page Runs."
            )

    def _follow(self, job_id: str, code: int, is_out_of_time: bool) -> None:
        now, continues = _patiently(lambda: standing(job_id)), self.run.continues
        if now.is_preempted and (self.task is not None or self.restarts < continues):
            # Most sites' Slurm puts it back by itself, and then refuses this.
            with contextlib.suppress(Unanswered):
                if now.is_running or _was_preempted(job_id):
                    runs.requeue(job_id, only_if_running=now.is_running)
        elif not now.is_running:
            return
        elif is_out_of_time and self.restarts < continues:
            say(f"The run is out of time, and goes back into the queue ({self.restarts + 1} of {continues}).")
            _patiently(lambda: runs.requeue(job_id))
        elif self.task is not None:
            self._end_task(self.task, code, job_id)
        elif is_out_of_time:
            say(f"The run has started again {self.restarts} times, and now stays ended.")

    def _end_task(self, task: int, code: int, job_id: str) -> None:
        sweep = Sweep.of(self.files, self.run)
        say(f"Task {task}: {code_in_words(code)}.")
        sweep.note_end(task, code)
        if sweep.next_in(self.chain) is None:
            runs.settle_followers(sweep)
            return
        with contextlib.suppress(Refusal, Unanswered):
            if request := self.files.request():
                runs.submit_job(self.files, request, self.chain)
                return
        # It may be a limit on waiting jobs, which a job that is there already does not meet.
        say("The next task's job could not be submitted, so this one goes back into the queue for it.")
        _patiently(lambda: runs.requeue(job_id))
