"""`gpudesk hub`"""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpudesk.app.site import load_site
from gpudesk.app.site.load import DEFAULT
from gpudesk.core.cli_options import AdminOption, SiteOption, password_of
from gpudesk.core.errors import Refusal

if TYPE_CHECKING:
    from gpudesk.adapters.freeipa.connection import Connection

app = typer.Typer(help="Set the hub up or remove it, and run its proxy.", no_args_is_help=True)


@app.command()
def install(
    admin: AdminOption = "admin",
    take_over: Annotated[
        Path | None, typer.Option(help="The jupyterhub.sqlite of a stopped hub that used batchspawner.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the plan.")] = False,
) -> None:
    """As root: put /etc/gpudesk/site.toml in force, the first time and after each change. Notebooks go on."""
    from gpudesk_spawner.install.installer import install

    install(_login_of(admin), take_over, dry_run)


@app.command()
def uninstall(
    admin: AdminOption = "admin",
    backups: Annotated[Path, typer.Option(metavar="FOLDER", help="The folder for a last backup.")] = Path(
        "/var/backups"
    ),
    keep_freeipa: Annotated[
        bool, typer.Option("--keep-freeipa", help="Leave gpudesk's accounts in FreeIPA, as for another hub.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """As root: show what gpudesk has made, ask, and remove it. Users' files and your own Slurm stay."""
    from gpudesk_spawner.install.uninstaller import uninstall

    def confirm() -> None:
        if not (yes or sys.stdin.isatty()):
            raise Refusal("Nothing was changed, since there is no terminal to ask at.", "Add --yes.")
        if not (yes or typer.confirm("Uninstall gpudesk?")):
            raise Refusal("Nothing was changed.", "")

    uninstall(None if keep_freeipa else _login_of(admin), backups, confirm)


def _login_of(admin: str) -> Callable[[], "Connection"]:
    """Asks for the password once, and only if it is needed."""
    from gpudesk.adapters.freeipa.service_accounts import as_admin

    return cache(lambda: as_admin(load_site(str(DEFAULT)).freeipa, admin, password_of(admin)))


@app.command()
def prepare(site: SiteOption = None) -> None:
    """As root: make the tokens and certificates of hub, proxy and portal. Those that exist are kept."""
    from gpudesk_spawner.install.credentials import prepare

    prepare(load_site(site))


@app.command()
def sudo_rule() -> None:
    """Print the two sudo rules: the hub's for the launcher, and the worker's for the storage helper."""
    from gpudesk_spawner.install.installer import sudo_rules

    print(sudo_rules(), end="")


@app.command()
def proxy(site: SiteOption = None) -> None:
    """Run configurable-http-proxy as its own service, so that kernels stay connected without the hub."""
    from gpudesk_spawner.proxy.process import run_proxy

    run_proxy(load_site(site))
