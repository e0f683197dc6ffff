"""`gpudesk storage`"""

import sys
from typing import Annotated

import typer

from gpudesk.adapters.storage.installer import installer
from gpudesk.core.cli_options import SiteOption, site_of
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite

app = typer.Typer(help="Homes and shared folders on a file server.", no_args_is_help=True)


@app.command("installer")
def print_installer(
    context: typer.Context,
    server: Annotated[str | None, typer.Argument(help="Which file server, if the site has two.")] = None,
    site: SiteOption = None,
) -> None:
    """As root: print the Python program that puts the storage helper on the file server."""
    program = installer(site_of(context, site, BaseSite), server)
    if sys.stdout.isatty():
        raise Refusal(
            "This prints a long program for the file server.",
            f"Add `| ssh root@{server or 'SERVER'} python3`, or save it in a file and run it there.",
        )
    print(program, end="")
