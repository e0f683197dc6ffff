"""The one way into the trial: a port on the host's loopback, relayed to the proxy."""

import json
import os
import socket
import subprocess
import urllib.request
from collections.abc import Sequence

from gpudesk.app.site import Site
from gpudesk.core.errors import Refusal
from gpudesk_trial.configuration import PROXY_PORT
from gpudesk_trial.layout import written_on
from gpudesk_trial.machines import ENVIRONMENT, INTERFACE

DEFAULT_PORT = int(os.environ.get("GPUDESK_TRIAL_PORT", 8000))


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port), backlog=1024)
    except OSError as error:
        raise Refusal(
            f"Port {port} cannot be used ({error.strerror}).", "Choose another with --port."
        ) from None


def relay(listener: socket.socket) -> None:
    """A socket stays in the network where it was made, so the relay can live and die with the machine."""
    program = f"/usr/lib/systemd/systemd-socket-proxyd --connections-max=4000 127.0.0.1:{PROXY_PORT}"
    script = f"ulimit -n $(ulimit -Hn); exec 3<&0 </dev/null; LISTEN_FDS=1 LISTEN_PID=$$ exec {program}"
    command = INTERFACE.command("setsid", "--fork", "sh", "-c", script)
    subprocess.run(
        command,
        env=ENVIRONMENT,
        stdin=listener.fileno(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        check=True,
    )


def admin_token(site: Site) -> str:
    return written_on(INTERFACE.name, f"{site.hub.state_folder}/hub/admin-token").read_text()


def add_hub_users(url: str, site: Site, names: Sequence[str]) -> None:
    """So that the admin token can start their servers before they have ever logged in."""
    request = urllib.request.Request(
        f"{url}/hub/api/users",
        json.dumps({"usernames": names}).encode(),
        {"Authorization": f"token {admin_token(site)}"},
    )
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120).close()
    except OSError as error:
        if getattr(error, "code", None) != 409:  # 409: they all exist
            raise Refusal(
                f"The hub does not answer at {url} ({error}).", "See `gpudesk trial logs hub`."
            ) from None
