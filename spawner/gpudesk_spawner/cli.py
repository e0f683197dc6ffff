"""`gpudesk hub`"""

from pathlib import Path
from typing import Annotated

import typer

from gpudesk.app.site import load_site
from gpudesk.app.site.load import DEFAULT
from gpudesk.core.cli_options import AdminOption, SiteOption, password_of

app = typer.Typer(help="Set the hub up, and run its proxy.", no_args_is_help=True)


@app.command()
def install(
    admin: AdminOption = "admin",
    take_over: Annotated[
        Path | None, typer.Option(help="The jupyterhub.sqlite of a stopped hub that used batchspawner.")
    ] = None,
) -> None:
    """As root: make the accounts, secrets, sudo rules and services for /etc/gpudesk/site.toml, and start them."""
    from gpudesk.adapters.freeipa.service_accounts import as_admin
    from gpudesk_spawner.install.installer import install

    site = load_site(str(DEFAULT))
    install(site, lambda: as_admin(site.freeipa, admin, password_of(admin)), take_over)
    print(f"The hub is starting at {site.hub.public_url or site.hub.listen}. Check it with `gpudesk doctor`.")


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
