"""The trial's cloud: machines that stand by, and start their slurmd when the provider's command says so."""

from typing import Any

from gpudesk.app.site import Site
from gpudesk.core import deployment
from gpudesk.features.cloud.settings import CloudSite
from gpudesk_trial.layout import inside, write
from gpudesk_trial.machines import INTERFACE

PROVIDER = "/usr/local/bin/trial-cloud"
UNIT = "trial-cloud"
SWITCHES = "/var/lib/trial-cloud"
# The machines share their root, so a file that the worker makes is a power switch that they can see.
PROVIDER_SCRIPT = f"""\
#!/bin/sh -e
cd {SWITCHES}
case $1 in
    start) touch "$2" ;;
    stop) rm -f "$2" ;;
    running) ls ;;
    obey)
        while :; do
            until [ -e "$(hostname)" ]; do sleep 0.5; done
            gpudesk burst hide-data && systemctl start munge slurmd-booted || true
            while [ -e "$(hostname)" ]; do sleep 0.5; done
            systemctl stop slurmd-booted munge
        done ;;
esac
"""


def site_section(burst: dict[str, Any]) -> dict[str, Any]:
    """With the trial's provider in the place of the site's, and waits short enough to watch."""
    commands = {verb: [PROVIDER, verb] for verb in ("start", "stop", "running")}
    waits = {"after_minutes": 0, "boot_minutes": 0.5, "idle_minutes": 0.2}
    return {key: value for key, value in burst.items() if key != "ec2"} | {"commands": commands} | waits


def gpus_by_node(site: Site) -> dict[str, dict[str, int]]:
    """The site's own nodes first, and then its cloud nodes."""
    burst = CloudSite.of(site).burst
    in_cloud = {name: {c.gpu: c.gpus} for name, c in burst.nodes.items()} if burst else {}
    return {name: node.gpus for name, node in site.nodes.items()} | in_cloud


def write_configuration() -> None:
    write(inside(PROVIDER), PROVIDER_SCRIPT, 0o755)
    write(inside(f"/etc/systemd/system/{UNIT}.service"), f"[Service]\nExecStart={PROVIDER} obey\n")
    # Slurm waits for a node that has booted since it was ordered, and the machines have the host's uptime.
    slurmd = inside("/etc/systemd/system/slurmd.service")
    write(slurmd.with_stem("slurmd-booted"), slurmd.read_text().replace("slurmd -D", "slurmd -b -D"))
    owner = deployment.account_of("worker")
    INTERFACE.run("sh", "-ec", f"rm -rf {SWITCHES}; install -d -o {owner} {SWITCHES}")
