"""Puts the subcommands together. Other packages add theirs through the entry point `gpudesk.commands`."""

import sys
from importlib.metadata import entry_points

import typer

from gpudesk.app.cli import backup, doctor, init, policy, site, worker
from gpudesk.app.features import FEATURES
from gpudesk.app.site import load_site
from gpudesk.core import service_environment
from gpudesk.core.errors import Refusal


def command_line() -> typer.Typer:
    app = typer.Typer(
        help="GPU notebooks for a Slurm cluster.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"obj": load_site},
    )
    for feature in FEATURES:
        for name, commands in feature.commands.items():
            app.add_typer(feature.load(commands), name=name or None)
    app.command()(worker.worker)
    for module in (init, doctor, backup):
        app.add_typer(module.app)
    app.add_typer(site.app, name="site")
    app.add_typer(policy.app, name="policy")
    for plugin in entry_points(group="gpudesk.commands"):
        app.add_typer(plugin.load(), name=plugin.name)
    return app


def main() -> None:
    service_environment.fill_in()
    try:
        command_line()()
    except Refusal as refusal:
        sys.exit(str(refusal))
