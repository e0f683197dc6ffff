"""How a user's runs stand, from their files and from Slurm. Runs as that user."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from gpudesk.adapters.slurm import home_files, user_commands
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.pending_reasons import explain
from gpudesk.adapters.slurm.run_files import FINISHED, RUNS, Files, on_disk, written_at
from gpudesk.adapters.slurm.run_request import OUT_OF_TIME, Run, out_of_time_file
from gpudesk.adapters.slurm.sacct import Row
from gpudesk.adapters.slurm.sweeps import Sweep
from gpudesk.core import job_reports
from gpudesk.core.errors import Refusal
from gpudesk.core.job_reports import Report

NOTE_BYTES = 16_000
WARNED = "WARNED"
ENDINGS = {
    "COMPLETED": "finished",
    "CANCELLED": "cancelled",
    "TIMEOUT": "out of time",
    "OUT_OF_MEMORY": "out of memory",
    "NODE_FAIL": "its node failed",
}


class Task(NamedTuple):
    number: int
    state: str
    job_id: str
    """Empty until it starts."""


class Summary(NamedTuple):
    job_id: str
    state: str
    exit_code: int | None
    """None until it has ended."""
    command: str
    folder: str
    launch: str
    submitted_at: float
    can_repeat: bool
    is_sweep: bool
    options: str = ""
    waited: int | None = None
    """In seconds, once it has ended."""

    @property
    def has_ended(self) -> bool:
        return self.exit_code is not None


def in_slurm() -> dict[str, list[Job]]:
    """The jobs of each run, by its launch."""
    found = defaultdict(list)
    for job in user_commands.own_jobs():
        if job.tag and job.tag.kind == "run":
            found[job.tag.launch].append(job)
    return dict(found)


def _unlisted(home: Path, jobs: dict[str, list[Job]], known: dict[str, Files]) -> list[Files]:
    """Those whose note could not be written."""
    noted = {files.launch for files in known.values()}
    return [Files(home / RUNS, own[0].id, launch) for launch, own in jobs.items() if launch not in noted]


def find(job_id: str, home: Path) -> Files:
    """An ended run's log is found while Slurm is down too. Any job that a sweep has in Slurm leads to it."""
    if files := (known := on_disk(home)).get(job_id):
        return files
    jobs = in_slurm()
    for files in [*known.values(), *_unlisted(home, jobs, known)]:
        if any(job.id == job_id for job in jobs.get(files.launch, ())):
            return files
    raise Refusal(f"You have no run {job_id[:20]}.", "`gpudesk jobs` lists yours.")


def summary_of(files: Files) -> Summary:
    return _summaries([files], in_slurm())[0]


def summaries(home: Path, most_ended: int) -> list[Summary]:
    """Newest first."""
    jobs, known = in_slurm(), on_disk(home)
    latest = set(list(known.values())[-most_ended:])
    live = {launch for launch, own in jobs.items() if not all(job.has_ended for job in own)}
    every = [*known.values(), *_unlisted(home, jobs, known)]
    return _summaries([files for files in every if files in latest or files.launch in live], jobs)[::-1]


def _summaries(runs: list[Files], jobs: dict[str, list[Job]]) -> list[Summary]:
    rows, found = user_commands.past_runs([files.job_id for files in runs if files.launch not in jobs]), []
    past, waits = (
        _ended(rows),
        {row.job_id: row.start - row.submit for row in rows if row.start and row.submit},
    )
    for files in runs:
        own, request = jobs.get(files.launch, []), files.request()
        run = request.run if request else None
        if run and run.tasks:
            state, code = _of_sweep(files, run, [job for job in own if not job.has_ended])
        else:
            job = as_it_ended(files, own[0] if own else past.get(files.job_id) or _by_its_own_word(files))
            state, code = in_words(job, run), None if job and not job.has_ended else exit_code(job)
        folder, _, command = home_files.head(files.note, NOTE_BYTES).partition("\n")
        options = request.resources.in_words if request else ""
        about = (files.launch, written_at(files.note), bool(run), bool(run and run.tasks))
        found.append(
            Summary(files.job_id, state, code, command, folder, *about, options, waits.get(files.job_id))
        )
    return found


def _ended(rows: list[Row]) -> dict[str, Job]:
    """The last run of each, if that has ended."""
    jobs = {row.job_id: row.as_job() for row in rows}
    return {job_id: job for job_id, job in jobs.items() if job.has_ended}


def _by_its_own_word(files: Files) -> Job | None:
    return (
        Job(files.job_id, os.getuid(), "COMPLETED") if home_files.head(files.done, 20) == FINISHED else None
    )


def as_it_ended(files: Files, job: Job | None) -> Job | None:
    """Slurm cannot tell a program that saved and left at the warning from one that failed."""
    if job and job.state in ("COMPLETED", "FAILED") and os.path.lexists(out_of_time_file(str(files.done))):
        return job._replace(state=WARNED)
    return job


def _of_sweep(files: Files, run: Run, jobs: list[Job]) -> tuple[str, int | None]:
    codes = Sweep.of(files, run).exit_codes()
    failed = [code for code in codes.values() if code]
    count = f"{len(codes) - len(failed)} of {len(run.tasks)} tasks finished"
    count += f", {len(failed)} failed" if failed else ""
    if jobs:
        return f"{count}; {in_words(min(jobs, key=lambda job: job.is_waiting), run)}", None
    if len(codes) == len(run.tasks):
        return count, failed[0] if failed else 0
    return f"{count}; {'cancelled' if os.path.lexists(files.cancelled) else 'stopped'}", 1


def tasks_of(files: Files, run: Run) -> list[Task]:
    sweep = Sweep.of(files, run)
    codes, tasks = sweep.exit_codes(), []
    for task in run.tasks:
        job_id = sweep.job_of(task)
        state = code_in_words(codes[task]) if task in codes else "started" if job_id else "not started"
        tasks.append(Task(task, "finished earlier" if task in run.done else state, job_id))
    return tasks


def code_in_words(code: int) -> str:
    return {0: "finished", OUT_OF_TIME: "out of time"}.get(code, f"failed with exit code {code}")


def in_words(job: Job | None, run: Run | None = None) -> str:
    if job is None:
        return "ended"
    if job.state == "FAILED":
        return f"failed with exit code {exit_code(job)}"
    if job.state == WARNED:
        return "out of time, ended after the warning"
    again = f" (requeued {job.restarts}x)" if job.restarts and not job.has_ended else ""
    if job.is_waiting and run and run.after and job.reason in ("Dependency", "JobHeldUser"):
        return f"waiting until run {run.after} has finished"
    if job.is_waiting:
        return f"waiting{again}: {explain(job.reason).words}"
    return ENDINGS.get(job.state, job.state.lower()) + again


def exit_code(job: Job | None) -> int:
    if job is None:
        return 1
    return (
        0 if job.state == "COMPLETED" else job.exit_code or (128 + job.signal if 0 < job.signal < 65 else 1)
    )


def with_endings(reports: list[Report]) -> list[Report]:
    """A job that runs, or that was cut off, has not said why it ended."""
    if not (open_ones := [report.job_id for report in reports if not report.ending]):
        return reports
    jobs = {job.id: job for job in user_commands.own_jobs()}
    jobs |= _ended(user_commands.past_runs([one for one in open_ones if one.isdigit() and one not in jobs]))

    def ending(report: Report) -> str:
        job = jobs.get(report.job_id)
        if job and not job.has_ended:
            is_this_start = not job.is_waiting and (job.start or 0) <= report.started_at + 60
            return job_reports.RUNNING if is_this_start else "requeued"
        return in_words(job) if job else "unknown"

    return [report._replace(ending=report.ending or ending(report)) for report in reports]
