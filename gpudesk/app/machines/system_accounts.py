"""The local accounts that gpudesk's services run as."""

import pwd

from gpudesk.app.machines.commands import run
from gpudesk.core.deployment import DATABASE_GROUP, DATABASE_USERS, SERVICES, account_of


def has_account(name: str) -> bool:
    try:
        return bool(pwd.getpwnam(name))
    except KeyError:
        return False


def make_system_accounts() -> None:
    run("groupadd", "--force", "--system", DATABASE_GROUP)
    for service in SERVICES:
        if not has_account(name := account_of(service)):
            run("useradd", "--system", "--user-group", "--home-dir=/", "--shell=/usr/sbin/nologin", name)
        if service in DATABASE_USERS:
            run("gpasswd", "--add", name, DATABASE_GROUP)
