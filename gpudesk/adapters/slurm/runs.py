"""A user's runs: their jobs, and their files in ~/.gpudesk/runs. Runs as that user."""

import contextlib
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from gpudesk.adapters.slurm import home_files, user_commands
from gpudesk.adapters.slurm.job_request import Resources, sbatch_options
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.pending_reasons import explain
from gpudesk.adapters.slurm.run_request import Run, out_of_time_file, run_script
from gpudesk.adapters.slurm.tag import RUN_NAME, Tag
from gpudesk.adapters.slurm.user_commands import own_jobs, sbatch
from gpudesk.core.data_sets import require_readable
from gpudesk.core.errors import Refusal

RUNS = Path(".gpudesk/runs")
JOB_ID = re.compile(r"[0-9]{1,9}")
NOTE_BYTES = 16_000
WARNED = "WARNED"
ENDINGS = {
    "COMPLETED": "finished",
    "CANCELLED": "cancelled",
    "TIMEOUT": "out of time",
    "OUT_OF_MEMORY": "out of memory",
    "NODE_FAIL": "its node failed",
}


class Files(NamedTuple):
    """The launch's id keeps two runs apart if Slurm gives a number out twice."""

    folder: Path
    job_id: str
    launch: str

    @property
    def log(self) -> Path:
        return self.folder / f"{self.job_id}-{self.launch}.log"

    @property
    def note(self) -> Path:
        return self.log.with_suffix(".txt")

    @property
    def done(self) -> Path:
        """The job touches it at its end, so that whoever waits need not keep asking Slurm."""
        return self.folder / f"{self.launch}.done"


class Summary(NamedTuple):
    job_id: str
    state: str
    has_ended: bool
    command: str
    folder: str
    log: str


def submit(tag: Tag, resources: Resources, run: Run, my_home: Path, environment: Mapping[str, str]) -> Files:
    """Without an environment, the job gets a login shell's."""
    require_readable(run.data, run.shared)
    if not home_files.prepare_logs(my_home):
        raise Refusal("Your home folder is full, so the run's output would be lost.", "Delete some files.")
    files = Files(my_home / RUNS, "%j", tag.launch)
    try:
        files.folder.mkdir(exist_ok=True)
        Path(run.folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(
            f"Cannot make {error.filename}: {error.strerror}.", "Move what is in its way."
        ) from None
    options = sbatch_options(RUN_NAME, tag, resources, run.folder, str(files.log), run.nodes)
    script = run_script(run, str(files.done), is_login=not environment)
    files = files._replace(job_id=sbatch(["sbatch", *options, "--requeue"], script, environment))
    # The job exists now, and is listed without its note too.
    with contextlib.suppress(OSError):
        files.note.write_text(f"{run.folder}\n{shlex.join(run.command)}", errors="replace")
    return files


def _on_disk(my_home: Path) -> dict[str, Files]:
    """By job id, oldest first."""
    notes = sorted((my_home / RUNS).glob("[0-9]*-*.txt"), key=_written_at)
    found = (Files(note.parent, *note.stem.split("-", 1)) for note in notes)
    latest = {
        files.job_id: (place, files) for place, files in enumerate(found) if JOB_ID.fullmatch(files.job_id)
    }
    return {files.job_id: files for _, files in sorted(latest.values())}


def _written_at(note: Path) -> float:
    with contextlib.suppress(OSError):
        return note.lstat().st_mtime
    return 0


def _in_slurm(my_home: Path) -> dict[Files, Job]:
    return {
        Files(my_home / RUNS, job.id, job.tag.launch): job
        for job in own_jobs()
        if job.tag and job.tag.kind == "run"
    }


def _history(job_ids: list[str]) -> dict[str, Job]:
    """The last run of each."""
    return {row.job_id: row.as_job() for row in user_commands.past_runs(job_ids)}


def find(job_id: str, my_home: Path) -> Files:
    """An ended run's log is found while Slurm is down too."""
    files = _on_disk(my_home).get(job_id) or next((f for f in _in_slurm(my_home) if f.job_id == job_id), None)
    if not files:
        raise Refusal(f"You have no run {job_id[:20]}.", "`gpudesk jobs` lists yours.")
    return files


def job_of(files: Files) -> Job | None:
    """None for one that has ended, nobody knows how."""
    if job := _in_slurm(files.folder.parents[1]).get(files):
        return _as_it_ended(files, job)
    job = _history([files.job_id]).get(files.job_id)
    return _as_it_ended(files, job) if job and job.has_ended else None


def _as_it_ended(files: Files, job: Job) -> Job:
    """Slurm cannot tell a program that saved and left at the warning from one that was done."""
    if job.state in ("COMPLETED", "FAILED") and os.path.lexists(out_of_time_file(str(files.done))):
        return job._replace(state=WARNED)
    return job


def in_words(job: Job | None) -> str:
    if job is None:
        return "ended"
    if job.state == "FAILED":
        return f"failed with exit code {exit_code(job)}"
    if job.state == WARNED:
        return "out of time, ended after the warning"
    again = f" (requeued {job.restarts}x)" if job.restarts and not job.has_ended else ""
    if job.is_waiting:
        return f"waiting{again}: {explain(job.reason).words}"
    return ENDINGS.get(job.state, job.state.lower()) + again


def exit_code(job: Job | None) -> int:
    if job is None:
        return 1
    return (
        0 if job.state == "COMPLETED" else job.exit_code or (128 + job.signal if 0 < job.signal < 65 else 1)
    )


def summaries(my_home: Path, most_ended: int) -> list[Summary]:
    """Newest first."""
    jobs, noted = _in_slurm(my_home), list(_on_disk(my_home).values())[-most_ended:]
    history = _history([files.job_id for files in noted if files not in jobs])
    found = []
    for files in dict.fromkeys([*noted, *(files for files, job in jobs.items() if not job.has_ended)]):
        job = jobs.get(files) or history.get(files.job_id)
        folder, _, command = home_files.head(files.note, NOTE_BYTES).partition("\n")
        has_ended = files not in jobs or jobs[files].has_ended
        words = in_words(_as_it_ended(files, job) if job and job.has_ended == has_ended else None)
        found.append(Summary(files.job_id, words, has_ended, command, folder, home_files.tail(files.log)))
    return found[::-1]


def cancel(job_id: str, my_home: Path) -> None:
    if not any(job.id == job_id and not job.has_ended for job in _in_slurm(my_home).values()):
        raise Refusal(f"You have no run {job_id[:20]} that waits or runs.", "`gpudesk jobs` lists yours.")
    user_commands.cancel(job_id)
