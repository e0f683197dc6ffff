"""Takes the helper's work to a file server by SSH, since NFS squashes root and carries no quotas or POSIX ACLs."""

import contextlib
import hashlib
import io
import json
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from gpudesk.adapters.storage.requests import REFUSED, Root, Settings
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.settings.site import BaseSite, Storage

KEY = "/etc/gpudesk/storage-key"
KNOWN_HOSTS = "/etc/gpudesk/storage-known-hosts"
PACKAGE = Path(__file__).parents[2]
# All that runs on a file server.
MODULES = (
    *(f"core/{name}" for name in ("course_environment", "data_sets", "errors", "mounts", "user_ids")),
    *(
        f"adapters/storage/{name}"
        for name in (
            *("acl", "course_folders", "data_sets", "folders", "hand_ins", "helper", "homes", "images"),
            *(
                "new_owner",
                "orders",
                "quotas",
                "requests",
                "roots",
                "server_main",
                "sharing",
                "team_folders",
                "validation",
            ),
        )
    ),
)


def sources() -> dict[str, bytes]:
    return {f"gpudesk/{name}.py": (PACKAGE / f"{name}.py").read_bytes() for name in MODULES}


def version() -> str:
    return hashlib.sha256(b"".join(sources().values())).hexdigest()


def storage_of(site: BaseSite) -> Storage:
    """With the file server that [install] names."""
    storage, install = site.storage, site.install
    node = site.nodes.get(install.file_server or "") if install else None
    if not install or not (address := install.file_server_address or (node and node.address)):
        return storage
    servers = {"homes_server": f"{address}:{storage.homes}", "shared_server": f"{address}:{storage.shared}"}
    return storage.model_copy(update={**servers, "ssh_port": install.ssh_port})


def host_of(storage: Storage, key: str) -> str | None:
    """Of "homes" or "shared". None for this machine."""
    return (getattr(storage, f"{key}_server") or "").partition(":")[0] or None


def settings_of(storage: Storage, site_folders: Mapping[str, str] = {}) -> Settings:
    def root(key: str, path: str, server: str | None) -> Root:
        return Root(key, path, server.partition(":")[2] if server else path)

    return Settings(
        root("homes", storage.homes, storage.homes_server),
        root("shared", storage.shared, storage.shared_server),
        storage.quotas,
        dict(site_folders),
    )


def send(host: str, port: int, message: dict[str, Any], output: BinaryIO, file: Path | None = None) -> None:
    """The server ties the key to the helper, so there is no command."""
    if not Path(KEY).exists():
        raise Refusal(
            f"The storage helper is not yet on the file server {host}.",
            f"Ask the administrator to run `gpudesk storage installer {host} | ssh root@{host} python3`.",
        )
    options = {
        "BatchMode": "yes",
        "ConnectTimeout": "20",
        "IdentitiesOnly": "yes",
        "IdentityFile": KEY,
        "LogLevel": "ERROR",
        "Port": port,
        "PreferredAuthentications": "publickey",
        "ServerAliveInterval": "30",
        "StrictHostKeyChecking": "accept-new",
        "UserKnownHostsFile": f"{KNOWN_HOSTS} /root/.ssh/known_hosts",
    }
    command = ["ssh", "-T", "-F", "none", *(f"-o{name}={value}" for name, value in options.items())]
    if not shutil.which("ssh"):
        raise Unavailable(
            "This machine has no ssh to reach the file server with.", "Install OpenSSH's client."
        )
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
        with subprocess.Popen([*command, f"root@{host}"], **pipes) as ssh:
            assert ssh.stdin and ssh.stdout
            # The other side may refuse before it has read everything.
            with (
                contextlib.suppress(BrokenPipeError),
                ssh.stdin,
                file.open("rb") if file else io.BytesIO() as body,
            ):
                ssh.stdin.write(json.dumps(message | {"version": version()}).encode() + b"\n")
                shutil.copyfileobj(body, ssh.stdin)
            shutil.copyfileobj(ssh.stdout, output)
        errors.seek(0)
        last_line = errors.read().strip().rpartition("\n")[2]
    if ssh.returncode == REFUSED:
        raise Refusal(*json.loads(last_line))
    if ssh.returncode:
        raise Unavailable(
            f"SSH to the file server {host} failed: {last_line[-200:].rstrip('.') or ssh.returncode}.",
            "Check that it runs, and that `gpudesk storage installer` has put the helper there.",
        )
