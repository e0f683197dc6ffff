"""What gpudesk needs of a fabric that moves GPUs between hosts. Devices and hosts go by the fabric's ids."""

from typing import NamedTuple, Protocol

from gpudesk.core.errors import Unavailable

# A request that the fabric has not carried out by then is taken to be lost. Until then it may still arrive.
SETTLE_SECONDS = 120


class FabricFailed(Unavailable):
    """After an attach or a detach, this does not say whether it took effect."""


class Device(NamedTuple):
    host: str | None
    """None if it is free. It may be a host that the fabric does not list."""
    problem: str = ""


class Host(NamedTuple):
    most_devices: int
    problem: str = ""


class Topology(NamedTuple):
    """What the fabric has, and which device is attached to which host."""

    devices: dict[str, Device]
    hosts: dict[str, Host]

    def devices_of(self, host: str) -> set[str]:
        return {name for name, device in self.devices.items() if device.host == host}


class Fabric(Protocol):
    """Each call ends well within SETTLE_SECONDS, or raises FabricFailed."""

    async def topology(self) -> Topology: ...

    async def attach(self, device: str, host: str) -> None: ...

    async def detach(self, device: str) -> None: ...
