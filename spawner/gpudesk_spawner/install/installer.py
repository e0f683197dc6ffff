"""Sets gpudesk's services up on the hub's machine. Each step keeps what an earlier run has made."""

import os
import pwd
import secrets
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from gpudesk.adapters import storage
from gpudesk.adapters.freeipa import service_accounts
from gpudesk.adapters.freeipa.connection import Connection
from gpudesk.adapters.freeipa.password_policy import ensure_policy_reader
from gpudesk.adapters.slurm import launcher_client
from gpudesk.app.machines.systemd_units import service_files, unit_of
from gpudesk.app.site import Site
from gpudesk.app.site.load import DEFAULT
from gpudesk.core import deployment, service_environment
from gpudesk.core.config_files import HEADER
from gpudesk.core.deployment import DATABASE_GROUP, DATABASE_USERS, SERVICES, account_of
from gpudesk.core.errors import Refusal
from gpudesk.core.files import replacing
from gpudesk_spawner.install import batchspawner_database
from gpudesk_spawner.install.credentials import prepare
from gpudesk_spawner.install.programs import variables_for_services

SUDOERS = Path("/etc/sudoers.d/gpudesk")


def sudo_rules() -> str:
    return launcher_client.sudo_rule(account_of("hub")) + storage.sudo_rule(account_of("worker"))


def install(site: Site, as_admin: Callable[[], Connection], old_database: Path | None) -> None:
    deployment.require_root()
    os.umask(0o022)
    variables = variables_for_services()
    owners = batchspawner_database.owners_of_notebooks(site, old_database) if old_database else []
    _make_system_accounts()
    _make_freeipa_accounts(site, as_admin)
    batchspawner_database.require_access(site, owners)
    _hand_secrets_over(site)
    prepare(site)
    if old_database:
        batchspawner_database.copy_database(site, old_database)
    _write_sudo_rules()
    _write(service_environment.FILE, HEADER + service_environment.as_text(variables), 0o644)
    for name, file in service_files(site).items():
        if not (file.editable and Path(name).exists()):
            _write(Path(name), file.content, file.mode)
    _run("systemctl", "daemon-reload")
    _run("systemctl", "enable", *map(unit_of, SERVICES))
    _run("systemctl", "restart", *map(unit_of, ("proxy", "portal", "worker", "hub")))


def _make_system_accounts() -> None:
    _run("groupadd", "--force", "--system", DATABASE_GROUP)
    for service in SERVICES:
        name = account_of(service)
        try:
            pwd.getpwnam(name)
        except KeyError:
            _run("useradd", "--system", "--user-group", "--home-dir=/", "--shell=/usr/sbin/nologin", name)
            print(f"Made the system account {name}.")
        if service in DATABASE_USERS:
            _run("gpasswd", "--add", name, DATABASE_GROUP)


def _make_freeipa_accounts(site: Site, as_admin: Callable[[], Connection]) -> None:
    ipa = site.freeipa
    files = {ipa.account: Path(ipa.password_file), ipa.worker_account: Path(ipa.worker_password_file)}

    def works(name: str) -> bool:
        return bool(service_accounts.log_in(ipa, name, deployment.read_secret(files[name])))

    if not (lacking := [name for name, path in files.items() if not (path.exists() and works(name))]):
        return
    admin = as_admin()
    for name in lacking:
        # The file comes first, so that an interrupted run leaves no account whose password nobody knows.
        if not files[name].exists():
            _write(files[name], f"{secrets.token_urlsafe(32)}-aA1\n", 0o600)
        service_accounts.ensure_account(admin, name, deployment.read_secret(files[name]))
        if not works(name):
            raise Refusal(
                f"FreeIPA has an account {name} already, with another password.",
                f"Put its password in {files[name]} and run this again. To bring a hub back, use `gpudesk restore`.",
            )
        print(f"Made the FreeIPA account {name}.")
    if site.courses or site.projects:
        service_accounts.ensure_worker_role(admin, site)
    else:
        ensure_policy_reader(admin, ipa.account)


def _hand_secrets_over(site: Site) -> None:
    owners = {file.path: file.service for file in site.secret_files().values()}
    # A key elsewhere may be a web server's too, or be renewed by a program that minds its owner.
    if site.hub.key and Path(site.hub.key).parent == DEFAULT.parent:
        owners[Path(site.hub.key)] = "proxy"
    for path, service in owners.items():
        deployment.read_secret(path)
        if service:
            shutil.chown(path, account_of(service))


def _write_sudo_rules() -> None:
    # sudo skips a name with a dot, and a rule that it cannot parse could lock the administrator out.
    with replacing(SUDOERS, mode=None) as draft:
        _write(draft, sudo_rules(), 0o440)
        _run("visudo", "--check", "--quiet", f"--file={draft}")


def _write(path: Path, content: str, mode: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode)
    path.chmod(mode)
    path.write_text(content)


def _run(*command: str) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    except FileNotFoundError:
        raise Refusal(f"{command[0]} is not on the PATH.", "Install it, and run this again.") from None
    if done.returncode:
        cause = f"`{' '.join(command)}` failed: {(done.stderr or done.stdout).strip()[-1000:]}\n"
        raise Refusal(cause, "Put that right, and run this again.")
