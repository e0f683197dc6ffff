"""The systemd units of gpudesk's services, and the file that JupyterHub starts from."""

import sys
from pathlib import Path

from gpudesk.app.site import Site
from gpudesk.app.site.load import DEFAULT
from gpudesk.core import service_environment
from gpudesk.core.config_files import HEADER, File, Files, assignments
from gpudesk.core.deployment import DATABASE_GROUP, DATABASE_USERS, SERVICES, account_of
from gpudesk.core.feature import parts

HUB_CONFIG = "/etc/gpudesk/jupyterhub_config.py"
HUB_CONFIG_TEXT = '''\
"""Runs the site named by GPUDESK_SITE. Settings of your own go below the last line."""

from gpudesk_spawner import configure

c = get_config()  # type: ignore[name-defined]  # noqa: F821
configure(c)
'''
COMMANDS = {
    "proxy": "gpudesk hub proxy",
    "hub": f"jupyterhub -f {HUB_CONFIG}",
    "portal": "gpudesk portal serve",
    "worker": "gpudesk worker",
}
# Not for hub and worker: they call sudo, and what that runs would inherit these limits.
CONFINED = {"NoNewPrivileges": "yes", "PrivateTmp": "yes", "ProtectSystem": "full"}
FIRST_UNPRIVILEGED_PORT = 1024


def unit_of(service: str) -> str:
    return f"gpudesk-{service}.service"


def unit_file(service: str) -> Path:
    return Path("/etc/systemd/system", unit_of(service))


def service_files(site: Site, environment: str = sys.prefix) -> Files:
    """`environment` is the virtual environment that holds gpudesk on the hub's machine."""
    programs = Path(environment, "bin")
    files = {str(unit_file(name)): File(_unit(site, name, programs)) for name in SERVICES}
    for files_of_feature in parts(site.features, "service_files"):
        files |= files_of_feature(site, programs)
    return files | {HUB_CONFIG: File(HUB_CONFIG_TEXT, editable=True)}


def _unit(site: Site, service: str, programs: Path) -> str:
    # Order only, and no Requires: each service outlives the others, and waits for Slurm and FreeIPA.
    after = ["network-online.target"]
    after += [] if service == "proxy" else ["nss-user-lookup.target", "remote-fs.target", "slurmctld.service"]
    after += [unit_of("proxy")] if service == "hub" else []
    about: dict[str, str | None] = {
        "Description": f"gpudesk {service}",
        "Wants": "network-online.target",
        "After": " ".join(after),
        "StartLimitIntervalSec": "0",
    }
    running: dict[str, str | None] = {
        "User": account_of(service),
        "Group": account_of(service),
        "SupplementaryGroups": DATABASE_GROUP if service in DATABASE_USERS else None,
        "Environment": f"GPUDESK_SITE={DEFAULT}",
        "EnvironmentFile": f"-{service_environment.FILE}",
        "ExecStart": f"{programs}/{COMMANDS[service]}",
        "SyslogIdentifier": f"gpudesk-{service}",
        "Restart": "always",
        "RestartSec": "3",
    }
    if service in ("proxy", "portal"):
        running |= CONFINED
    if service == "proxy" and int(site.hub.listen.rpartition(":")[2]) < FIRST_UNPRIVILEGED_PORT:
        running["AmbientCapabilities"] = "CAP_NET_BIND_SERVICE"
    if service != "worker":
        # Every open tab holds connections, and systemd's soft limit is 1024.
        running["LimitNOFILE"] = "65536"
    sections = f"[Unit]\n{assignments(about)}\n[Service]\n{assignments(running)}"
    return f"{HEADER}{sections}\n[Install]\nWantedBy=multi-user.target\n"
