"""Finds the mistakes in a site file's [install]."""

import ipaddress
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from gpudesk.core.settings.install import Install
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.settings.values import Mistake, suggest


def install_mistakes(site: BaseSite) -> Iterator[Mistake]:
    if site.install:
        yield from _names(site, site.install)
        yield from _addresses(site, site.install)
        yield from _folders(site, site.install)
        if not site.hub.certificate:
            problem = "The interface node serves only HTTPS to the outside."
            yield Mistake("hub.certificate", problem, "Set hub.certificate and hub.key.")
        if site.slurm.accounts == "existing":
            problem = "A Slurm that [install] sets up has no accounts yet."
            yield Mistake("slurm.accounts", problem, "Leave this key out.")


def _names(site: BaseSite, install: Install) -> Iterator[Mistake]:
    interface, _, domain = site.hub.host.partition(".")
    if not domain or site.hub.host != site.hub.host.lower() or _is_address(site.hub.host):
        problem = "FreeIPA enrols a machine by its full name, in lower case."
        yield Mistake("hub.host", problem, 'Write a name like "interface.cluster.example.edu".')
    keys = {name: f"nodes.{name}" for name in site.nodes}
    for name, key in ({install.file_server or interface: "install.file_server"} | keys).items():
        if not re.fullmatch(r"[a-z0-9-]+", name):
            yield Mistake(key, "This becomes a host name.", 'Use only letters, digits and "-".')
    if interface in site.nodes:
        yield Mistake(f"nodes.{interface}", "This is the interface node's name.", "Rename the node.")
    is_known = install.file_server in (None, interface, *site.nodes)
    if is_known and install.file_server_address:
        problem = "Only a storage node of its own has its address here."
        yield Mistake("install.file_server_address", problem, "Leave it out, or name one in file_server.")
    if install.file_server and not is_known and not install.file_server_address:
        next_step = f"For a storage node, add file_server_address. {suggest(install.file_server, site.nodes)}"
        yield Mistake("install.file_server", f'There is no node "{install.file_server}".', next_step)


def _addresses(site: BaseSite, install: Install) -> Iterator[Mistake]:
    addresses = {f"nodes.{name}.address": node.address for name, node in site.nodes.items()}
    addresses["install.interface_address"] = install.interface_address
    if install.file_server_address:
        addresses["install.file_server_address"] = install.file_server_address
    holders: dict[str, str] = {}
    for key, address in addresses.items():
        if not address or not _is_address(address):
            problem = "[install] needs this machine's IPv4 address on the cluster's network."
            yield Mistake(key, problem, 'Write one like "10.0.0.11".')
        elif holders.setdefault(address, key) != key:
            yield Mistake(key, f"{holders[address]} is {address} too.", "Give each machine its own.")


def _folders(site: BaseSite, install: Install) -> Iterator[Mistake]:
    storage = site.storage
    for key, folder in {"storage.homes": storage.homes, "storage.shared": storage.shared}.items():
        if not re.fullmatch(r"(/\w[\w.-]*)+", folder):
            yield Mistake(key, "This becomes a mount point.", 'Write a path like "/data", without spaces.')
    homes, shared = PurePosixPath(storage.homes), PurePosixPath(storage.shared)
    if homes.is_relative_to(shared) or shared.is_relative_to(homes):
        yield Mistake(
            "storage.shared", "Homes and shared folders are mounted apart.", "Put neither in the other."
        )
    if not install.zfs_pool and (install.zfs_devices or storage.quotas == "zfs"):
        yield Mistake("install.zfs_pool", "ZFS needs a pool.", 'Name one, like "tank".')
    if install.zfs_pool and storage.quotas not in (None, "zfs"):
        yield Mistake("storage.quotas", "The folders lie on ZFS.", 'Write "zfs".')


def _is_address(text: str) -> bool:
    try:
        ipaddress.IPv4Address(text)
    except ValueError:
        return False
    return True
