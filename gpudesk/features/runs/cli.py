"""`gpudesk run`, `jobs`, `logs` and `cancel`"""

import asyncio
import contextlib
import json
import logging
import os
import pwd
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

from gpudesk.adapters.slurm import run_states, runs
from gpudesk.adapters.slurm.command import NoAnswer, Slurm
from gpudesk.adapters.slurm.job_variables import without_this_job
from gpudesk.adapters.slurm.user_commands import Unanswered
from gpudesk.adapters.slurm.watcher import watcher_for
from gpudesk.adapters.storage.images import installed
from gpudesk.adapters.unix_accounts import me_and_my_groups
from gpudesk.core import job_reports
from gpudesk.core.cli_options import SiteOption, site_of
from gpudesk.core.data_sets import pick
from gpudesk.core.errors import Refusal
from gpudesk.core.notebook_image import NO_IMAGE, image_of_notebook
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.runs import command_check
from gpudesk.features.runs.following import Output, follow, say
from gpudesk.policy.advice import advice_on
from gpudesk.policy.choice import gpu_minutes_left
from gpudesk.policy.offers import offers_for
from gpudesk.policy.runs import CONTINUES, MOST_CONTINUES, Schedule, describe_run, plan_run, read_array
from gpudesk.runtime.published import published

app = typer.Typer()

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
    cpus: Annotated[str | None, typer.Option(help="On each node. Default: the profile's.")] = None,
    memory_gb: Annotated[str | None, typer.Option(help="RAM on each node. Default: the profile's.")] = None,
    module: Annotated[list[str] | None, typer.Option(help="A module to load. May be repeated.")] = None,
    nodes: Annotated[int, typer.Option(min=1, help="The command starts once on each.")] = 1,
    hours: Annotated[str | None, typer.Option(help="The time limit. Default: the profile's.")] = None,
    project: Annotated[str | None, typer.Option(help="A project to charge.")] = None,
    cloud: Annotated[bool, typer.Option("--cloud", help="It may run on the site's cloud nodes.")] = False,
    array: Annotated[
        str | None,
        typer.Option(help="A sweep, like 1-50. Each task finds its number in SLURM_ARRAY_TASK_ID."),
    ] = None,
    after: Annotated[str, typer.Option(metavar="JOB", help="Start only once that run has finished.")] = "",
    go_on: Annotated[
        bool, typer.Option("--continue", help="Start again after the time limit or a preemption.")
    ] = False,
    times: Annotated[
        int | None,
        typer.Option("--continue-times", min=1, max=MOST_CONTINUES, help=f"How often. Default: {CONTINUES}."),
    ] = None,
    mail: Annotated[bool, typer.Option("--mail", help="Tell you when it has ended.")] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="Show the output, and exit as the command does.")
    ] = False,
    site_name: SiteOption = None,
) -> None:
    """Run a script or a notebook as a batch job, which outlives your notebook."""
    if remark := command_check.check_order(sys.argv[: -len(command)], command):
        say(remark)
    tasks, at_once = ([], None) if array is None else read_array(array)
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
    options: dict[str, object] = {
        "profile": profile,
        "image": image,
        "gpus": gpus,
        "hours": hours,
        "project": project,
    }
    options |= {"cpus": cpus, "memory_gb": memory_gb, "modules": module}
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
        schedule=Schedule(tasks, at_once, (), after, times or CONTINUES * go_on, mail),
    )
    with _asking_slurm("The run may exist all the same: look at `gpudesk jobs` before you try again."):
        files = runs.submit(*request, _home(), _environment())
    say(f"Run {files.job_id} gets {describe_run(site, request)}.")
    if wait:
        raise typer.Exit(follow(files, Output(files)))
    print(files.job_id, flush=True)
    say(f"Follow it with `gpudesk logs -f {files.job_id}`.")


@app.command()
def jobs(
    last: Annotated[int, typer.Option(min=1, max=1000, help="How many of the latest to show.")] = 10,
    as_json: Annotated[
        bool, typer.Option("--json", help="With notebooks too, and what each has used.")
    ] = False,
) -> None:
    """List your runs."""
    with _asking_slurm():
        found = run_states.summaries(_home(), last)
        if as_json:
            print(json.dumps(_with_reports(found, last), indent=2))
            return
    table = Table("Run", "State", "Command", box=None, pad_edge=False)
    for one in found:
        table.add_row(one.job_id, one.state, one.command)
    Console(markup=False, emoji=False).print(table if table.rows else "You have no runs.")


def _with_reports(found: list[run_states.Summary], last: int) -> list[dict[str, Any]]:
    every = [report for one in found for report in job_reports.read(_home(), one.launch)]
    by_launch: dict[str, list[dict[str, Any]]] = {}
    for report in run_states.with_endings([*every, *islice(job_reports.read(_home(), ""), last)]):
        by_launch.setdefault(report.launch, []).append(report.as_json() | {"advice": advice_on(report)})
    rows = []
    for one in found:
        latest, *earlier = by_launch.get(one.launch) or [{}]
        about = {name: getattr(one, name) for name in ("job_id", "state", "exit_code", "command", "folder")}
        rows.append({"kind": "run", **about, "report": latest or None, "earlier_reports": earlier})
    return rows + [
        {"kind": report["kind"], "job_id": report["job_id"], "state": report["ending"], "report": report}
        for report in by_launch.get("", [])
    ]


@app.command()
def logs(
    job_id: JobArgument,
    go_on: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the run ends.")] = False,
    task: Annotated[
        int | None, typer.Option(help="One task of a sweep. Default: one after the other.")
    ] = None,
) -> None:
    """Show a run's output."""
    with _asking_slurm():
        files = run_states.find(job_id, _home())
    output = Output(files, task)
    if go_on:
        follow(files, output)
    elif not output.copy(to_the_end=True):
        say("The run has written nothing yet.")


@app.command()
def cancel(job_id: JobArgument) -> None:
    """End a run, or take it out of the queue."""
    with _asking_slurm():
        runs.cancel(job_id, _home())
    print(f"Run {job_id} is cancelled.")


def _home() -> Path:
    return Path(pwd.getpwuid(os.getuid()).pw_dir)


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
