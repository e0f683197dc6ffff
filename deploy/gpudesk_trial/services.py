"""Starts and stops the trial's services, and finds their logs. A foreign site is given as None."""

from pathlib import Path

from gpudesk.app.machines.slurm_files import ACCOUNTING_DATABASE
from gpudesk.app.site import Site
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.values import suggest
from gpudesk_trial import cgroups, cloud, freeipa, gpus, kubernetes, volume
from gpudesk_trial.configuration import WELCOME
from gpudesk_trial.foreign import slurm as foreign
from gpudesk_trial.layout import inside, write, written_on
from gpudesk_trial.machines import INTERFACE, IPA, Machine, node_machines

ON_INTERFACE = (
    "hub",
    "proxy",
    "portal",
    "worker",
    "mail",
    "fabric",
    "slurmctld",
    "slurmdbd",
    "mariadb",
    "munge",
)
DATABASE = "/var/lib/slurm-database"
WITHOUT_SITE_FILE = f"""
    mkdir -m 755 /run/etc-gpudesk
    cp -p {WELCOME} /run/etc-gpudesk
    mount --bind /run/etc-gpudesk /etc/gpudesk
"""


def _node(site: Site | None, name: str) -> Machine:
    nodes = node_machines(list(cloud.gpus_by_node(site))) if site else foreign.NODES
    for machine in nodes:
        if machine.name == name:
            return machine
    known = [
        *ON_INTERFACE,
        "freeipa",
        *(node.name for node in nodes),
        *(kubernetes.services(site) if site else []),
    ]
    raise Refusal(f'The trial has no service "{name}".', suggest(name, known))


def start(site: Site | None, name: str, real_gpus: bool) -> None:
    if name in ON_INTERFACE:
        INTERFACE.run("systemctl", "start", name)
    elif name == "freeipa":
        freeipa.start()
    elif not site:
        foreign.start_node(_node(site, name))
    elif name in kubernetes.services(site):
        kubernetes.start(site, name)
    else:
        node = _node(site, name)
        if not node.is_up:
            _boot_node(site, node, real_gpus and name == next(iter(site.nodes)))
        node.allow_sandboxes()
        node.run("systemctl", "start", *(["munge", "slurmd"] if name in site.nodes else [cloud.UNIT]))


def stop(site: Site | None, name: str) -> None:
    """A node is switched off without warning, as in a real failure."""
    if name in ON_INTERFACE:
        INTERFACE.run("systemctl", "stop", name)
    elif name == "freeipa":
        freeipa.stop()
    elif site and name in kubernetes.services(site):
        kubernetes.stop(site, name)
    else:
        _node(site, name).power_off()


def log_of(site: Site | None, name: str) -> Path:
    if name == "freeipa":
        return written_on(IPA.name, "/var/log/apache2/error.log")
    if site and name in kubernetes.services(site):
        return kubernetes.log_of(site, name)
    machine, unit = (INTERFACE, name) if name in ON_INTERFACE else (_node(site, name), "slurmd")
    return written_on(machine.name, f"/var/log/units/{machine.name}/{unit}.service")


def start_controller(site: Site) -> None:
    """slurmctld can crash on saved jobs whose nodes are gone, so on other nodes it starts without them."""
    record, unit = inside("/var/spool/slurm/last-nodes"), inside("/etc/systemd/system/slurmctld.service")
    nodes, usual = repr((site.nodes, site.gpus, cloud.gpus_by_node(site))), unit.read_text()
    if not record.exists() or record.read_text() != nodes:
        write(unit, usual.replace("slurmctld -D", "slurmctld -c -D"))
    try:
        INTERFACE.run("systemctl", "start", "slurmctld")
    finally:
        write(unit, usual)
    write(record, nodes)


def start_database() -> None:
    INTERFACE.run(
        "sh",
        "-ec",
        f"""if [ ! -d {DATABASE} ]; then
            rm -rf {DATABASE}.new
            eatmydata mariadb-install-db --user=mysql --datadir={DATABASE}.new --skip-test-db
            mv {DATABASE}.new {DATABASE}
        fi
        systemctl start mariadb
        mariadb --execute '{ACCOUNTING_DATABASE}'""",
    )


def _boot_node(site: Site, node: Machine, real_gpus: bool) -> None:
    cgroups.boot_node(node)
    # The machines share one root, but a node has no site file and none of the hub's secrets.
    node.run("sh", "-ec", WITHOUT_SITE_FILE)
    if site.storage.quotas:
        volume.mount_on(node)
    if real_gpus:
        gpus.attach_real(node, gpus.host_gpus())
    else:
        gpus.attach_simulated(node, site)
    node.mark_up()
