"""Removes what `gpudesk hub install` and the services have made. Users' files and the site's own Slurm stay."""

import asyncio
import contextlib
import grp
import os
import pwd
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from gpudesk.adapters.freeipa import removal as from_freeipa
from gpudesk.adapters.slurm import control
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.reader import CommandReader
from gpudesk.adapters.storage import file_server, roots
from gpudesk.adapters.storage.requests import PUBLISHED
from gpudesk.app.backup.saving import back_up
from gpudesk.app.machines.commands import AGAIN, run
from gpudesk.app.machines.system_accounts import has_account
from gpudesk.app.machines.systemd_units import HUB_CONFIG, HUB_CONFIG_TEXT, unit_file, unit_of
from gpudesk.app.site import Site, load_site
from gpudesk.app.site.load import DEFAULT
from gpudesk.core import database, deployment, service_environment
from gpudesk.core.deployment import DATABASE_GROUP, SERVICES, account_of, folder_of
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.verdict import some
from gpudesk.features.cloud import store as cloud
from gpudesk.features.pool import store as pool
from gpudesk.runtime import accounts_removal
from gpudesk_spawner.install import in_freeipa, record
from gpudesk_spawner.install.installer import OPTIONAL_FILES, owners_of_secrets
from gpudesk_spawner.install.programs import variables_for_services
from gpudesk_spawner.install.site_changes import notebooks_of
from gpudesk_spawner.install.steps import SUDOERS, Plan, with_commands
from gpudesk_spawner.launch.states import HasJob

STORAGE_FILES = (file_server.KEY, f"{file_server.KEY}.pub", file_server.KNOWN_HOSTS)
END_SECONDS = 180


def uninstall(as_admin: in_freeipa.AsAdmin | None, backups: Path, confirm: Callable[[], None]) -> None:
    """Without `as_admin`, FreeIPA stays as it is."""
    deployment.require_root()
    site, plan = load_site(str(DEFAULT)), Plan()
    # A node may have the site file too, and must not take a running hub's notebooks and accounts away.
    if not any(path.exists() for path in (record.FILE, unit_file("hub"), folder_of(site, "hub"))):
        print(f"Nothing is left to remove on this machine. The hub's machine is {site.hub.host}.")
        return
    if not service_environment.FILE.exists():  # The installation broke off before it.
        service_environment.take(variables_for_services())
    notebooks, in_slurm = _notebook_jobs(site), asyncio.run(accounts_removal.plan(site, Slurm()))
    obstacles = list(obstacles_to(site, set(in_slurm.jobs) - set(notebooks)))
    if notebooks:
        owners = some({owner for owner, _ in notebooks_of(site)} or set(notebooks))
        plan.add(
            f"End these notebooks, whose open files are saved first: {owners}.", partial(_end_notebooks, site)
        )
    if units := [service for service in SERVICES if unit_file(service).exists()]:
        plan.add(f"Stop and disable {', '.join(map(unit_of, units))}.", partial(_stop, site, units))
    if _has_records(site):
        obstacles += (
            []
            if backups.is_dir()
            else [f"There is no folder {backups}. Make it, or name another with --backups."]
        )
        plan.add(
            f"Save the databases, the site file and the secrets in {backups}.", partial(_back_up, backups)
        )
    if in_slurm.steps:
        words = with_commands("Remove from Slurm", [shlex.join(step) for step in in_slurm.steps])
        plan.add(words, lambda: asyncio.run(accounts_removal.carry_out(site, Slurm(), lambda _: None)))
    plan.notes += in_slurm.left
    _add_freeipa(plan, site, as_admin)
    _add_machine(plan, site)
    plan.notes += _what_stays(site)
    plan.show()
    plan.show_notes("This stays:")
    if obstacles:
        raise Refusal("\n".join(obstacles) + "\n", "Nothing was changed. Then run this again.")
    confirm()
    if as_admin and plan.needs_admin:
        as_admin()
    plan.carry_out()
    print("gpudesk is uninstalled.")


def _notebook_jobs(site: Site) -> list[str]:
    taken_over = {
        saved.notebook.life.job_id
        for _, saved in notebooks_of(site)
        if saved.notebook and isinstance(saved.notebook.life, HasJob)
    }
    return [
        job.id
        for job in asyncio.run(CommandReader(Slurm()).jobs())
        if not job.has_ended and (job.id in taken_over or (job.tag and job.tag[:2] == (site.id, "notebook")))
    ]


def obstacles_to(site: Site, other_jobs: set[str]) -> Iterator[str]:
    """What would be lost, or go on unattended."""
    if other_jobs:
        yield f"The batch jobs {some(other_jobs)} are under gpudesk's accounts. Wait for them, or cancel them."
    if pods := {owner for owner, saved in notebooks_of(site) if saved.pod}:
        yield f"Notebooks of {some(pods)} run on Kubernetes. Stop them on the hub's admin page."
    with (
        contextlib.suppress(Unavailable),
        database.failures_as_unavailable(),
        database.connect(site).begin() as connection,
    ):
        if rented := cloud.open_rentals(connection).keys():
            yield f"The cloud nodes {some(rented)} are on, and cost money. Run `gpudesk burst stop {','.join(rented)}`."
        if lent := [gpu.name for gpu in pool.read(connection).gpus.values() if gpu.is_out]:
            yield f"The pool's GPUs {some(lent)} are out. End their loans on the page GPU pool."


def _end_notebooks(site: Site) -> None:
    """While the proxy runs, or their tabs could not save."""
    asked, deadline = set[str](), time.monotonic() + END_SECONDS
    while jobs := _notebook_jobs(site):
        if time.monotonic() > deadline:
            raise Refusal(f"The jobs {some(jobs)} are cancelled, and have not ended.", AGAIN)
        for job_id in set(jobs) - asked:
            asyncio.run(control.cancel(Slurm(), job_id))
        asked.update(jobs)
        time.sleep(1)


def _stop(site: Site, services: list[str]) -> None:
    run("systemctl", "disable", "--now", *map(unit_of, services))
    # Someone may have started one since the plan was shown.
    _end_notebooks(site)


def _has_records(site: Site) -> bool:
    return (
        deployment.hub_database_file(site) if site.database.url_file else deployment.database_file(site)
    ).exists()


def _back_up(folder: Path) -> None:
    try:
        print(
            f"Made the backup {back_up(DEFAULT, folder)[0]}. `gpudesk restore` brings the site back.",
            flush=True,
        )
    except Refusal as refusal:
        next_step = "Nothing is removed without it. To do without, move the folder hub.state_folder away."
        raise Refusal(f"No backup could be made: {refusal}", next_step) from None


def _add_freeipa(plan: Plan, site: Site, as_admin: in_freeipa.AsAdmin | None) -> None:
    files, found = in_freeipa.password_files(site), record.read_record().found_accounts
    present = [name for name, path in files.items() if path.exists()]
    own = [name for name in present if as_admin and name not in found]
    if kept := [name for name in present if name not in own]:
        plan.notes.append(
            f"The accounts {some(kept)} in FreeIPA and their password files: another hub may use them."
        )
    if as_admin and own:

        def remove() -> None:
            for name in from_freeipa.remove_accounts(as_admin(), own):
                files[name].unlink()

        plan.add(
            f"Remove the accounts {some(own)} from FreeIPA, with gpudesk's roles unless others have them.",
            remove,
        )
        plan.needs_admin = True


def _add_machine(plan: Plan, site: Site) -> None:
    folders = [folder_of(site, service) for service in ("worker", "hub", "portal", "proxy")]
    folders += [deployment.socket_folder(site), roots.STATE]
    if folders := [folder for folder in folders if folder.exists()]:
        plan.add(
            with_commands("Delete the folders", list(map(str, folders))),
            partial(_delete_state, site, folders),
        )
    if any(map(has_account, map(account_of, SERVICES))) or _has_group(DATABASE_GROUP):
        plan.add("Remove the services' system accounts and groups.", partial(_remove_accounts, site))
    files = [*map(unit_file, SERVICES), SUDOERS, *OPTIONAL_FILES, *map(Path, STORAGE_FILES)]
    if (config := Path(HUB_CONFIG)).exists() and config.read_bytes() == HUB_CONFIG_TEXT.encode():
        files.append(config)
    # The last two lead a later run to Slurm, and keep it from another hub's accounts.
    if files := [path for path in (*files, service_environment.FILE, record.FILE) if path.exists()]:
        plan.add(
            with_commands("Delete the files", list(map(str, files))), partial(_delete_files, site, files)
        )


def _delete_state(site: Site, folders: list[Path]) -> None:
    top = Path(site.hub.state_folder)
    for folder in folders:
        for path in folder.glob("*.before-restore-*"):
            path.rename(top / path.name)
        # First, so that a later run does not try to back up half a folder.
        deployment.database_file(site).unlink(missing_ok=True)
        shutil.rmtree(folder.resolve())
        folder.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        top.rmdir()


def _has_group(name: str) -> bool:
    try:
        return bool(grp.getgrnam(name))
    except KeyError:
        return False


def _remove_accounts(site: Site) -> None:
    names = [name for name in map(account_of, SERVICES) if has_account(name)]
    uids = {pwd.getpwnam(name).pw_uid for name in names}
    # The next system account would get the uid, and these secrets with it.
    for path in (*owners_of_secrets(site), *DEFAULT.parent.iterdir(), *Path(site.hub.state_folder).glob("*")):
        if path.exists() and path.lstat().st_uid in uids:
            os.lchown(path, 0, 0)
    for name in names:
        run("userdel", name)
    for name in filter(_has_group, (*map(account_of, SERVICES), DATABASE_GROUP)):
        run("groupdel", name)


def _delete_files(site: Site, files: list[Path]) -> None:
    published = Path(site.storage.shared, PUBLISHED)
    try:
        published.unlink(missing_ok=True)
    except OSError as error:
        print(f"Delete {published} on the file server. Here: {error.strerror}.")
    with contextlib.suppress(OSError):
        published.parent.rmdir()
    for path in files:
        path.unlink()
    run("systemctl", "daemon-reload")


def _what_stays(site: Site) -> Iterator[str]:
    yield f"Everything of the users' in their homes and in {site.storage.shared}, with its quotas."
    if site.courses or site.projects:
        yield "The groups and students' accounts of courses and projects in FreeIPA, which own those files."
    if not site.slurm.has_own_accounts:
        yield "What you merged into Slurm's files from `gpudesk site slurm-conf`, `gres-conf` and `job-submit`."
    if site.database.url_file:
        yield "The database in MariaDB."
    if Path(file_server.KEY).exists():
        yield f"On the file server: /usr/local/lib/gpudesk-storage-{site.id}.pyz, and its authorized key."
    yield f"Your own files in {DEFAULT.parent}, and earlier backups."
    yield f"The programs in {sys.prefix}, which runs and users' own packages need."
