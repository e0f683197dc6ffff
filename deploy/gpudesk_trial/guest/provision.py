"""Runs inside the trial: makes the FreeIPA groups, accounts and home folders that standard input lists."""

import json
import sys
from typing import Any

from gpudesk.adapters.freeipa.connection import Connection
from gpudesk.adapters.freeipa.service_accounts import NEVER
from gpudesk.adapters.storage import Home
from gpudesk.app import storage_helper
from gpudesk.app.site import load_site
from gpudesk.core.settings.access import FreeIpa

ALREADY_EXISTS = 4002
BATCH = 50


def main(order: dict[str, Any]) -> None:
    connection = Connection(FreeIpa(server=order["server"]), seconds=600)
    connection.login("admin", order["admin_password"])

    def run(calls: list[tuple[str, str, dict[str, Any]]]) -> list[Any]:
        batch = [{"method": method, "params": [[name], options]} for method, name, options in calls]
        results = connection.call("batch", *batch)["results"] if batch else []
        if failures := [r["error"] for r in results if r.get("error") and r["error_code"] != ALREADY_EXISTS]:
            sys.exit(f"FreeIPA refused: {failures}")
        return list(results)

    def add(users: list[dict[str, Any]]) -> None:
        entry = {"sn": "Trial", "loginshell": "/bin/bash"}
        added = run(
            [
                ("user_add", u["name"], {**entry, "givenname": u["name"], "userpassword": u["password"]})
                for u in users
            ]
        )
        # An interrupted run leaves accounts whose passwords nobody knows.
        again = [user for user, result in zip(users, added, strict=True) if result.get("error")]
        run([("user_mod", user["name"], {"userpassword": user["password"]}) for user in again])
        # Set by an administrator, a password would have to be changed at the first login.
        for result in run([("user_mod", user["name"], {"krbpasswordexpiration": NEVER}) for user in users]):
            if order["homes"]:
                make_home(result["value"], int(result["result"]["uidnumber"][0]))

    users = order["users"]
    # One batch after another: FreeIPA fails now and then when it adds two users at once.
    for start in range(0, len(users), BATCH):
        add(users[start : start + BATCH])
    members = {
        group: [user["name"] for user in users if group in user["groups"]] for group in order["groups"]
    }
    run(
        [("group_add", group, {}) for group in members]
        + [("group_add_member", group, {"user": names}) for group, names in members.items() if names]
    )


def make_home(name: str, uid: int) -> None:
    if problem := storage_helper.ensure(load_site().storage, [Home(name, uid, uid, quota_gb=None)])[0]:
        sys.exit(problem)


if __name__ == "__main__":
    main(json.load(sys.stdin))
