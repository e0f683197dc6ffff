"""Takes gpudesk's own accounts and roles out of FreeIPA, as one of its administrators. This blocks."""

from collections.abc import Sequence

from gpudesk.adapters.freeipa import password_policy, worker_role
from gpudesk.adapters.freeipa.connection import Connection
from gpudesk.adapters.freeipa.service_accounts import FULL_NAME
from gpudesk.adapters.freeipa.session import command
from gpudesk.adapters.freeipa.worker_role import run_batch


def remove_accounts(admin: Connection, names: Sequence[str]) -> list[str]:
    """Returns those that are gone. One that the site has made by itself stays, and so does a role with a member."""
    entries = dict(
        zip(names, run_batch(admin, [command("user_show", name) for name in names], True), strict=True)
    )
    own = [
        name
        for name, entry in entries.items()
        if all(entry.get(key) == [value] for key, value in FULL_NAME.items())
    ]
    run_batch(admin, [command("user_del", name) for name in own])
    for role, prefix in (
        (worker_role.ROLE, worker_role.PERMISSION_PREFIX),
        (password_policy.ROLE, password_policy.OWN_PERMISSION),
    ):
        entry, found = run_batch(
            admin, [command("role_show", role), command("permission_find", "gpudesk", sizelimit=0)], True
        )
        if not any(key.startswith("member_") for key in entry):
            calls = [
                command("permission_del", each["cn"][0]) for each in found if each["cn"][0].startswith(prefix)
            ]
            run_batch(admin, [*calls, command("privilege_del", role), command("role_del", role)], True)
    return [name for name, entry in entries.items() if name in own or not entry]
