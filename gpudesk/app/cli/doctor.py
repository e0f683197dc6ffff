"""`gpudesk doctor`"""

import os
import signal
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from gpudesk.app.doctor.report import Finding, print_json, print_text
from gpudesk.app.site import load_site
from gpudesk.core.cli_options import SiteOption
from gpudesk.core.errors import Refusal
from gpudesk.core.verdict import from_refusal, not_checked, ok

app = typer.Typer()


@app.command()
def doctor(
    user: Annotated[
        str | None, typer.Option("--as", metavar="USER", help="Also run a test job as this person.")
    ] = None,
    profile: Annotated[
        str | None, typer.Option(help="The test job's profile. Default: the user's first with a GPU.")
    ] = None,
    gpu: Annotated[bool, typer.Option("--gpu", help="Also run a short job on each GPU model.")] = False,
    here: Annotated[
        bool,
        typer.Option("--here", help="With --gpu: check only this machine's GPUs, without Slurm or root."),
    ] = False,
    python: Annotated[
        str, typer.Option(metavar="PATH", help="With --gpu: a Python that has PyTorch.", show_default=False)
    ] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    site: SiteOption = None,
) -> None:
    """As root on the hub's machine: check every link, and say how to mend each that is broken."""
    if profile and user is None:
        raise Refusal("--profile is for the test job.", "Add --as USER.")
    if (here or python) and not gpu:
        raise Refusal("--here and --python are for the GPU's checks.", "Add --gpu.")
    if here and (user or site):
        raise Refusal("--here uses neither a job nor a site file.", "Take out --as and --site, or --here.")
    if os.geteuid() and not here:
        or_here = ", or add --here to check only this machine's GPUs" if gpu else ""
        raise Refusal(
            "The checks take on the services' accounts, which needs root.", f"Run this with sudo{or_here}."
        )
    # Like Ctrl-C, so that the test job is cancelled.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A job does not start in this folder. A link is kept, since it may be a virtual environment's Python.
    python = str(Path(python).absolute()) if "/" in python else python
    with closing(_here(python) if here else _findings(site, user, profile, gpu, python)) as findings:
        counts = (print_json if as_json else print_text)(findings)
    raise typer.Exit(1 if counts["failed"] else 0)


def _here(python: str) -> Generator[Finding, None, None]:
    from gpudesk.app.doctor.gpu_report import on_this_machine

    try:
        yield from on_this_machine(python)
    except Refusal as refusal:
        yield Finding("gpu-model", None, from_refusal(refusal))


def _findings(
    name: str | None, user: str | None, profile: str | None, gpu: bool, python: str
) -> Generator[Finding, None, None]:
    # Imported here because they would slow every other command down.
    from gpudesk.app.doctor import gpu_jobs
    from gpudesk.app.doctor.checks import all_checks
    from gpudesk.app.doctor.runner import run_checks
    from gpudesk.app.doctor.services import environments

    try:
        site = load_site(name)
    except Refusal as refusal:
        yield Finding("site-file", None, from_refusal(refusal))
        if gpu:
            yield Finding(
                "gpu-job", None, not_checked("Add --here to check this machine's GPUs without one.")
            )
        return
    yield Finding("site-file", None, ok(f"{site.name}: no mistakes found."))
    checks = [*all_checks(site, user, profile), *(gpu_jobs.checks(site, user, python) if gpu else ())]
    for check, verdict in run_checks(checks, environments()):
        yield Finding(check.name, check.server, verdict)
