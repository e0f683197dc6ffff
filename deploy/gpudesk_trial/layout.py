"""Where the trial keeps things, and what its machines are called."""

import os
from pathlib import Path

STATE = Path(os.environ.get("GPUDESK_TRIAL_DIR", "/var/lib/gpudesk-trial")).absolute()
ROOT = STATE / "root"
STAGES = STATE / "stages"
LOGS = STATE / "logs"
RUNNING = STATE / "running"
SNAPSHOTS = STATE / "snapshots"
DATA = STATE / "data"
FOREIGN = DATA / "last-foreign"
"""A link to a foreign site's folder, from its start until another site starts."""

SCRIPTS = Path(__file__).parent / "scripts"
GUEST = Path(__file__).parent / "guest"

DOMAIN = "cluster.test"
# These addresses exist only inside the trial's namespaces, which have no link to the host.
SUBNET = "10.88.0"

VENV = "/opt/gpudesk/venv"
GUIDES_VENV = "/usr/local/gpudesk"
SITE_FILE = "/etc/gpudesk/site.toml"


def inside(path: str) -> Path:
    """The host's name for a path in the trial's root."""
    return ROOT / path.lstrip("/")


def written_on(machine: str, path: str) -> Path:
    """The host's name for a file that a machine has written, which holds when it is off too."""
    return FOREIGN / f"{machine}.written" / path.lstrip("/") if FOREIGN.exists() else inside(path)


def venv() -> str:
    """The Python that holds gpudesk on the machines."""
    return GUIDES_VENV if FOREIGN.exists() else VENV


def slurm_commands() -> str:
    return "/opt/slurm/bin" if FOREIGN.exists() else "/usr/bin"


def slurm_conf() -> str:
    return "/opt/slurm/etc/slurm.conf" if FOREIGN.exists() else "/etc/slurm/slurm.conf"


def write(path: Path, content: str | bytes, mode: int = 0o644) -> None:
    """Replace a file in one step, so that an interrupted run leaves the old one or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.touch(0o600)
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    draft.chmod(mode)
    draft.replace(path)
