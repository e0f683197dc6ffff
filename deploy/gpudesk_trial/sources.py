"""The host's package sources and certificates, for use inside the trial's root."""

import os
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

import certifi

from gpudesk_trial.layout import inside, write

CERTIFICATES = "/etc/ssl/host-certificates.crt"
PROXY_SETTINGS = ["http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"]
APT_SETTINGS = ["Acquire::http", "Acquire::https", "Acquire::Check-Valid-Until", "Acquire::Check-Date"]


def _ask(*command: str) -> str:
    """What a program of the host's says, or nothing if it is missing or has no such setting."""
    if not shutil.which(command[0]):
        return ""
    answer = subprocess.run(command, capture_output=True, text=True)
    return answer.stdout.strip() if answer.returncode == 0 else ""


def debian_mirror() -> str | None:
    """The mirror that the host uses. None leaves the choice to debootstrap."""
    if chosen := os.environ.get("GPUDESK_TRIAL_MIRROR"):
        return chosen
    question = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
    if not (targets := _ask(*question)):
        # apt cannot tell which of its sources is Debian's before it has fetched their lists.
        _ask("apt-get", "update")
        targets = _ask(*question)
    return min((uri for uri in targets.split() if uri.startswith("http")), default=None)


def _python_index() -> str:
    return os.environ.get("PIP_INDEX_URL") or _ask(
        sys.executable, "-m", "pip", "config", "get", "global.index-url"
    )


def share_with_root() -> dict[str, str]:
    """Copy the host's certificates and apt settings into the root. Returns the environment for downloads."""
    bundle = ssl.get_default_verify_paths().cafile or certifi.where()
    write(inside(CERTIFICATES), Path(bundle).read_bytes())
    apt = _ask("apt-config", "dump", "--no-empty", *APT_SETTINGS)
    write(inside("/etc/apt/apt.conf.d/90host"), f'{apt}\nAcquire::https::CaInfo "{CERTIFICATES}";\n', 0o600)
    env = {name: os.environ.get(name, "") for name in PROXY_SETTINGS}
    env |= dict.fromkeys(["SSL_CERT_FILE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"], CERTIFICATES)
    env |= dict.fromkeys(["PIP_INDEX_URL", "UV_DEFAULT_INDEX"], _python_index())
    # The root's own pip.conf is for its users, who have no index.
    env["PIP_CONFIG_FILE"] = os.devnull
    env["npm_config_registry"] = _ask("npm", "config", "get", "registry")
    return {name: value for name, value in env.items() if value}
