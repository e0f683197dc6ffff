"""Brings the hub's machine, FreeIPA and Slurm in line with the site file, on a first run and on each later one."""

import os
import shutil
import time
from functools import partial
from pathlib import Path

from gpudesk.adapters import storage
from gpudesk.adapters.slurm import launcher_client
from gpudesk.app.doctor.through_proxy import problem_with_login_page
from gpudesk.app.machines.commands import run
from gpudesk.app.machines.system_accounts import has_account, make_system_accounts
from gpudesk.app.machines.systemd_units import service_files, unit_file, unit_of
from gpudesk.app.site import Site
from gpudesk.app.site.load import DEFAULT, load_site
from gpudesk.core import deployment, service_environment
from gpudesk.core.config_files import HEADER, File
from gpudesk.core.deployment import CLOUD_STOP, SERVICES, account_of
from gpudesk.core.errors import Refusal
from gpudesk.core.verdict import some
from gpudesk_spawner.install import (
    batchspawner_database,
    in_freeipa,
    in_slurm,
    record,
    restarts,
    site_changes,
)
from gpudesk_spawner.install.credentials import prepare
from gpudesk_spawner.install.programs import variables_for_services
from gpudesk_spawner.install.steps import SUDOERS, Plan, is_in_place, write
from gpudesk_spawner.launch.certificates import certificate_store, is_for_another_host

OPTIONAL_FILES = (Path(CLOUD_STOP), SUDOERS.with_name("gpudesk-cloud"))
START_SECONDS = 900


def sudo_rules() -> str:
    return launcher_client.sudo_rule(f"{account_of('hub')}, {account_of('worker')}") + storage.sudo_rule(
        account_of("worker")
    )


def install(as_admin: in_freeipa.AsAdmin, old_database: Path | None, dry_run: bool) -> None:
    deployment.require_root()
    os.umask(0o022)
    site = load_site(str(DEFAULT))
    remembered, variables = record.read_record(), variables_for_services()
    service_environment.take(variables)
    installed, working = remembered.site, in_freeipa.working_accounts(site)
    if installed and (keys := site_changes.changed_keys(installed, site)):
        print(f"Changed in {DEFAULT}: {some(keys)}.")
    if installed and (hub := deployment.process_of("hub")) and restarts.has_older_site(hub, site, installed):
        site_changes.refuse_losses(installed, site)
    _require_secrets(site)

    plan = Plan()
    if lacking := [name for name in map(account_of, SERVICES) if not has_account(name)]:
        plan.add(f"Make the system accounts {', '.join(lacking)}.", make_system_accounts)
    in_freeipa.add_steps(plan, site, installed, working, as_admin)
    if old_database:
        owners = batchspawner_database.owners_of_notebooks(site, old_database)
        plan.add(
            f"Take the users, tokens and notebooks over from {old_database}.",
            partial(_take_over, site, old_database, owners),
        )
    _add_machine(plan, site, installed, variables)
    in_slurm.add_steps(plan, site, installed, site.freeipa.account in working)
    plan.show()
    if not dry_run:
        if plan.needs_admin:
            as_admin()
        if not record.FILE.exists():
            # A gpudesk from before the record has made its accounts itself.
            remembered.found_accounts = [] if unit_file("hub").exists() else working
            remembered.save()
        plan.carry_out()
        _wait_for_services(site)
        remembered.settings = site.model_dump(mode="json", exclude_unset=True)
        remembered.save()
    plan.show_notes("Left for you:")
    state = (
        "Nothing was changed" if dry_run else f"The hub answers at {site.hub.public_url or site.hub.listen}"
    )
    print(f"{state}. `gpudesk doctor` checks every link.")


def _add_machine(plan: Plan, site: Site, installed: Site | None, variables: dict[str, str]) -> None:
    files = {Path(name): file for name, file in service_files(site).items()}
    files[SUDOERS] = File(sudo_rules(), 0o440)
    files[service_environment.FILE] = File(HEADER + service_environment.as_text(variables))
    to_write = {path: file for path, file in files.items() if not is_in_place(path, file)}
    if is_for_another_host(site):
        plan.add(
            "Drop the internal certificates, which are for the old hub.host.",
            partial(shutil.rmtree, certificate_store(site)),
        )
    for path, file in to_write.items():
        plan.add(f"Write {path}.", partial(write, path, file))
    for path in OPTIONAL_FILES:
        if path not in files and path.exists():
            plan.add(f"Remove {path}.", path.unlink)
    plan.add("Make any missing tokens and certificates, and migrate the database.", partial(_prepare, site))
    plan.add("Enable the units.", _enable)
    for service in restarts.ORDER:
        if reason := restarts.reason_for(service, site, installed, to_write):
            verb = "Restart" if deployment.process_of(service) else "Start"
            plan.add(
                f"{verb} the {service}: {reason}.", partial(run, "systemctl", "restart", unit_of(service))
            )


def owners_of_secrets(site: Site) -> dict[Path, str | None]:
    """By the service that reads each."""
    owners = {file.path: file.service for file in site.secret_files().values()}
    # A key elsewhere may be a web server's too, or be renewed by a program that minds its owner.
    if site.hub.key and Path(site.hub.key).parent == DEFAULT.parent:
        owners[Path(site.hub.key)] = "proxy"
    return owners


def _require_secrets(site: Site) -> None:
    for path in owners_of_secrets(site).keys() - in_freeipa.password_files(site).values():
        deployment.read_secret(path)


def _prepare(site: Site) -> None:
    make_system_accounts()
    for path, service in owners_of_secrets(site).items():
        # Even to the same owner, a chown would make the file look changed.
        if service and path.stat().st_uid != deployment.system_account(service).pw_uid:
            shutil.chown(path, account_of(service))
    prepare(site)


def _take_over(site: Site, old_database: Path, owners: list[str]) -> None:
    batchspawner_database.require_access(site, owners)
    _prepare(site)
    batchspawner_database.copy_database(site, old_database)


def _enable() -> None:
    run("systemctl", "daemon-reload")
    run("systemctl", "enable", *map(unit_of, SERVICES))


def _wait_for_services(site: Site) -> None:
    began, gone_before = time.monotonic(), set[str]()
    while True:
        problem = problem_with_login_page(site)
        gone = {service for service in SERVICES if not deployment.process_of(service)}
        if not (problem or gone):
            return
        # Twice in a row, as systemd may not yet have given a new process its account.
        if (stopped := sorted(gone & gone_before)) or (problem and time.monotonic() - began > START_SECONDS):
            cause = f"The {stopped[0]} stops as soon as it has started." if stopped else problem
            unit = unit_of(stopped[0] if stopped else "hub")
            raise Refusal(cause, f"`journalctl -u {unit}` says why. Put that right, and run this again.")
        gone_before = gone
        # On a slow machine, asking every second takes the CPU from the services.
        time.sleep(1 + (time.monotonic() - began) / 10)
