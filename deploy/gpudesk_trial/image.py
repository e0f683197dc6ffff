"""Builds the trial's root in stages. A finished stage is kept until what it is made from changes."""

import hashlib
import importlib.metadata
import re
import secrets
import shutil
from collections.abc import Callable
from dataclasses import dataclass

from gpudesk.core.errors import Refusal
from gpudesk_trial import freeipa, plots, progress, sources, vs_code
from gpudesk_trial.layout import GUEST, ROOT, SCRIPTS, SNAPSHOTS, STAGES, VENV, inside, write
from gpudesk_trial.machines import DIES_WITH_US, IPA, hosts_file, run_once

PROXY_PACKAGE = "configurable-http-proxy@5.3.0"
OIDC_PACKAGE = "oidc-provider@8.8.1"
# FreeIPA's server imports Dogtag's client even without a CA, and Debian no longer has it.
DOGTAG_PACKAGE = "dogtag-pki==11.2.1"
STAND_INS = {
    "/usr/bin/systemctl": (GUEST / "systemctl.py").read_text(),
    "/usr/sbin/nxdomain": (GUEST / "nxdomain.py").read_text(),
    "/usr/bin/nvidia-smi": (GUEST / "nvidia_smi.py").read_text(),
    "/usr/bin/hostnamectl": "#!/bin/sh\nexit 0\n",
    "/usr/sbin/pki-server": "#!/bin/sh\n# There is no CA here.\nexit 1\n",
}


@dataclass(frozen=True)
class Stage:
    name: str
    title: str
    build: Callable[[], None]
    made_from: str = ""

    @property
    def _fingerprint(self) -> str:
        return hashlib.sha256(self.made_from.encode()).hexdigest()

    @property
    def is_done(self) -> bool:
        stamp = STAGES / self.name
        return stamp.exists() and stamp.read_text() == self._fingerprint

    def run(self) -> None:
        (STAGES / self.name).unlink(missing_ok=True)
        with progress.stage(self.title):
            self.build()
        write(STAGES / self.name, self._fingerprint)


def pending_stages() -> list[Stage]:
    python = Stage(
        "python", "Installing JupyterHub and JupyterLab", _python, _requirements() + _constraints()
    )
    stages = [
        Stage("debian", "Fetching Debian 13", _bootstrap),
        Stage("packages", "Installing Debian's packages", _packages, " ".join(debian_packages())),
        python,
        Stage(
            "plots", "Installing TensorBoard and visdom", plots.install, plots.MADE_FROM + python.made_from
        ),
        Stage("vs-code", "Installing VS Code", vs_code.install, vs_code.PACKAGE + vs_code.COMMAND),
        Stage("proxy", "Installing the proxy", _proxy, PROXY_PACKAGE),
        Stage("oidc", "Installing an OpenID provider", _oidc, OIDC_PACKAGE),
        Stage("nvml", "Building the simulated GPU driver", _nvml, (GUEST / "nvml.c").read_text()),
        Stage("freeipa-build", "Building FreeIPA, which takes some minutes", _build_freeipa),
        Stage("freeipa-install", "Setting up the FreeIPA realm, which takes some minutes", _install_freeipa),
    ]
    return [stage for stage in stages if not stage.is_done] if stages[0].is_done else stages


def install_stand_ins() -> None:
    for path, content in STAND_INS.items():
        write(inside(path), content, 0o755)
    # Lmod slows each login, and only the site foreign has modules.
    inside("/etc/profile.d/lmod.sh").unlink(missing_ok=True)


def debian_packages() -> list[str]:
    lines = (SCRIPTS / "packages.txt").read_text().splitlines()
    return [name for line in lines if not line.startswith("#") for name in line.split()]


def _requirements() -> str:
    """gpudesk's own, and those of its extra `kubernetes`."""
    lines = importlib.metadata.requires("gpudesk") or []
    wanted = (re.sub(r"; extra == .kubernetes.$", "", line) for line in lines)
    return "\n".join(line for line in wanted if "extra ==" not in line)


def _constraints() -> str:
    return (SCRIPTS / "constraints.txt").read_text()


def _install_debootstrap() -> None:
    installers = {
        "apt-get": "apt-get update && apt-get install -y debootstrap debian-archive-keyring",
        "dnf": "dnf install -y debootstrap",
        "zypper": "zypper --non-interactive install debootstrap",
        "pacman": "pacman -S --noconfirm debootstrap debian-archive-keyring",
    }
    for manager, command in installers.items():
        if shutil.which(manager):
            progress.run(["sh", "-c", command], what=command)
            return
    raise Refusal("The trial needs debootstrap, and this host has none.", "Install it and try again.")


def _bootstrap() -> None:
    if not shutil.which("debootstrap"):
        _install_debootstrap()
    for leftover in (ROOT, STAGES, SNAPSHOTS):
        shutil.rmtree(leftover, ignore_errors=True)
    mirror = sources.debian_mirror()
    debootstrap = ["debootstrap", "--variant=minbase", "--include=eatmydata", "trixie", str(ROOT)]
    unshare = [*DIES_WITH_US, "unshare", "--kill-child", "--mount", "--pid"]
    progress.run([*unshare, *debootstrap, *([mirror] if mirror else [])], what="debootstrap")
    source_list = inside("/etc/apt/sources.list")
    binaries = source_list.read_text().strip()
    write(source_list, f"{binaries}\n{binaries.replace('deb ', 'deb-src ', 1)}\n")
    write(inside("/usr/sbin/policy-rc.d"), "#!/bin/sh\n# Packages start no services.\nexit 101\n", 0o755)
    unwanted = "".join(f"path-exclude=/usr/share/{folder}/*\n" for folder in ("doc", "man", "locale"))
    write(inside("/etc/dpkg/dpkg.cfg.d/slim"), unwanted)


def _packages() -> None:
    online = sources.share_with_root()
    install = ["apt-get", "install", "--yes", "--fix-broken", "--no-install-recommends", *debian_packages()]
    # Ends what an interrupted run left half done. What it cannot finish, apt then repairs.
    run_once("sh", "-c", "eatmydata dpkg --configure --pending || true")
    run_once("apt-get", "update", online=online)
    run_once(*install, "--download-only", online=online)
    run_once("eatmydata", *install)
    run_once("apt-get", "clean")


def _python() -> None:
    online = sources.share_with_root()
    write(inside("/opt/gpudesk/requirements.txt"), _requirements())
    write(inside("/opt/gpudesk/constraints.txt"), _constraints())
    pins = "--constraint=/opt/gpudesk/constraints.txt"
    run_once("python3", "-m", "venv", "--clear", VENV)
    run_once(f"{VENV}/bin/pip", "install", "--no-cache-dir", pins, "uv", online=online)
    uv = [f"{VENV}/bin/uv", "pip", "install", "--no-cache", f"--python={VENV}/bin/python"]
    run_once(*uv, "--compile-bytecode", pins, "--requirements=/opt/gpudesk/requirements.txt", online=online)
    run_once(*uv, "--no-deps", "--target=/usr/lib/python3/dist-packages", DOGTAG_PACKAGE, online=online)


def _proxy() -> None:
    shutil.rmtree(inside("/usr/local/lib/node_modules"), ignore_errors=True)
    npm = ["npm", "install", "--global", "--force", "--no-audit", "--no-fund", "--cache=/tmp/npm"]
    run_once(*npm, PROXY_PACKAGE, online=sources.share_with_root())


def _oidc() -> None:
    shutil.rmtree(inside("/opt/oidc"), ignore_errors=True)
    npm = ["npm", "install", "--prefix=/opt/oidc", "--no-audit", "--no-fund", "--cache=/tmp/npm"]
    run_once(*npm, OIDC_PACKAGE, online=sources.share_with_root())


def _nvml() -> None:
    write(inside("/opt/drivers/simulated/nvml.c"), (GUEST / "nvml.c").read_text())
    library = "libnvidia-ml.so.1"
    build = f"gcc -O2 -Wall -Werror -shared -fPIC -Wl,-soname,{library} -o {library} nvml.c"
    run_once("sh", "-ec", f"cd /opt/drivers/simulated; {build}")


def _build_freeipa() -> None:
    fetch = "rm -rf /usr/src/freeipa; mkdir /usr/src/freeipa; cd /usr/src/freeipa; apt-get source freeipa"
    run_once("sh", "-ec", f"apt-get update; {fetch}", online=sources.share_with_root())
    write(inside("/usr/src/build-freeipa.sh"), (SCRIPTS / "build-freeipa.sh").read_text())
    run_once("eatmydata", "bash", "/usr/src/build-freeipa.sh")


def _install_freeipa() -> None:
    install_stand_ins()
    write(inside("/etc/hosts"), hosts_file([]))
    write(inside("/etc/resolv.conf"), "nameserver 127.0.0.1\n")
    write(inside("/etc/hostname"), f"{IPA.full_name}\n")
    freeipa.install(password=secrets.token_hex(16))
