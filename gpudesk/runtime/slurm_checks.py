"""What the checks of Slurm share, in doctor and in the features."""

import socket
from collections.abc import Iterable, Iterator

from gpudesk.core.verdict import Verdict, failed, some

AGREE = "Correct the site file, or merge `gpudesk site slurm-conf` into slurm.conf."


def unresolved(nodes: Iterable[str]) -> Iterator[Verdict]:
    unknown = []
    for name in nodes:
        try:
            socket.getaddrinfo(name, None)
        except OSError:
            unknown.append(name)
    if unknown:
        yield failed(
            f"The hub cannot reach notebooks on {some(unknown)}: this machine does not resolve the name.",
            "Add each node's Slurm name to DNS or /etc/hosts.",
        )


def give_admin_level(account: str, level: str, cluster: str) -> str:
    return (
        f"Run `sacctmgr add user {account} account=root cluster={cluster}`, "
        f"and `sacctmgr modify user {account} set adminlevel={level}`."
    )
