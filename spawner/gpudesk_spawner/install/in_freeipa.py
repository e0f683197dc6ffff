"""The steps of an installation in FreeIPA. Only these need an administrator's password."""

import secrets
from collections.abc import Callable
from functools import partial
from pathlib import Path

from gpudesk.adapters.freeipa import diagnosis, password_policy, service_accounts
from gpudesk.adapters.freeipa.connection import Connection
from gpudesk.app.site import Site
from gpudesk.core import deployment
from gpudesk.core.config_files import File
from gpudesk.core.errors import Refusal
from gpudesk_spawner.install.steps import Plan, write

AsAdmin = Callable[[], Connection]


def password_files(site: Site) -> dict[str, Path]:
    ipa = site.freeipa
    return {ipa.account: Path(ipa.password_file), ipa.worker_account: Path(ipa.worker_password_file)}


def working_accounts(site: Site) -> list[str]:
    return [name for name, path in password_files(site).items() if path.exists() and _works(site, name)]


def _works(site: Site, name: str) -> bool:
    return bool(
        service_accounts.log_in(site.freeipa, name, deployment.read_secret(password_files(site)[name]))
    )


def add_steps(plan: Plan, site: Site, installed: Site | None, working: list[str], as_admin: AsAdmin) -> None:
    lacking = [name for name in password_files(site) if name not in working]
    for name in lacking:
        plan.add(f"Make the account {name} in FreeIPA.", partial(_make_account, site, name, as_admin))
    rights = _worker_rights(site)
    had_others = installed is not None and _worker_rights(installed) not in (None, rights)
    if had_others or (rights and (lacking or _lacks_rights(site, *rights))):
        words = "Give the worker exactly the rights in FreeIPA that the site's projects and courses need."
        plan.add(words, lambda: service_accounts.ensure_worker_role(as_admin(), site))
    elif lacking:
        words = "Let the hub read FreeIPA's password policies."
        plan.add(words, lambda: password_policy.ensure_policy_reader(as_admin(), site.freeipa.account))
    else:
        return
    plan.needs_admin = True


def _worker_rights(site: Site) -> tuple[str | None, bool] | None:
    if site.courses:
        return site.courses.students_group, site.courses.new_accounts
    return (None, False) if site.projects else None


def _lacks_rights(site: Site, students_group: str | None, new_accounts: bool) -> bool:
    ipa = site.freeipa
    rights = diagnosis.rights_of(ipa, ipa.worker_account, ipa.worker_password_file)
    return "admins" not in rights.groups and bool(
        diagnosis.missing_permissions(rights, students_group, new_accounts)
    )


def _make_account(site: Site, name: str, as_admin: AsAdmin) -> None:
    # The file comes first, so that an interrupted run leaves no account whose password nobody knows.
    if not (path := password_files(site)[name]).exists():
        write(path, File(f"{secrets.token_urlsafe(32)}-aA1\n", 0o600))
    service_accounts.ensure_account(as_admin(), name, deployment.read_secret(path))
    if not _works(site, name):
        raise Refusal(
            f"FreeIPA has an account {name} already, with another password.",
            f"Put its password in {path} and run this again. To bring a hub back, use `gpudesk restore`.",
        )
