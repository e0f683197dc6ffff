"""`gpudesk portal`"""

import asyncio
import logging

import typer

from gpudesk.app.site import load_site
from gpudesk.core.cli_options import LOG_FORMAT, SiteOption

app = typer.Typer(help="Run the portal.", no_args_is_help=True)


@app.command()
def serve(site: SiteOption = None) -> None:
    """Serve the portal's pages and the status API, until stopped."""
    from gpudesk.runtime.adapters import Adapters
    from gpudesk_portal.server import serve

    logging.basicConfig(level=logging.INFO, format=LOG_FORMAT)
    asyncio.run(serve(load_site(site), Adapters()))
