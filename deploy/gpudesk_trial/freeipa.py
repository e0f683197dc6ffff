"""The trial's FreeIPA server: set up once, then started, stopped and reset."""

import shutil
import subprocess
from pathlib import Path

from gpudesk_trial.layout import DOMAIN, SCRIPTS, SNAPSHOTS, STATE, inside, write
from gpudesk_trial.machines import INTERFACE, IPA

ADMIN_PASSWORD = STATE / "freeipa-admin-password"
DIRECTORY_DATA = "/var/lib/dirsrv"
EMPTY_DIRECTORY = SNAPSHOTS / "empty-directory"
BASE_SERVICES = f"""
hostname {IPA.full_name}
mkdir -p /run/systemd /run/dbus /run/apache2
echo gpudesk-trial >/run/systemd/container
systemd-tmpfiles --create --prefix=/run --prefix=/var || true
dbus-uuidgen --ensure
dbus-daemon --system --fork
setsid --fork nxdomain </dev/null >/dev/null 2>&1
"""


def boot() -> None:
    IPA.boot()
    IPA.plug_into(INTERFACE)
    IPA.run("sh", "-ec", BASE_SERVICES)
    IPA.mark_up()


def start() -> None:
    IPA.run("systemctl", "start", "gssproxy")
    IPA.run("ipactl", "start")
    # SSSD serves every machine, through its sockets in the shared root. A restart ends its offline wait.
    IPA.run("systemctl", "restart", "sssd")
    IPA.path("/run/freeipa-started").touch()


def is_running() -> bool:
    return IPA.path("/run/freeipa-started").exists()


def stop() -> None:
    IPA.path("/run/freeipa-started").unlink(missing_ok=True)
    IPA.run("ipactl", "stop")


def install(password: str) -> None:
    # A failed ipa-server-install cannot be run again over what it left behind.
    for folder in ("/etc", "/var"):
        snapshot = SNAPSHOTS / "before-install" / folder.lstrip("/")
        if snapshot.exists():
            copy(snapshot, inside(folder))
        else:
            copy(inside(folder), snapshot)
    write(ADMIN_PASSWORD, password, 0o600)
    # Skipping fsync saves time, and an interrupted install starts over anyway.
    library = next(inside("/usr/lib").glob("*/libeatmydata.so")).relative_to(inside("/"))
    write(inside("/etc/ld.so.preload"), f"/{library}\n")
    try:
        INTERFACE.boot()
        INTERFACE.plug_into(INTERFACE)
        boot()
        write(IPA.path("/run/install.sh"), (SCRIPTS / "install-freeipa.sh").read_text())
        settings = {"DOMAIN": DOMAIN, "ADDRESS": IPA.address, "PASSWORD": password}
        IPA.run("bash", "/run/install.sh", env=settings)
    finally:
        IPA.power_off()
        INTERFACE.power_off()
    inside("/etc/ld.so.preload").unlink()
    copy(inside(DIRECTORY_DATA), EMPTY_DIRECTORY)


def forget_everyone() -> None:
    """Put the directory back as it was when the realm was new."""
    if EMPTY_DIRECTORY.exists():
        copy(EMPTY_DIRECTORY, inside(DIRECTORY_DATA))
    for cache in [*inside("/var/lib/sss/db").glob("*"), *inside("/var/lib/sss/mc").glob("*")]:
        cache.unlink()


def copy(source: Path, target: Path) -> None:
    """Replace `target`, owners and all. A half-made copy never has its name."""
    draft = target.with_name(f"{target.name}.new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "--archive", "--reflink=auto", source, draft], check=True)
    shutil.rmtree(target, ignore_errors=True)
    draft.rename(target)
