"""Puts the subcommands together. Other packages add theirs through the entry point `gpudesk.commands`."""

import sys
from importlib.metadata import entry_points

import typer

from gpudesk.cli import (
    backup,
    burst,
    cloud,
    course,
    data,
    doctor,
    image,
    init,
    kernel,
    packages,
    policy,
    pool,
    roster,
    runs,
    site,
    status,
    usage,
    worker,
)
from gpudesk.errors import Refusal


def main() -> None:
    app = typer.Typer(
        help="GPU notebooks for a Slurm cluster.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.command()(status.status)
    app.command()(worker.worker)
    for module in (runs, usage, init, doctor, backup):
        app.add_typer(module.app)
    app.add_typer(kernel.app, name="kernel")
    app.add_typer(packages.app, name="packages")
    app.add_typer(data.app, name="data")
    burst.app.add_typer(cloud.app)
    app.add_typer(burst.app, name="burst")
    app.add_typer(pool.app, name="pool")
    app.add_typer(site.app, name="site")
    app.add_typer(policy.app, name="policy")
    app.add_typer(roster.app, name="roster")
    app.add_typer(course.app, name="course")
    app.add_typer(image.app, name="image")
    for plugin in entry_points(group="gpudesk.commands"):
        app.add_typer(plugin.load(), name=plugin.name)
    try:
        app()
    except Refusal as refusal:
        sys.exit(str(refusal))
