"""The machines of a site with an [install] section, and Ansible's inventory of them."""

import sys
from pathlib import Path
from typing import Any, NamedTuple

from gpudesk.adapters.storage.file_server import KNOWN_HOSTS
from gpudesk.app.machines.slurm_files import ACCOUNTING_DATABASE
from gpudesk.app.machines.systemd_units import unit_of
from gpudesk.app.site import Site
from gpudesk.core import deployment
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.install import Install
from gpudesk.policy.qos import partition_qos

ENVIRONMENT = "/opt/gpudesk"


class Machine(NamedTuple):
    name: str
    full_name: str
    address: str


def install_of(site: Site) -> Install:
    if site.install is None:
        raise Refusal(
            "The site file has no [install] section.", "Add one, as docs/administer/ansible.md shows."
        )
    return site.install


def machines_of(site: Site) -> list[Machine]:
    """The interface node first."""
    install = install_of(site)
    interface, _, domain = site.hub.host.partition(".")
    addresses = {interface: install.interface_address}
    addresses |= {name: node.address or "" for name, node in site.nodes.items()}
    if install.file_server and install.file_server_address:
        addresses[install.file_server] = install.file_server_address
    return [Machine(name, f"{name}.{domain}", address) for name, address in addresses.items()]


def file_server_of(site: Site) -> Machine:
    machines = machines_of(site)
    return next((one for one in machines if one.name == install_of(site).file_server), machines[0])


def inventory(site: Site, site_file: Path) -> dict[str, Any]:
    """In the form that Ansible expects of an inventory script."""
    machines = machines_of(site)
    groups = [*site.login_groups, *([site.courses.students_group] if site.courses else [])]
    facts = {
        "gpudesk_site": site.model_dump(
            include={"admin_groups", "hub", "freeipa", "install", "storage", "nodes", "gpus", "data"}
        ),
        "gpudesk_site_file": str(site_file.resolve()),
        "gpudesk_python": sys.executable,
        "gpudesk_freeipa_groups": list(dict.fromkeys(groups)),
        "gpudesk_storage_known_hosts": KNOWN_HOSTS,
        "gpudesk_environment": ENVIRONMENT,
        "gpudesk_units": [unit_of(service) for service in deployment.SERVICES],
        "gpudesk_worker": deployment.account_of("worker"),
        "gpudesk_accounting_sql": ACCOUNTING_DATABASE,
        "gpudesk_partition_qos": list(partition_qos(site).values()),
    }
    hosts = {
        one.name: {
            "ansible_host": one.address,
            "gpudesk_address": one.address,
            "gpudesk_full_name": one.full_name,
        }
        for one in machines
    }
    return {
        "all": {"vars": facts},
        "interface_node": {"hosts": [machines[0].name]},
        "file_server": {"hosts": [file_server_of(site).name]},
        "compute_nodes": {"hosts": list(site.nodes)},
        "slurm_machines": {"children": ["interface_node", "compute_nodes"]},
        "gpu_nodes": {"hosts": [name for name, node in site.nodes.items() if node.gpus]},
        "_meta": {"hostvars": hosts},
    }
