"""The trial's logins, in FreeIPA, Slurm and the hub."""

import json
import secrets
from collections.abc import Sequence
from typing import TypedDict

from gpudesk.app.site import Site
from gpudesk_trial import freeipa
from gpudesk_trial.configuration import service_accounts
from gpudesk_trial.layout import DATA, GUEST, VENV, inside, write
from gpudesk_trial.machines import INTERFACE

LOGINS = DATA / "logins.json"
DEFAULT_STUDENTS = 10
PEOPLE_PER_GROUP = 2


class Login(TypedDict):
    name: str
    password: str
    groups: list[str]


def _saved() -> list[Login]:
    return list(json.loads(LOGINS.read_text())) if LOGINS.exists() else []


def logins(site: Site) -> list[Login]:
    groups = set(site.login_groups)
    return [login for login in _saved() if groups & set(login["groups"])]


def new_login(name: str, *groups: str) -> Login:
    return {"name": name, "password": secrets.token_hex(8), "groups": list(groups)}


def ensure_people(site: Site, students: int) -> None:
    """Add who is missing. Nobody is removed, and no password changes."""
    wanted = [new_login(f"admin{number}", group) for number, group in enumerate(site.admin_groups, 1)]
    for group in dict.fromkeys([*site.groups, *site.approver_groups]):
        count = students if group == "students" else PEOPLE_PER_GROUP
        count = 0 if site.courses and group == site.courses.students_group != "students" else count
        wanted += [
            new_login(f"{group.removesuffix('s')[:26]}{number}", group) for number in range(1, count + 1)
        ]
    for name, path in service_accounts(site).items():
        wanted.append({**new_login(name), "password": inside(path).read_text()})
    known = _saved()
    if missing := [login for login in wanted if login["name"] not in {other["name"] for other in known}]:
        provision(missing, site.login_groups)
        write(LOGINS, json.dumps([*known, *missing], indent=1), 0o600)


def provision(people: Sequence[Login], groups: Sequence[str]) -> None:
    order = {"admin_password": freeipa.ADMIN_PASSWORD.read_text(), "users": people, "groups": groups}
    write(INTERFACE.path("/run/provision.py"), (GUEST / "provision.py").read_text())
    INTERFACE.run(f"{VENV}/bin/python", "-I", "/run/provision.py", stdin=json.dumps(order))
