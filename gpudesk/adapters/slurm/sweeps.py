"""A sweep: one command for many tasks, as files that its jobs share. Runs as its owner.

Slurm counts each task of a job array toward the limit on waiting jobs. So the tasks are dealt out to a few chains, in
which each job runs one task and then submits the next, at the back of the queue.
"""

import contextlib
import re
from pathlib import Path
from typing import NamedTuple, Self

from gpudesk.adapters.slurm.run_files import JOB_ID, Files
from gpudesk.adapters.slurm.run_request import Run


class Sweep(NamedTuple):
    folder: Path
    run: Run

    @classmethod
    def of(cls, files: Files, run: Run) -> Self:
        return cls(files.done.with_suffix(".tasks"), run)

    @property
    def chains(self) -> list[list[int]]:
        tasks = sorted(set(self.run.tasks) - set(self.run.done))
        return [tasks[first :: self.run.at_once] for first in range(min(self.run.at_once, len(tasks)))]

    def log(self, task: int) -> Path:
        return self.folder / f"{task}.log"

    def _names(self, pattern: str) -> list[re.Match[str]]:
        with contextlib.suppress(OSError):
            return [match for file in self.folder.iterdir() if (match := re.fullmatch(pattern, file.name))]
        return []

    def exit_codes(self) -> dict[int, int]:
        """Of the tasks that have ended. They are in the files' names, which takes one look and no room."""
        found = {int(name[1]): int(name[2]) for name in self._names(r"([0-9]+)\.exit-([0-9]+)")}
        return dict.fromkeys(self.run.done, 0) | found

    def note_end(self, task: int, code: int) -> None:
        (self.folder / f"{task}.exit-{code}").touch()

    def next_in(self, chain: int) -> int | None:
        ended = self.exit_codes()
        return next((task for task in self.chains[chain] if task not in ended), None)

    def claim(self, task: int, job_id: str, restarts: int) -> int | None:
        """How often the job has started this task before. None if another has it, as after an unanswered sbatch."""
        with contextlib.suppress(FileExistsError):
            (self.folder / f"{task}.job").symlink_to(f"{job_id}:{restarts}")
        holder, _, restarts_then = self._claim_on(task).partition(":")
        return restarts - int(restarts_then) if holder == job_id else None

    def job_of(self, task: int) -> str:
        return self._claim_on(task).partition(":")[0]

    def _claim_on(self, task: int) -> str:
        with contextlib.suppress(OSError):
            return str((self.folder / f"{task}.job").readlink())
        return ""

    def add_follower(self, job_id: str) -> None:
        """A job that is held until every task has finished. Slurm could wait only for the jobs that exist."""
        (self.folder / f"before-{job_id}").touch()

    def followers(self) -> list[str]:
        return [name[1] for name in self._names(f"before-({JOB_ID.pattern})")]

    def variables(self, task: int, number: str) -> dict[str, str]:
        """As in a job array."""
        tasks = self.run.tasks
        values = {"TASK_ID": task, "TASK_COUNT": len(tasks), "TASK_MIN": min(tasks), "TASK_MAX": max(tasks)}
        return {f"SLURM_ARRAY_{name}": str(value) for name, value in {**values, "JOB_ID": number}.items()}
