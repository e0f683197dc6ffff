"""Starts the proxy."""

import os
from pathlib import Path

from gpudesk.app.site import Site
from gpudesk.core import deployment
from gpudesk.core.errors import Refusal

PROGRAM = "configurable-http-proxy"
HOOK = Path(__file__).with_name("verify_target.cjs")


def command(site: Site) -> list[str]:
    hub, folder = site.hub, deployment.folder_of(site, "proxy")
    address, _, port = hub.listen.partition(":")
    words = [PROGRAM, f"--ip={address}", f"--port={port}"]
    words += ["--api-ip=127.0.0.1", f"--api-port={hub.proxy_api_port}"]
    words += [f"--error-target={deployment.hub_url(site)}/hub/error"]
    words += ["--log-level=warn"]
    if hub.has_subdomains:
        words += ["--host-routing"]
    if hub.certificate:
        words += [f"--ssl-cert={hub.certificate}", f"--ssl-key={hub.key}"]
    for side in ("api", "client"):
        words += [f"--{side}-ssl-key={folder / side}.key", f"--{side}-ssl-cert={folder / side}.crt"]
        words += [f"--{side}-ssl-ca={folder / side}-ca.crt"]
        words += [f"--{side}-ssl-request-cert", f"--{side}-ssl-reject-unauthorized"]
    return words


def run_proxy(site: Site) -> None:
    """In the place of this process."""
    settings = {
        "CONFIGPROXY_AUTH_TOKEN": deployment.service_secret(site, "proxy", "token"),
        "NODE_OPTIONS": f'--require="{HOOK}"',
    }
    try:
        os.execvpe(PROGRAM, command(site), {**os.environ, **settings})
    except FileNotFoundError:
        raise Refusal(f"{PROGRAM} is not on the PATH.", f"Run `npm install --global {PROGRAM}@5`.") from None
