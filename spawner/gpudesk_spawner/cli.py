"""`gpudesk hub`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from gpudesk.app.site import load_site
from gpudesk.app.site.load import DEFAULT
from gpudesk.core import deployment
from gpudesk.core.cli_options import AdminOption, SiteOption, password_of
from gpudesk.core.errors import Refusal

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
    from gpudesk_spawner.install import install

    site = load_site(str(DEFAULT))
    install(site, lambda: as_admin(site.freeipa, admin, password_of(admin)), take_over)
    print(f"The hub is starting at {site.hub.public_url or site.hub.listen}. Check it with `gpudesk doctor`.")


@app.command()
def prepare(site: SiteOption = None) -> None:
    """As root: make the tokens and certificates of hub, proxy and portal. Those that exist are kept."""
    from gpudesk_spawner.prepare import prepare

    prepare(load_site(site))


@app.command()
def sudo_rule() -> None:
    """Print the two sudo rules: the hub's for the launcher, and the worker's for the storage helper."""
    from gpudesk_spawner.install import sudo_rules

    print(sudo_rules(), end="")


@app.command()
def proxy(site: SiteOption = None) -> None:
    """Run configurable-http-proxy as its own service, so that kernels stay connected without the hub."""
    loaded = load_site(site)
    hub, folder = loaded.hub, deployment.folder_of(loaded, "proxy")
    address, _, port = hub.listen.partition(":")
    command = ["configurable-http-proxy", f"--ip={address}", f"--port={port}"]
    command += ["--api-ip=127.0.0.1", f"--api-port={hub.proxy_api_port}"]
    command += [f"--error-target={deployment.hub_url(loaded)}/hub/error"]
    command += ["--log-level=warn"]
    if hub.has_subdomains:
        command += ["--host-routing"]
    if hub.certificate:
        command += [f"--ssl-cert={hub.certificate}", f"--ssl-key={hub.key}"]
    for side in ("api", "client"):
        command += [f"--{side}-ssl-key={folder / side}.key", f"--{side}-ssl-cert={folder / side}.crt"]
        command += [f"--{side}-ssl-ca={folder / side}-ca.crt"]
        command += [f"--{side}-ssl-request-cert", f"--{side}-ssl-reject-unauthorized"]
    settings = {
        "CONFIGPROXY_AUTH_TOKEN": deployment.service_secret(loaded, "proxy", "token"),
        "NODE_OPTIONS": f'--require="{Path(__file__).with_name("verify_target.cjs")}"',
    }
    try:
        os.execvpe(command[0], command, {**os.environ, **settings})
    except FileNotFoundError:
        raise Refusal(
            f"{command[0]} is not on the PATH.", f"Run `npm install --global {command[0]}@5`."
        ) from None
