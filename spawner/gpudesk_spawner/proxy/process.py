"""Starts the proxy."""

import os
from pathlib import Path

from gpudesk.app.site import Site
from gpudesk.core import deployment
from gpudesk.core.errors import Refusal


def run_proxy(site: Site) -> None:
    """In the place of this process."""
    hub, folder = site.hub, deployment.folder_of(site, "proxy")
    address, _, port = hub.listen.partition(":")
    command = ["configurable-http-proxy", f"--ip={address}", f"--port={port}"]
    command += ["--api-ip=127.0.0.1", f"--api-port={hub.proxy_api_port}"]
    command += [f"--error-target={deployment.hub_url(site)}/hub/error"]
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
        "CONFIGPROXY_AUTH_TOKEN": deployment.service_secret(site, "proxy", "token"),
        "NODE_OPTIONS": f'--require="{Path(__file__).with_name("verify_target.cjs")}"',
    }
    try:
        os.execvpe(command[0], command, {**os.environ, **settings})
    except FileNotFoundError:
        raise Refusal(
            f"{command[0]} is not on the PATH.", f"Run `npm install --global {command[0]}@5`."
        ) from None
