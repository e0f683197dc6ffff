"""Checks this machine: the services' accounts, secrets, database, ports and sudo rules, and subdomains."""

import os
import shutil
import socket
import stat
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from gpudesk.adapters.slurm import command, diagnosis
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.launcher_client import LAUNCHER, LauncherClient
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.app.doctor import probe, through_proxy
from gpudesk.app.machines.systemd_units import service_files, unit_of
from gpudesk.app.site import Site
from gpudesk.core import database, deployment, service_environment
from gpudesk.core.deployment import SERVICES, account_of, folder_of
from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.verdict import Evidence, Verdict, failed, from_refusal, ok, some, warning
from gpudesk.runtime.records import read_records
from gpudesk.runtime.worker_client import ask_worker

INSTALL = "Run `gpudesk hub install`, or the Ansible playbook if that set this machine up."
FIND_SLURM = "Run `gpudesk hub install` in a shell in which `scontrol ping` works."
SLURM_PROGRAMS = ("sbatch", "squeue", "scontrol", "munge", "unmunge")
SUDO_MEND = "Run `gpudesk hub sudo-rule > /etc/sudoers.d/gpudesk`, then `visudo --check`."


def restart(service: str) -> str:
    unit = unit_of(service)
    return (
        f"Run `systemctl restart {unit}`, and give it some seconds. `journalctl -u {unit}` says why it stops."
    )


def environments() -> dict[str, dict[str, str]]:
    """Of each service as it runs, or else as its unit would start it."""
    of_units = {"PATH": service_environment.USUAL_PATH, **service_environment.recorded()}
    running = {service: deployment.process_of(service) for service in SERVICES}
    return {service: process.environment if process else of_units for service, process in running.items()}


def programs(_: Evidence) -> Iterator[Verdict]:
    """Runs as a service, which has neither root's PATH nor its SLURM_CONF."""
    path, conf = os.environ.get("PATH", ""), os.environ.get("SLURM_CONF")
    if missing := [name for name in SLURM_PROGRAMS if not shutil.which(name)]:
        yield failed(f"The services cannot run {some(missing)} from their PATH, {path}.", FIND_SLURM)
    if conf and not os.access(conf, os.R_OK):
        mend = f"Let every user read it. If it has moved: {FIND_SLURM}"
        yield failed(f"The services cannot read their SLURM_CONF, {conf}.", mend)
    yield ok(f"The services run {shutil.which('sbatch')}{f' with {conf}' if conf else ''}.")


def accounts(_: Evidence) -> Verdict:
    missing = []
    for service in SERVICES:
        try:
            deployment.system_account(service)
        except Refusal:
            missing.append(account_of(service))
    if missing:
        return failed(
            f"This machine lacks the accounts {some(missing)}.",
            f"Run this on the hub's machine. If this is it: {INSTALL}",
        )
    return ok("Each service has an account of its own.")


def units(site: Site, _: Evidence) -> Verdict:
    """Only a warning: an administrator may run the services in another way."""
    if stale := [
        name
        for name, file in service_files(site).items()
        if not Path(name).exists() or not (file.editable or Path(name).read_text() == file.content)
    ]:
        return warning(f"These are missing, or not as the site file has them: {some(stale)}.", INSTALL)
    return ok("The services' systemd units follow the site file.")


def secrets(site: Site, _: Evidence) -> Iterator[Verdict]:
    for path, service in site.secret_files().values():
        try:
            deployment.read_secret(path)
        except Refusal as refusal:
            yield from_refusal(refusal)
            continue
        if service and path.stat().st_uid != deployment.system_account(service).pw_uid:
            yield failed(f"The {service} cannot read {path}.", f"Run `chown {account_of(service)} {path}`.")
    folders = [folder_of(site, service) for service in SERVICES]
    for path in [*folders, Path(site.hub.key)] if site.hub.key else folders:
        if path.exists() and path.stat().st_mode & stat.S_IRWXO:
            yield failed(f"{path} is open to every user.", f"Run `chmod o= {path}`.")
    yield ok("Passwords, keys and the services' folders are closed to other users.")


async def own_database(site: Site, _: Evidence) -> Verdict:
    try:
        await database.transact(database.connect(site), read_records, site)
    except Refusal as refusal:
        return failed(
            refusal.cause,
            f"Run `gpudesk hub prepare`, and check that {account_of('hub')} is in {deployment.DATABASE_GROUP}.",
        )
    return ok("The hub can read it.")


async def portal_rights(site: Site, _: Evidence) -> Verdict:
    """The portal parses uploads, so it must not be able to grant anything."""
    engine = database.connect(site)
    await database.transact(engine, read_records, site)
    try:
        await database.transact(engine, database.try_writing)
    except Unavailable as refusal:
        if isinstance(refusal, database.Locked):
            raise
        return ok("The portal can read the database, and cannot write to it.")
    if site.database.url_file:
        mend = (
            "Give it an account with SELECT alone in database.portal_url_file, and run `gpudesk hub prepare`."
        )
        return warning("The portal's account in MariaDB may write.", mend)
    return failed("The portal can write to the database.", "Run `gpudesk hub prepare`.")


def hub(site: Site, _: Evidence) -> Verdict:
    """Its evidence is the fingerprint by which a job knows the hub."""
    host, api_port, enrolment_port = site.hub.host, site.hub.api_port, site.hub.enrolment_port
    _try_port(site, "hub", host, api_port)
    _try_port(site, "hub", host, enrolment_port)
    greeting = probe.greet_hub(f"{host}:{enrolment_port}")
    return ok(f"It answers at {host}, ports {api_port} and {enrolment_port}.", greeting.fingerprint)


def proxy(site: Site, _: Evidence) -> Verdict:
    address, _colon, port = site.hub.listen.partition(":")
    _try_port(site, "proxy", address.replace("0.0.0.0", "127.0.0.1"), int(port))
    _try_port(site, "proxy", "127.0.0.1", site.hub.proxy_api_port)
    return ok(f"It listens at {site.hub.listen}.")


def login_page(site: Site, _: Evidence) -> Verdict:
    if problem := through_proxy.problem_with_login_page(site):
        return failed(
            problem, f"{restart('hub')} If that does not help, do the same with {unit_of('proxy')}."
        )
    return ok("The hub serves it through the proxy.")


def portal(site: Site, _: Evidence) -> Verdict:
    _try_port(site, "portal", site.hub.host, site.hub.portal_port)
    return ok(f"It listens on port {site.hub.portal_port}.")


def _try_port(site: Site, service: str, host: str, port: int) -> None:
    try:
        socket.create_connection((host, port), probe.SECONDS).close()
    except socket.gaierror:
        raise Refusal(
            f"The name {site.hub.host} does not resolve.",
            "Set hub.host to the name by which nodes know this machine.",
        ) from None
    except OSError as error:
        raise Refusal(
            f"The {service} does not answer at {host}:{port}: {error.strerror or error}.", restart(service)
        ) from None


async def worker(site: Site, _: Evidence) -> Verdict:
    """As the portal asks it."""
    if (await ask_worker(site, "check-database", {})).status == 200:
        return ok("It runs.")
    return failed(
        "The worker does not run or cannot be reached, so forms fail and new people get no Slurm account and no home.",
        restart("worker"),
    )


async def sudo_rule(service: str, _: Evidence) -> Verdict:
    try:
        await diagnosis.try_sudo_rule(Slurm())
    except command.NoAnswer as failure:
        return failed(f"The {service} cannot run {LAUNCHER} as a user ({failure.detail}).", SUDO_MEND)
    return ok(f"The {service} may run the launcher as a user.")


async def launcher(site: Site, evidence: Evidence) -> Verdict:
    user = next(iter(evidence["user-lookup"]))
    await LauncherClient(Slurm()).inspect(user, Tag(site.id, "notebook", "0"), job_id="")
    return ok(f"It reaches Slurm as {user}.")


def subdomains(site: Site, _: Evidence) -> Verdict:
    if not site.hub.has_subdomains:
        return warning(
            "Per-user subdomains are off, so a page that one user serves can act as whoever opens it.",
            "Give hub.public_url an https address with a wildcard DNS name and certificate, "
            "and leave hub.subdomains out.",
        )
    host = urlsplit(site.hub.public_url or "").hostname or ""
    # Browsers resolve names under localhost themselves.
    if not f".{host}".endswith(".localhost"):
        try:
            socket.getaddrinfo(f"gpudesk-doctor.{host}", None)
        except OSError:
            return warning(
                f"This machine does not resolve names under {host}. If browsers do not either, no notebook opens.",
                f"Add a DNS record for *.{host} with the address of {host}.",
            )
    return ok(f"Each user's servers have their own origin under {host}.")
