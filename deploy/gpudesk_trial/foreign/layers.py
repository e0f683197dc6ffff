"""Gives each foreign machine a file system of its own, as an overlay on the trial's root."""

import os
import shutil
import subprocess
from pathlib import Path

from gpudesk.core.errors import Refusal
from gpudesk_trial import cgroups, freeipa, sources
from gpudesk_trial.foreign import SITES
from gpudesk_trial.image import Stage, debian_packages
from gpudesk_trial.layout import DATA, FOREIGN, ROOT, STATE, inside, write
from gpudesk_trial.machines import INTERFACE, IPA, Machine, hosts_file, run_once

BUILT = STATE / "layers"
PROGRAMS = BUILT / "usr-local"
"""The machines' shared /usr/local. Like the other layers here, it outlasts `reset`."""
HERE = Path(__file__).parent
SLURM_PACKAGES = "slurmctld slurmd slurmdbd slurm-client slurm-wlm-basic-plugins slurm-wlm-mysql-plugin"
SSSD = "/var/lib/sss"


def stages(site: str) -> list[Stage]:
    if not (release := SITES[site]):
        return []
    title = f"Installing the Slurm of Debian's {release}"
    return [Stage(f"slurm-{release}", title, lambda: _install_slurm(release), " ".join(debian_packages()))]


def overlay(root: Path, lower: list[Path], shared: dict[str, Path], *, fresh: bool = False) -> Path:
    """Has enter.sh mount `root`. What is written there goes to its sibling ROOT.written."""
    written, work = (root.with_name(f"{root.name}.{part}") for part in ("written", "work"))
    if fresh:
        shutil.rmtree(written, ignore_errors=True)
    for folder in (root, written, work):
        folder.mkdir(parents=True, exist_ok=True)

    def name(path: Path) -> str:
        """Relative, as a mount option has no room for the commas and colons of a path."""
        return str(path.relative_to(STATE))

    layers = f"lowerdir={':'.join(map(name, [*lower, ROOT]))},upperdir={name(written)},workdir={name(work)}"
    # Without these three the layers below may change between two mounts.
    lines = [f"mount -t overlay -o {layers},index=off,metacopy=off,xino=off overlay {name(root)}"]
    lines += [f"mount --bind {name(source)} {name(root)}{path}" for path, source in shared.items()]
    up = os.path.relpath(STATE, root)
    write(root.with_name(f"{root.name}.mounts"), "\n".join([f"cd {up}", *lines, ""]))
    return root


def select(site: str, nodes: list[Machine]) -> None:
    """From now on, machines boot as this site's."""
    folder = DATA / site
    shared = {"/home": folder / "home", "/data": folder / "data", SSSD: folder / "sssd"}
    directory = folder / "directory"
    if not directory.exists():
        for path in shared.values():
            path.mkdir(parents=True, exist_ok=True)
        no_caches = ["-path", "./db/*", "-o", "-path", "./mc/*", "-o", "-type", "s"]
        freeipa.copy(inside(SSSD), shared[SSSD])
        subprocess.run(["find", ".", "(", *no_caches, ")", "-delete"], cwd=shared[SSSD], check=True)
        freeipa.copy(freeipa.EMPTY_DIRECTORY, directory)
    slurm = [BUILT / f"slurm-{release}.written"] if (release := SITES[site]) else []
    own_files = _site_layer(folder / "site", slurm, nodes)
    for machine in (INTERFACE, *nodes):
        overlay(folder / machine.name, [own_files, *slurm], shared | {"/usr/local": PROGRAMS})
    # FreeIPA was built against the root's own libraries, which a later Slurm's layer replaces.
    own_files = _site_layer(folder / "site-ipa", [], nodes) if slurm else own_files
    overlay(folder / IPA.name, [own_files], {SSSD: shared[SSSD], freeipa.DIRECTORY_DATA: directory})
    FOREIGN.unlink(missing_ok=True)
    FOREIGN.symlink_to(site)


def forget(site: str) -> None:
    """Of a site that is not running: its people, files and accounting, and what was installed on it."""
    FOREIGN.unlink(missing_ok=True)
    shutil.rmtree(DATA / site, ignore_errors=True)


def _site_layer(root: Path, slurm: list[Path], nodes: list[Machine]) -> Path:
    """Made at each start, so that it also hides what another site has put in the root since the last."""
    overlay(root, slurm, {}, fresh=True)
    layer = root.with_name(f"{root.name}.written")
    files = {
        str(path.relative_to(HERE / "files")): path.read_text()
        for path in (HERE / "files").rglob("*")
        if path.is_file()
    }
    for path, content in (files | _confinement(root.parent.name) | {"etc/hosts": hosts_file(nodes)}).items():
        write(layer / path, content)
    try:
        run_once("sh", "-ec", (HERE / "set-up.sh").read_text(), root=root)
    except Refusal as refusal:
        if "mount:" not in refusal.cause:
            raise
        raise Refusal(
            f"The site foreign needs overlayfs on {STATE}, and got none.\n{refusal.cause}\n",
            "Run `modprobe overlay`, or set GPUDESK_TRIAL_DIR to a folder on ext4, XFS or btrfs.",
        ) from None
    return layer


def _confinement(site: str) -> dict[str, str]:
    """The only settings that depend on the host. Memory is not confined, or old01 could run no job."""
    if not (confinement := cgroups.claimed()):
        return {
            "opt/slurm/etc/confinement.conf": "ProctrackType=proctrack/linuxproc\n",
            # 22.05 lacks this value.
            "opt/slurm/etc/cgroup.conf": f"CgroupPlugin={'cgroup/v1' if '22.05' in site else 'disabled'}\n",
        }
    cgroup = f"CgroupPlugin=cgroup/v{confinement.version}\nConstrainDevices=yes\n"
    return {
        "opt/slurm/etc/confinement.conf": "ProctrackType=proctrack/cgroup\nTaskPlugin=task/cgroup\n",
        "opt/slurm/etc/cgroup.conf": cgroup + ("IgnoreSystemd=yes\n" if confinement.version == 2 else ""),
    }


def _install_slurm(release: str) -> None:
    online = sources.share_with_root()
    root = overlay(BUILT / f"slurm-{release}", [], {}, fresh=True)
    steps = f"""
        sed -n '1s/trixie/{release}/p' /etc/apt/sources.list >/etc/apt/sources.list.d/{release}.list
        apt-get update
        eatmydata apt-get purge --yes {SLURM_PACKAGES}
        eatmydata apt-get install --yes --no-install-recommends --target-release={release} \\
            $(printf '%s/{release} ' {SLURM_PACKAGES})
        apt-get clean
        rm -r /var/lib/apt/lists/*_*"""
    run_once("sh", "-ec", steps, online=online, root=root)
