"""`gpudesk exception`"""

import json
from typing import Annotated

import typer

from gpudesk.core.cli_options import SiteOption, print_table, site_of
from gpudesk.core.settings.site import BaseSite
from gpudesk.runtime.worker_client import ask_or_exit

app = typer.Typer(help="Give one person more than their group has, for a while.", no_args_is_help=True)
FOR_PROGRAMS = ("user", "gpu_hours", "storage_gb", "max_hours", "profile", "until", "reason", "state")


@app.command()
def add(
    context: typer.Context,
    user: str,
    until: Annotated[str, typer.Option(help="The last day, like 2027-01-31.")],
    reason: Annotated[str, typer.Option(help="For the audit trail. The person sees it too.")],
    gpu_hours: Annotated[int, typer.Option(help="This many more in each period.")] = 0,
    storage_gb: Annotated[int, typer.Option(help="This much more in their home folder.")] = 0,
    max_hours: Annotated[int, typer.Option(help="The longest that a job may run.")] = 0,
    profile: Annotated[str, typer.Option(help="One that their group lacks.")] = "",
    site: SiteOption = None,
) -> None:
    """Give an exception. It holds for sbatch too, and ends by itself."""
    amounts = {"gpu_hours": gpu_hours, "storage_gb": storage_gb, "max_hours": max_hours}
    fields = {"user": user, "last_day": until, "reason": reason, "profile": profile, **amounts}
    print(ask_or_exit(site_of(context, site, BaseSite), "give-exception", fields).message)


@app.command("list")
def list_open(
    context: typer.Context,
    as_json: Annotated[bool, typer.Option("--json", help="For programs.")] = False,
    site: SiteOption = None,
) -> None:
    """Show those in force, and the requests that wait."""
    rows = ask_or_exit(site_of(context, site, BaseSite), "list-exceptions", {}).result
    if as_json:
        print(json.dumps([{key: row[key] for key in FOR_PROGRAMS} for row in rows], indent=2))
    elif rows:
        columns = ("user", "gives", "until", "state", "reason")
        print_table(
            ["Who", "What", "Until", "State", "Reason"], [tuple(row[c] for c in columns) for row in rows]
        )
    else:
        print("Nobody has an exception.")


@app.command()
def remove(context: typer.Context, user: str, site: SiteOption = None) -> None:
    """End all of a person's exceptions now."""
    print(ask_or_exit(site_of(context, site, BaseSite), "remove-exceptions", {"user": user}).message)
