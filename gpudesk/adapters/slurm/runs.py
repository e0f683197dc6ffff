"""Submits and cancels a user's runs. Runs as that user."""

import contextlib
import json
import shlex
from collections.abc import Mapping
from pathlib import Path

from gpudesk.adapters.slurm import home_files, run_states, user_commands
from gpudesk.adapters.slurm.job_request import Resources, sbatch_options
from gpudesk.adapters.slurm.run_files import RUNS, Files, Request
from gpudesk.adapters.slurm.run_request import Run, run_script
from gpudesk.adapters.slurm.sweeps import Sweep
from gpudesk.adapters.slurm.tag import MAIL, RUN_NAME, SWEEP_MAIL, Tag
from gpudesk.adapters.slurm.user_commands import Unanswered, sbatch
from gpudesk.core.data_sets import require_readable
from gpudesk.core.errors import Refusal


def submit(tag: Tag, resources: Resources, run: Run, my_home: Path, environment: Mapping[str, str]) -> Files:
    require_readable(run.data, run.shared)
    if not home_files.prepare_logs(my_home):
        raise Refusal("Your home folder is full, so the run's output would be lost.", "Delete some files.")
    waiting, earlier_sweep = _waiting_for(run.after, my_home) if run.after else ([], None)
    files, request = (
        Files(my_home / RUNS, "%j", tag.launch),
        Request(str(tag), resources, run, dict(environment)),
    )
    sweep = Sweep.of(files, run)
    try:
        (sweep.folder if run.tasks else files.folder).mkdir(parents=True, exist_ok=True)
        Path(run.folder).mkdir(parents=True, exist_ok=True)
        files.save(request)
        if run.is_notebook:
            _copy_without_outputs(Path(run.folder, run.command[0]), files.notebook)
    except OSError as error:
        raise Refusal(
            f"Cannot use {error.filename}: {error.strerror}.", "Check the path, and what is in its way."
        ) from None
    job_ids: list[str] = []
    try:
        for chain in range(len(sweep.chains) or 1):
            job_ids.append(submit_job(files, request, chain, *waiting))
            files = _noted(files._replace(job_id=job_ids[0]), run)
            if earlier_sweep:
                earlier_sweep.add_follower(job_ids[-1])
    except (Refusal, Unanswered) as failure:
        if isinstance(failure, Unanswered) and not (run.tasks or earlier_sweep):
            raise
        # With the mark, a job that exists after all does nothing.
        with contextlib.suppress(Unanswered):
            _end(files, job_ids)
        for file in (files.request_file, files.notebook, files.note):
            file.unlink(missing_ok=True)
        raise (
            failure if isinstance(failure, Refusal) else Refusal("Slurm gave no answer.", "Try again.")
        ) from None
    if earlier_sweep:
        settle_followers(earlier_sweep)
    return files


def _copy_without_outputs(source: Path, copy: Path) -> None:
    try:
        notebook = json.loads(source.read_bytes())
        for cell in notebook.get("cells", ()):
            cell.get("outputs", []).clear()
    except (AttributeError, TypeError, ValueError):
        raise Refusal(
            f"{source.name} cannot be read as a notebook.", "Open it in JupyterLab, and save it."
        ) from None
    copy.write_text(json.dumps(notebook))


def _noted(files: Files, run: Run) -> Files:
    # The job exists now, and is listed without its note too.
    with contextlib.suppress(OSError):
        files.note.write_text(f"{run.folder}\n{shlex.join(run.command)}", errors="replace")
    return files


def submit_job(files: Files, request: Request, chain: int, *more: str) -> str:
    """A run's only job, or the next in one of a sweep's chains."""
    run, sweep = request.run, Sweep.of(files, request.run)
    log = sweep.log(sweep.next_in(chain) or 0) if run.tasks else files.log
    tag = f"{request.tag} {SWEEP_MAIL if run.tasks else MAIL}" if run.mail else request.tag
    options = sbatch_options(RUN_NAME, tag, request.resources, run.folder, str(log), run.nodes)
    script = run_script(run, str(files.done), not request.environment, chain)
    return sbatch(["sbatch", *options, "--requeue", *more], script, request.environment)


def _waiting_for(job_id: str, my_home: Path) -> tuple[list[str], Sweep | None]:
    """sbatch's options for a run that follows this one, and the sweep that will let it go."""
    files = run_states.find(job_id, my_home)
    earlier, request = run_states.summary_of(files), files.request()
    if earlier.exit_code:
        raise Refusal(f"Run {job_id} did not finish: {earlier.state}.", "Run it again, or leave --after out.")
    if earlier.has_ended:
        return [], None
    sweep = Sweep.of(files, request.run) if request and request.run.tasks else None
    # Of a sweep too: Slurm then ends the wait if these never start.
    first_ones = ":".join(_live_jobs(files)) if sweep else files.job_id
    options = [f"--dependency=afterok:{first_ones}", "--kill-on-invalid-dep=yes"] if first_ones else []
    return [*options, *(["--hold"] if sweep else [])], sweep


def settle_followers(sweep: Sweep) -> None:
    """Once all tasks have ended."""
    if len(codes := sweep.exit_codes()) == len(sweep.run.tasks):
        for job_id in sweep.followers():
            # Its owner may have cancelled it.
            with contextlib.suppress(Unanswered):
                if any(codes.values()):
                    user_commands.cancel(job_id)
                else:
                    user_commands.slurm(["scontrol", "release", job_id])


def requeue(job_id: str, only_if_running: bool = True) -> None:
    """Slurm would otherwise bring a cancelled job back too."""
    user_commands.slurm(["scontrol", "requeue", *["Incomplete"] * only_if_running, job_id])


def cancel(job_id: str, my_home: Path) -> None:
    files = run_states.find(job_id, my_home)
    if not (live := _live_jobs(files)):
        raise Refusal(f"You have no run {job_id[:20]} that waits or runs.", "`gpudesk jobs` lists yours.")
    _end(files, live)
    if (request := files.request()) and request.run.tasks:
        # A task that ended just now may have submitted the next.
        _end(files, [*_live_jobs(files), *Sweep.of(files, request.run).followers()])


def _live_jobs(files: Files) -> list[str]:
    return [job.id for job in run_states.in_slurm().get(files.launch, ()) if not job.has_ended]


def _end(files: Files, job_ids: list[str]) -> None:
    with contextlib.suppress(OSError):
        files.cancelled.touch()
    for job_id in job_ids:
        user_commands.cancel(job_id)
