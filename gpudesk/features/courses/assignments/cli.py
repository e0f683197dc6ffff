"""`gpudesk assignment list`, `fetch` and `submit`"""

import asyncio
import json
import os
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from gpudesk.core.cli_options import SiteOption, site_of
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.settings.values import suggest
from gpudesk.features.courses.assignments.client import PORTAL_URL, Client, ask_portal
from gpudesk.runtime.worker_client import ask_worker

app = typer.Typer(help="Fetch your courses' assignments, and hand them in.", no_args_is_help=True)
Name = Annotated[
    str, typer.Argument(help="As `list` shows it. Without its course, if no other has such a one.")
]


def _client(context: typer.Context, site_name: str | None) -> Client:
    """In a notebook by way of the portal, and on the hub's machine from the worker itself."""
    if PORTAL_URL in os.environ:
        return Client(ask_portal)
    site = site_of(context, site_name, BaseSite, on_nodes=True)
    return Client(lambda action, fields: asyncio.run(ask_worker(site, action, fields)))


def _meant(client: Client, name: str) -> tuple[str, str]:
    known = {f"{one['course']}/{one['name']}": one for one in client.overview()["assignments"]}
    found = [one for full, one in known.items() if name.lower().strip("/") in (full, one["name"])]
    if len(found) > 1:
        raise Refusal(
            f"Several courses have an assignment {name}.", f"Name it like {found[0]['course']}/{name}."
        )
    if not found:
        raise Refusal(
            f"You have no assignment {name[:80]}.", suggest(name, known) if known else "None is released."
        )
    return found[0]["course"], found[0]["name"]


@app.command("list")
def list_own(
    context: typer.Context,
    as_json: Annotated[bool, typer.Option("--json", help="With receipts and feedback.")] = False,
    site: SiteOption = None,
) -> None:
    """Show what is due."""
    found = _client(context, site).overview()["assignments"]
    if as_json:
        print(json.dumps(found, indent=2))
        return
    table = Table("Assignment", "Title", "Due", "State", "Points", box=None, pad_edge=False)
    for one in found:
        feedback, due = one["feedback"], (one["due"] or "")[:16].replace("T", " ")
        points = (
            f"{feedback['points']:g} of {feedback['of']:g}"
            if feedback and feedback["points"] is not None
            else ""
        )
        table.add_row(f"{one['course']}/{one['name']}", one["title"], due, one["state"], points)
    Console(markup=False, emoji=False).print(table if found else "You have no assignments.")


@app.command()
def fetch(context: typer.Context, name: Name, site: SiteOption = None) -> None:
    """Copy an assignment to ~/assignments. No file of yours is overwritten."""
    client = _client(context, site)
    print(client.fetch(*_meant(client, name)))


@app.command()
def submit(
    context: typer.Context,
    name: Name,
    source: Annotated[
        Path | None, typer.Argument(help="A file or folder. Default: the one that `fetch` made.")
    ] = None,
    site: SiteOption = None,
) -> None:
    """Hand your work in, and print the receipt."""
    client = _client(context, site)
    print(client.hand_in(*_meant(client, name), source))
