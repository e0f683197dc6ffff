"""`gpudesk trial`"""

import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from gpudesk.app.site import site_path
from gpudesk.core.errors import Refusal
from gpudesk_trial import cgroups, cluster, configuration, foreign, people, services
from gpudesk_trial.machines import INTERFACE, as_account, shell_environment

app = typer.Typer(
    help="A whole cluster on this machine, for trying gpudesk out. Needs root.", no_args_is_help=True
)
Service = Annotated[
    str, typer.Argument(help=f"{', '.join(services.ON_INTERFACE)}, freeipa, kubernetes or a node's name.")
]
MAX_STUDENTS = 2000


@app.command()
def up(
    students: Annotated[
        int, typer.Option(min=0, max=MAX_STUDENTS, help="At least this many student logins.")
    ] = people.DEFAULT_STUDENTS,
    site: Annotated[
        str, typer.Option(help=f"A bundled site's name, a site file, or one of {', '.join(foreign.SITES)}.")
    ] = "salzburg",
    real_gpus: Annotated[
        bool, typer.Option("--real-gpus", help="Give the first node this host's GPUs.")
    ] = False,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="On 127.0.0.1. Default: as now, or 8000.")
    ] = None,
    bare: Annotated[
        bool,
        typer.Option("--bare", help="On a foreign site, stop after the guide has installed the programs."),
    ] = False,
) -> None:
    """Build what is missing, start everything, and print the address and the logins."""
    with cluster.alone():
        settings = cluster.running_settings() if cluster.is_up() else cluster.Settings()
        site = site if site in foreign.SITES or site_path(site).stem == site else str(Path(site).absolute())
        cluster.up(
            replace(settings, site=site, real_gpus=real_gpus, port=port or settings.port), students, bare
        )
    info()


@app.command()
def info(
    as_json: Annotated[bool, typer.Option("--json", help="For programs; with the admin token.")] = False,
) -> None:
    """Print the hub's address and the logins."""
    facts = cluster.info()
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    table = Table("Login", "Password", "Group", box=None)
    for login in facts["users"]:
        table.add_row(login["name"], login["password"], ", ".join(login["groups"]))
    Console().print(table)
    confined = "are confined to" if cgroups.claimed() else "are told, but on this host not confined to,"
    print(f"\nJobs {confined} their {'memory and ' if configuration.generated_site() else ''}GPUs.")
    print(f"{'No hub is installed. One would be' if cluster.is_bare() else 'The hub is'} at {facts['url']}")


@app.command()
def down() -> None:
    """Stop everything. People, files and accounting are kept; jobs are cancelled."""
    with cluster.alone():
        cluster.down()


@app.command()
def reset() -> None:
    """Delete people, files and accounting, and keep what was built. A running trial comes up again."""
    with cluster.alone():
        settings = cluster.running_settings() if cluster.is_up() else None
        bare = bool(settings and settings.site in foreign.SITES and cluster.is_bare())
        cluster.reset()
        if settings:
            cluster.up(settings, people.DEFAULT_STUDENTS, bare)
    if settings:
        info()


@app.command()
def destroy() -> None:
    """Stop the trial and delete all of it."""
    with cluster.alone():
        cluster.destroy()


@app.command()
def start(service: Service) -> None:
    """Start one service or node."""
    with cluster.alone():
        real_gpus = cluster.running_settings().real_gpus
        services.start(configuration.generated_site(), service, real_gpus)


@app.command()
def stop(service: Service) -> None:
    """Stop one service, or switch a node off."""
    with cluster.alone():
        cluster.running_settings()
        services.stop(configuration.generated_site(), service)


@app.command()
def logs(service: Service) -> None:
    """Print a service's log. This works after `down` too."""
    cluster.require_root()
    try:
        with services.log_of(configuration.generated_site(), service).open("rb") as log:
            shutil.copyfileobj(log, sys.stdout.buffer)
    except FileNotFoundError:
        raise Refusal(f"{service} has no log yet.", "Start it with `gpudesk trial up`.") from None


@app.command("exec", context_settings={"allow_interspersed_args": False})
def execute(
    command: Annotated[list[str], typer.Argument(help="Put -- before it.")],
    user: Annotated[str, typer.Option(help="Run it as this account.")] = "root",
) -> None:
    """Run a command on the interface node. Standard input and the exit code pass through."""
    cluster.running_settings()
    arguments = INTERFACE.command(*as_account(user, command))
    os.execvpe(arguments[0], arguments, {**shell_environment(), "TERM": os.environ.get("TERM", "dumb")})
