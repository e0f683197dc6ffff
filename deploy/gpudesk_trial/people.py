"""The trial's logins, in FreeIPA, Slurm and the hub."""

import json
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from gpudesk.app.site import Site
from gpudesk_trial import freeipa
from gpudesk_trial.configuration import service_accounts
from gpudesk_trial.layout import DATA, FOREIGN, GUEST, inside, venv, write
from gpudesk_trial.machines import INTERFACE, IPA

DEFAULT_STUDENTS = 10
PEOPLE_PER_GROUP = 2


class Login(TypedDict):
    name: str
    password: str
    groups: list[str]


def _file() -> Path:
    """A foreign site has a directory of its own."""
    return (FOREIGN if FOREIGN.exists() else DATA) / "logins.json"


def _saved() -> list[Login]:
    return list(json.loads(_file().read_text())) if _file().exists() else []


def logins(site: Site | None) -> list[Login]:
    return [login for login in _saved() if not site or set(site.login_groups) & set(login["groups"])]


def new_login(name: str, *groups: str) -> Login:
    return {"name": name, "password": secrets.token_hex(8), "groups": list(groups)}


def ensure_people(site: Site, students: int) -> None:
    wanted = [new_login(f"admin{number}", group) for number, group in enumerate(site.admin_groups, 1)]
    for group in dict.fromkeys([*site.groups, *site.approver_groups]):
        count = students if group == "students" else PEOPLE_PER_GROUP
        count = 0 if site.courses and group == site.courses.students_group != "students" else count
        wanted += [
            new_login(f"{group.removesuffix('s')[:26]}{number}", group) for number in range(1, count + 1)
        ]
    for name, path in service_accounts(site).items():
        wanted.append({**new_login(name), "password": inside(path).read_text()})
    add_missing(wanted, site.login_groups)


def add_missing(wanted: Sequence[Login], groups: Sequence[str]) -> None:
    """Nobody is removed, and no password changes."""
    known = _saved()
    if missing := [login for login in wanted if login["name"] not in {other["name"] for other in known}]:
        provision(missing, groups)
        write(_file(), json.dumps([*known, *missing], indent=1), 0o600)


def provision(people: Sequence[Login], groups: Sequence[str]) -> None:
    order: dict[str, object] = {
        "admin_password": freeipa.ADMIN_PASSWORD.read_text(),
        "users": people,
        "groups": groups,
    }
    order |= {"server": IPA.full_name, "homes": not FOREIGN.exists()}
    write(INTERFACE.path("/run/provision.py"), (GUEST / "provision.py").read_text())
    INTERFACE.run(f"{venv()}/bin/python", "-I", "/run/provision.py", stdin=json.dumps(order))
