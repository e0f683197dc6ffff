"""The trial's GPU pool: its section of the site file, and the stand-in for its fabric."""

import json
import secrets
from typing import Any

from gpudesk.app.site import Site
from gpudesk.core import deployment
from gpudesk.features.pool.settings import Pool, PoolSite
from gpudesk_trial.guest.fabric import FREE, Card, gpu_card, host_card
from gpudesk_trial.layout import GUEST, inside, write
from gpudesk_trial.machines import INTERFACE

PORT = 30500
FOLDER = "/run/fabric"
EXAMPLE_SITE = "salzburg"
EXAMPLE = {
    "max_gpus": 3,
    "max_hours": 72,
    "approval": {"above_gpus": 2, "above_hours": 24},
    "gpus": {
        "gpu1": {"device": "0x020000000101", "model": "a6000"},
        "gpu2": {"device": "0x020000000102", "model": "a6000"},
        "gpu3": {"device": "0x020000000103", "model": "a6000", "node": "c2"},
    },
    "servers": {
        "server1": {"device": "0x020000000201", "owners": ["faculty1"]},
        "server2": {"device": "0x020000000202", "owners": ["faculty2"]},
    },
    "nodes": {"c2": "0x020000000301"},
}


def site_section(name: str, settings: dict[str, Any]) -> dict[str, Any] | None:
    """A site's own pool keeps all but the way to its fabric."""
    pool = settings.get("pool") or (EXAMPLE if name == EXAMPLE_SITE else None)
    kept = {key: value for key, value in (pool or {}).items() if key not in ("ca_file", "password_file")}
    return pool and kept | {"url": f"http://127.0.0.1:{PORT}/eem", "account": "gpudesk"}


def cards_of(pool: Pool) -> list[Card]:
    """Nodes start with their GPUs. Servers start without a group, as new ones do."""
    groups = {node: str(number) for number, node in enumerate(pool.nodes, 1)}
    return [
        *(host_card(device, groups[node]) for node, device in pool.nodes.items()),
        *(host_card(server.device) for server in pool.servers.values()),
        *(gpu_card(gpu.device, groups.get(gpu.node or "", FREE)) for gpu in pool.gpus.values()),
    ]


def set_up(site: Site) -> None:
    """At the interface node's boot, which empties /run."""
    unit = inside("/etc/systemd/system/fabric.service")
    if not (pool := PoolSite.of(site).pool):
        unit.unlink(missing_ok=True)
        return
    if not (password := inside(pool.password_file)).exists():
        write(password, secrets.token_urlsafe(24), 0o600)
    state = {"login": f"{pool.account}:{password.read_text()}", "cards": cards_of(pool)}
    write(INTERFACE.path(f"{FOLDER}/state.json"), json.dumps(state), 0o600)
    write(INTERFACE.path(f"{FOLDER}/fabric.py"), (GUEST / "fabric.py").read_text())
    command = f"python3 -I -u {FOLDER}/fabric.py {PORT} {FOLDER}/state.json"
    as_nobody = "setpriv --reuid=nobody --regid=nogroup --clear-groups"
    write(unit, f"[Service]\nExecStart={as_nobody} {command}\nX_ListensOn=:{PORT}\n")
    owners = f"chown {deployment.account_of('worker')} {pool.password_file}; chown -R nobody {FOLDER}"
    INTERFACE.run("sh", "-ec", f"{owners}; chmod 700 {FOLDER}")


def start_fabric(site: Site) -> None:
    if PoolSite.of(site).pool:
        INTERFACE.run("systemctl", "start", "fabric")
