"""The TCP ports on which the user's programs listen."""

import contextlib
import ipaddress
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

LISTEN = "0A"
LINE_BYTES = 150


class Listener(NamedTuple):
    port: int
    address: ipaddress.IPv4Address | ipaddress.IPv6Address
    inode: str

    @property
    def host(self) -> str:
        """For a URL. No other user's socket can answer there, which "localhost" does not ensure."""
        if self.address.version == 4:
            return "127.0.0.1" if self.address.is_unspecified else str(self.address)
        return "[::1]" if self.address.is_unspecified else f"[{self.address}]"


class Port(NamedTuple):
    number: int
    program: str
    is_loopback: bool


def own_listeners() -> Iterator[Listener]:
    """Linux lists them first, and takes long to go through the rest. So only little is read ahead."""
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(FileNotFoundError), Path("/proc/net", table).open("rb", LINE_BYTES) as lines:
            lines.readline()
            for line in lines:
                _, local, _, state, _, _, _, uid, _, inode, *_ = line.decode().split()
                if state != LISTEN:
                    break
                if int(uid) == os.getuid():
                    address, _, port = local.partition(":")
                    # In words of 32 bits, each in the machine's own byte order.
                    words = (int(address[at : at + 8], 16) for at in range(0, len(address), 8))
                    packed = b"".join(word.to_bytes(4, sys.byteorder) for word in words)
                    yield Listener(int(port, 16), ipaddress.ip_address(packed), inode)


def of_processes(names: Callable[[], dict[int, str]]) -> list[Port]:
    """Without those that Linux has picked, which kernels and libraries use among themselves."""
    first_picked = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    listeners = {f"socket:[{one.inode}]": one for one in own_listeners() if one.port < first_picked}
    found: dict[int, Port] = {}
    for pid, name in names().items() if listeners else ():
        for one in filter(None, map(listeners.get, _open_files(pid))):
            is_loopback = one.address.is_loopback and (one.port not in found or found[one.port].is_loopback)
            found[one.port] = Port(one.port, name, is_loopback)
    return sorted(found.values())


def _open_files(pid: int) -> Iterable[str]:
    with contextlib.suppress(OSError):
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                yield str(link.readlink())
