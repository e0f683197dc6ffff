"""`gpudesk doctor`"""

import os
import signal
from collections.abc import Generator
from contextlib import closing
from typing import Annotated

import typer

from gpudesk.app.doctor.report import Finding, print_json, print_text
from gpudesk.app.site import load_site
from gpudesk.core.cli_options import SiteOption
from gpudesk.core.errors import Refusal
from gpudesk.core.verdict import from_refusal, ok

app = typer.Typer()


@app.command()
def doctor(
    user: Annotated[
        str | None, typer.Option("--as", metavar="USER", help="Also run a test job as this person.")
    ] = None,
    profile: Annotated[
        str | None, typer.Option(help="The test job's profile. Default: the user's first with a GPU.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    site: SiteOption = None,
) -> None:
    """As root on the hub's machine: check every link, and say how to mend each that is broken."""
    if profile and user is None:
        raise Refusal("--profile is for the test job.", "Add --as USER.")
    if os.geteuid():
        raise Refusal("The checks take on the services' accounts, which needs root.", "Run this with sudo.")
    # Like Ctrl-C, so that the test job is cancelled.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with closing(_findings(site, user, profile)) as findings:
        counts = (print_json if as_json else print_text)(findings)
    raise typer.Exit(1 if counts["failed"] else 0)


def _findings(name: str | None, user: str | None, profile: str | None) -> Generator[Finding, None, None]:
    # Imported here because they would slow every other command down.
    from gpudesk.app.doctor.checks import all_checks
    from gpudesk.app.doctor.runner import run_checks
    from gpudesk.app.doctor.services import environments

    try:
        site = load_site(name)
    except Refusal as refusal:
        yield Finding("site-file", None, from_refusal(refusal))
        return
    yield Finding("site-file", None, ok(f"{site.name}: no mistakes found."))
    for check, verdict in run_checks(all_checks(site, user, profile), environments()):
        yield Finding(check.name, check.server, verdict)
