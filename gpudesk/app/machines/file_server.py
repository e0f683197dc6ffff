"""Hands the storage helper's work to the file server, since quotas and POSIX ACLs cannot be set over NFS."""

import os
import socket

from gpudesk.app.machines.ansible_inventory import STORAGE_KEY, STORAGE_KNOWN_HOSTS, file_server_of
from gpudesk.app.site import Site


def hand_over(site: Site) -> None:
    """Returns only on the machine that holds the folders. Elsewhere this process becomes an SSH client.

    The file server ties the key to the helper, so the request, the answer and the exit code pass through as they are.
    """
    if not site.install or (server := file_server_of(site)).name == socket.gethostname().partition(".")[0]:
        return
    options = {
        "BatchMode": "yes",
        "ConnectTimeout": "20",
        "HostKeyAlias": server.name,
        "IdentityFile": STORAGE_KEY,
        "LogLevel": "ERROR",
        "Port": site.install.ssh_port,
        "PreferredAuthentications": "publickey",
        "UserKnownHostsFile": STORAGE_KNOWN_HOSTS,
    }
    arguments = [f"-o{name}={value}" for name, value in options.items()]
    os.execv("/usr/bin/ssh", ["ssh", "-T", "-F", "none", *arguments, f"root@{server.address}"])
