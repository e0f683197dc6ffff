"""The site file's section on setting up bare machines."""

from typing import Annotated

from pydantic import Field

from gpudesk.core.settings.values import HostName, Name, Section

Word = Annotated[
    str, Field(pattern=r"^[\w/][\w/.:+-]*$", description="one word of letters, digits and /.:+-_")
]


class Install(Section):
    interface_address: HostName
    """The interface node's IPv4 address on the cluster's network."""
    private_interface: Annotated[
        str, Field(pattern=r"^[\w.-]{1,15}$", description='the name of a network interface, like "eno2"')
    ]
    """The network interface that has this address."""
    ssh_port: Annotated[int, Field(ge=1, le=65535)] = 22
    """Where every machine's sshd listens already."""
    freeipa_domain: HostName | None = None
    """FreeIPA's domain, if it is not that of `freeipa.server`."""
    file_server: Name | None = None
    """The node that holds the folders, or the name of a storage node. Without it, the interface node."""
    file_server_address: HostName | None = None
    """The address of a storage node, which runs no jobs."""
    zfs_pool: Name | None = None
    """Gets the ZFS datasets `homes` and `shared`. Without it, the folders lie on what the file server has
    mounted there."""
    zfs_devices: list[Word] = []
    """The arguments of `zpool create`, if the pool does not exist. A disk that holds a file system is refused."""
    nvidia_packages: list[Word] | None = None
    """The driver's packages, in place of Debian's `nvidia-kernel-dkms` or Ubuntu's
    `nvidia-headless-580-server` and their tools."""
