"""The trial's site file, and the configuration of Slurm and the other services that follows from it."""

import json
import secrets
from typing import Any

import tomli_w

from gpudesk.app.machines.slurm_files import CGROUP, slurm_files
from gpudesk.app.machines.systemd_units import service_files, unit_of
from gpudesk.app.site import Site, load_site
from gpudesk.core import deployment
from gpudesk.core.errors import Refusal
from gpudesk.features.cloud.settings import CloudSite
from gpudesk.policy.gres_conf import device_files
from gpudesk.policy.job_submit import job_submit_lua
from gpudesk_trial import cloud, example_data, kubernetes, pool, product
from gpudesk_trial.cgroups import Confinement
from gpudesk_trial.gpus import HostGpus
from gpudesk_trial.layout import DOMAIN, FOREIGN, SITE_FILE, VENV, inside, write, written_on
from gpudesk_trial.machines import INTERFACE, IPA, hosts_file, node_machines

PROXY_PORT = 8000
MAIL_PORT = 2525
MAX_NODES = 32
SCRATCH = "/scratch"
WELCOME = "/etc/gpudesk/Welcome.ipynb"
# Where the trial differs from the configuration that Ansible installs.
SLURM = {
    "ClusterName": "trial",
    # The nodes claim hardware that is not there.
    "SlurmdParameters": "config_overrides",
    "MailProg": "/usr/bin/true",
    # Short waits, so that a failed node or a requeued job can be watched.
    "SchedulerParameters": "batch_sched_delay=0,bf_interval=5",
    "SlurmdTimeout": "20",
    "KillWait": "10",
    "AuthInfo": "cred_expire=10",
}
UNCONFINED = {"ProctrackType": "proctrack/linuxproc", "TaskPlugin": None}
MARIADB = """\
[mysqld]
datadir = /var/lib/slurm-database
innodb_buffer_pool_size = 128M
innodb_flush_log_at_trx_commit = 2
"""
SIMULATION_CELLS = [
    ("markdown", "This trial's GPUs are simulated. Run the next cell, and watch the panel follow."),
    ("code", "import simulated_gpu\n\nsimulated_gpu.use(gb=6.5, load=80)"),
]


def site_for_trial(name: str, real_gpus: HostGpus | None, url: str, has_quotas: bool) -> Site:
    """The site's own nodes and rules, on the trial's hub and FreeIPA."""
    site = load_site(name)
    settings: dict[str, Any] = site.model_dump(exclude_none=True)
    if len(nodes := cloud.gpus_by_node(site)) > MAX_NODES or {INTERFACE.name, IPA.name} & nodes.keys():
        raise Refusal(
            f"The trial runs at most {MAX_NODES} nodes, none called interface or ipa.",
            "Change the site file.",
        )
    named_servers = settings["hub"]["named_servers"]
    settings["hub"] = {
        "host": INTERFACE.full_name,
        "listen": f"127.0.0.1:{PROXY_PORT}",
        "named_servers": named_servers,
        "public_url": url,
    }
    settings["freeipa"] = {"server": IPA.full_name}
    settings["slurm"] = {}
    settings.pop("install", None)
    for node in settings["nodes"].values():
        node.pop("address", None)
    if CloudSite.of(site).burst:
        settings["burst"] = cloud.site_section(settings["burst"])
    settings["pool"] = pool.site_section(name, settings)
    settings["data"] = example_data.site_section(settings)
    settings["storage"] = {"scratch": SCRATCH} | ({"quotas": "btrfs"} if has_quotas else {})
    # Nothing leaves the trial. `gpudesk trial logs mail` shows what was sent.
    settings["mail"] = {"server": "localhost", "port": MAIL_PORT, "sender": f"gpudesk@{DOMAIN}"}
    settings["notebook"] |= {"python": f"{VENV}/bin/python", **({} if real_gpus else {"welcome": WELCOME})}
    if real_gpus:
        node = next(iter(settings["nodes"].values()))
        if len(node["gpus"]) != 1:
            raise Refusal("--real-gpus needs a first node with one GPU model.", "Change the site file.")
        model = next(iter(node["gpus"]))
        node["gpus"][model] = len(real_gpus.devices)
        settings["gpus"][model] |= {"name": real_gpus.name, "memory_gb": real_gpus.memory_gb}
        for profile in settings["profiles"].values():
            if profile.get("gpu") == model:
                profile["title"] = f"A share of {real_gpus.name}" if profile["share"] else real_gpus.name
    for cluster in settings["kubernetes"].values():
        cluster["python"] = f"{VENV}/bin/python"
    site = Site.model_validate(settings)
    kubernetes.check(site)
    return site


def service_accounts(site: Site) -> dict[str, str]:
    """gpudesk's own FreeIPA users, with the files that hold their passwords."""
    ipa = site.freeipa
    return {ipa.account: ipa.password_file, ipa.worker_account: ipa.worker_password_file}


def current_site() -> Site:
    return load_site(str(written_on(INTERFACE.name, SITE_FILE)))


def generated_site() -> Site | None:
    """The site that Slurm's files were made from. A foreign one has none."""
    return None if FOREIGN.exists() else current_site()


def write_configuration(site: Site, confinement: Confinement | None) -> None:
    write(inside(SITE_FILE), tomli_w.dumps(site.model_dump(exclude_none=True)))
    write(inside(WELCOME), _welcome_notebook())
    nodes_of_slurm = node_machines(list(cloud.gpus_by_node(site)))
    write(inside("/etc/hosts"), hosts_file(nodes_of_slurm + kubernetes.machines(site)))
    # The trial makes the device files, so it needs no detection. A simulated MIG slice has one of its own.
    devices = [*(line for name in site.nodes for line in device_files(site, name)), *site.extra_gres_conf()]
    gres = "".join(f"{line}\n" for line in devices)
    if confinement:
        files = slurm_files(site, SLURM, confinement.slurm_settings(), gres)
    else:
        files = slurm_files(
            site, SLURM | UNCONFINED, dict.fromkeys(CGROUP) | {"CgroupPlugin": "disabled"}, gres
        )
    for path, file in (files | service_files(site, VENV)).items():
        write(inside(path), file.content, file.mode)
    for path in service_accounts(site).values():
        if not inside(path).exists():
            write(inside(path), secrets.token_urlsafe(24), 0o600)
    _write_ports(site)
    accounts = " ".join(map(deployment.account_of, deployment.SERVICES))
    nodes = " ".join(f"/var/spool/slurm/{name}" for name in cloud.gpus_by_node(site))
    INTERFACE.run(
        "sh",
        "-ec",
        f"""for account in {accounts}; do
            grep -q "^$account:" /etc/passwd ||
                useradd --system --user-group --home-dir / --shell /usr/sbin/nologin $account
        done
        groupadd --force --system {deployment.DATABASE_GROUP}
        gpasswd --members {",".join(map(deployment.account_of, deployment.DATABASE_USERS))} {deployment.DATABASE_GROUP}
        chown {deployment.account_of("hub")} {site.freeipa.password_file}
        chown {deployment.account_of("worker")} {site.freeipa.worker_password_file}
        chown slurm /etc/slurm/slurmdbd.conf
        mkdir -p {nodes}
        install -d -o slurm /var/spool/slurm/controller
        install -d -m 1777 /data {SCRATCH}""",
    )
    if CloudSite.of(site).burst:
        cloud.write_configuration()
    pool.set_up(site)


def write_job_filter(site: Site) -> None:
    """Slurm reads it again when it has changed."""
    write(inside("/etc/slurm/job_submit.lua"), job_submit_lua(site))


def _welcome_notebook() -> str:
    notebook = json.loads((product.package_folder("gpudesk_notebook") / "Welcome.ipynb").read_text())
    for number, (kind, source) in enumerate(SIMULATION_CELLS):
        cell = {"cell_type": kind, "id": f"simulation-{number}", "metadata": {}, "source": source}
        notebook["cells"].insert(
            -1, cell | ({"execution_count": None, "outputs": []} if kind == "code" else {})
        )
    return json.dumps(notebook, indent=1)


def _write_ports(site: Site) -> None:
    """How the stand-in for systemctl tells that a unit is ready."""
    hub = site.hub
    ports = {"proxy": hub.proxy_api_port, "portal": hub.portal_port, "hub": hub.enrolment_port}
    for name, number in ports.items():
        write(
            inside(f"/etc/systemd/system/{unit_of(name)}.d/trial.conf"), f"[Service]\nX_ListensOn=:{number}\n"
        )


def write_daemon_files() -> None:
    """For the daemons that a real machine has from its packages."""
    write(inside("/etc/mysql/mariadb.conf.d/90-trial.cnf"), MARIADB)
    units = {
        "munge": ("munge", "munged --foreground", None),
        "mariadb": ("mysql", "mariadbd", None),
        "slurmdbd": ("slurm", "slurmdbd -D -s", 6819),
        "slurmctld": ("slurm", "slurmctld -D -s -i", 6817),
        "slurmd": ("root", "slurmd -D -s", 6818),
        "mail": ("mail", f"python3 -u -m aiosmtpd --nosetuid --listen 127.0.0.1:{MAIL_PORT}", MAIL_PORT),
    }
    sockets = {"munge": "/run/munge/munge.socket.2", "mariadb": "/run/mysqld/mysqld.sock"}
    for name, (account, command, port) in units.items():
        lines = ["[Service]"]
        if name in sockets:
            lines.append(f"ExecStartPre=install -d -o {account} {sockets[name].rpartition('/')[0]}")
        lines.append(f"ExecStart=setpriv --reuid={account} --regid={account} --clear-groups {command}")
        lines.append(f"X_ListensOn={sockets.get(name) or f':{port}'}")
        write(inside(f"/etc/systemd/system/{name}.service"), "".join(f"{line}\n" for line in lines))
