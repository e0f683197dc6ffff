"""The site file's section on setting up bare machines."""

from typing import Annotated

from pydantic import Field

from gpudesk.core.settings.values import HostName, Name, Section

Word = Annotated[
    str, Field(pattern=r"^[\w/][\w/.:+-]*$", description="one word of letters, digits and /.:+-_")
]


class Install(Section):
    interface_address: HostName
    private_interface: Annotated[
        str, Field(pattern=r"^[\w.-]{1,15}$", description='the name of a network interface, like "eno2"')
    ]
    ssh_port: Annotated[int, Field(ge=1, le=65535)] = 22
    freeipa_domain: HostName | None = None
    file_server: Name | None = None
    file_server_address: HostName | None = None
    zfs_pool: Name | None = None
    zfs_devices: list[Word] = []
    nvidia_packages: list[Word] | None = None
