"""`gpudesk run`, `jobs`, `logs` and `cancel`"""

import asyncio
import contextlib
import logging
import os
import pwd
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from gpudesk.adapters.slurm import runs
from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk.adapters.slurm.job_variables import without_this_job
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.user_commands import Unanswered
from gpudesk.adapters.slurm.watcher import watcher_for
from gpudesk.adapters.storage.images import installed
from gpudesk.adapters.unix_accounts import me_and_my_groups
from gpudesk.core.cli_options import SiteOption, site_of
from gpudesk.core.data_sets import pick
from gpudesk.core.errors import Refusal
from gpudesk.core.notebook_image import NO_IMAGE, image_of_notebook
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.runs import command_check
from gpudesk.policy.choice import gpu_minutes_left
from gpudesk.policy.offers import offers_for
from gpudesk.policy.runs import describe_run, plan_run
from gpudesk.runtime.published import published

app = typer.Typer()

READ_SECONDS = 0.2
LONGEST_ASK_SECONDS = 15
INTERRUPTED = 130
JobArgument = Annotated[str, typer.Argument(metavar="JOB", help="The run's number.")]


@app.command(context_settings={"allow_interspersed_args": False})
def run(
    context: typer.Context,
    command: Annotated[list[str], typer.Argument(help="A command with its arguments, or a notebook.")],
    profile: Annotated[str | None, typer.Option(help="Default: your first that fits --gpus.")] = None,
    image: Annotated[
        str | None,
        typer.Option(help=f'A container image to run in, or "{NO_IMAGE}". Default: this notebook\'s.'),
    ] = None,
    data: Annotated[
        list[str] | None, typer.Option(help="A data set for /data/NAME. May be repeated.")
    ] = None,
    gpus: Annotated[int | None, typer.Option(help="On each node.")] = None,
    nodes: Annotated[int, typer.Option(min=1, help="The command starts once on each.")] = 1,
    hours: Annotated[str | None, typer.Option(help="The time limit. Default: the profile's.")] = None,
    project: Annotated[str | None, typer.Option(help="A project to charge.")] = None,
    cloud: Annotated[bool, typer.Option("--cloud", help="It may run on the site's cloud nodes.")] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="Show the output, and exit as the command does.")
    ] = False,
    site_name: SiteOption = None,
) -> None:
    """Run a script or a notebook as a batch job, which outlives your notebook."""
    if remark := command_check.check_order(sys.argv[: -len(command)], command):
        _say(remark)
    if image is None and not os.environ.keys() & {"VIRTUAL_ENV", "CONDA_PREFIX"}:
        image = image_of_notebook()
    site, (me, groups) = site_of(context, site_name, BaseSite, on_nodes=True), me_and_my_groups()
    known, quiet = published(site), logging.Logger("unheard", logging.ERROR)
    limits = asyncio.run(watcher_for(site, Slurm(), quiet).limits.recent(0))
    minutes_left = gpu_minutes_left(limits, me.pw_name)
    # Slurm learns of a new course or project long before SSSD does.
    groups |= {site.names.group_behind(account) for account in minutes_left} & set(known.records.groups)
    folders = pick(known.data_sets, me.pw_name, groups, data)
    image = "" if image == NO_IMAGE else image
    options = {"profile": profile, "image": image, "gpus": gpus, "hours": hours, "project": project}
    request = plan_run(
        site,
        offers_for(site, groups, known.records, me.pw_name, limits),
        {name: value for name, value in options.items() if value is not None} | {"cloud": cloud},
        minutes_left,
        images=installed(site),
        data=folders,
        command=command_check.runnable(command, site.storage.shared),
        folder=str(Path.cwd()),
        nodes=nodes,
    )
    with _asking_slurm("The run may exist all the same: look at `gpudesk jobs` before you try again."):
        files = runs.submit(*request, _home(), _environment())
    _say(f"Run {files.job_id} gets {describe_run(site, request)}.")
    if wait:
        raise typer.Exit(runs.exit_code(_follow(files)))
    print(files.job_id, flush=True)
    _say(f"Follow it with `gpudesk logs -f {files.job_id}`.")


@app.command()
def jobs(
    last: Annotated[int, typer.Option(min=1, max=1000, help="How many of the latest to show.")] = 10,
) -> None:
    """List your runs."""
    table = Table("Run", "State", "Command", box=None, pad_edge=False)
    with _asking_slurm():
        for one in runs.summaries(_home(), last):
            table.add_row(one.job_id, one.state, one.command)
    Console(markup=False, emoji=False).print(table if table.rows else "You have no runs.")


@app.command()
def logs(
    job_id: JobArgument,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the run ends.")] = False,
) -> None:
    """Show a run's output."""
    with _asking_slurm():
        files = runs.find(job_id, _home())
    if follow:
        _follow(files)
    elif not _copy(files.log, 0):
        _say("The run has written nothing yet.")


@app.command()
def cancel(job_id: JobArgument) -> None:
    """End a run, or take it out of the queue."""
    with _asking_slurm():
        runs.cancel(job_id, _home())
    print(f"Run {job_id} is cancelled.")


def _home() -> Path:
    return Path(pwd.getpwuid(os.getuid()).pw_dir)


def _say(text: str) -> None:
    print(f"gpudesk: {text}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def _asking_slurm(next_step: str = "") -> Iterator[None]:
    try:
        yield
    except Unanswered as failure:
        silence = NoAnswer(str(failure))
        raise Refusal(silence.cause, next_step or silence.next_step) from None


def _environment() -> dict[str, str]:
    """sbatch and srun would read the user's settings for other jobs."""
    inherited = without_this_job(os.environ).items()
    for_slurm = ("SBATCH_", "SRUN_", "SLURM_")
    return {n: v for n, v in inherited if not n.startswith(for_slurm) or n.startswith("SLURM_CONF")}


def _copy(log: Path, position: int) -> int:
    """Opened anew each time, which makes NFS look for more."""
    with contextlib.suppress(FileNotFoundError), log.open("rb") as file:
        file.seek(position)
        shutil.copyfileobj(file, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return file.tell()
    return position


def _follow(files: runs.Files) -> Job | None:
    """Slurm is asked less and less often, until the job says that it is done."""
    position, pause, ask_at, was_done, told = 0, 1.0, 0.0, False, ""
    try:
        while True:
            if (is_done := files.done.exists()) and not was_done:
                pause, ask_at = READ_SECONDS, 0
            was_done = is_done
            if time.monotonic() >= ask_at:
                try:
                    job = runs.job_of(files)
                except Unanswered:
                    news = "Slurm gives no answer. Still waiting."
                else:
                    if job is None or job.has_ended:
                        break
                    is_held_up = job.is_waiting and job.reason
                    news = f"Run {files.job_id} is {runs.in_words(job)}" if is_held_up else ""
                if news and news != told:
                    _say(news)
                told, ask_at, pause = news, time.monotonic() + pause, min(2 * pause, LONGEST_ASK_SECONDS)
            position = _copy(files.log, position)
            time.sleep(READ_SECONDS)
    except KeyboardInterrupt:
        _say(f"Run {files.job_id} goes on. `gpudesk cancel {files.job_id}` ends it.")
        raise typer.Exit(INTERRUPTED) from None
    _copy(files.log, position)
    _say(f"Run {files.job_id}: {runs.in_words(job)}.")
    return job
