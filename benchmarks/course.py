"""A course's 300 new students, against FreeIPA's bare batch calls for as many. It resets the trial afterwards."""

import time
from typing import Annotated

import typer

from gpudesk.adapters.freeipa.accounts import new_password
from support.courses import Course, new_name
from support.hub import Hub
from support.trial import Trial, gpudesk
from support.waiting import until

BATCH = 50
APPLIED = """
import sqlite3, sys, time
database = sqlite3.connect("/var/lib/gpudesk/worker/gpudesk.sqlite", timeout=30)
query = "SELECT applied = revision || ' open' FROM courses WHERE name = ?"
for _ in range(300):
    if database.execute(query, sys.argv[1:]).fetchone()[0]:
        print("applied")
        break
    time.sleep(0.2)
"""


def bare(trial: Trial, group: str, count: int) -> float:
    """Makes the accounts and puts them into a group, and nothing else."""
    began = time.monotonic()
    members = []
    for start in range(0, count, BATCH):
        logins = [new_name("bare-") for _ in range(min(BATCH, count - start))]
        entry = {
            "givenname": "Given",
            "sn": "Family",
            "loginshell": "/bin/bash",
            "krbprincipalexpiration": "20991231000000Z",
        }
        calls = [
            {
                "method": "user_add",
                "params": [[login], entry | {"mail": f"{login}@example.edu", "userpassword": new_password()}],
            }
            for login in logins
        ]
        members += [f"member={made['result']['dn']}" for made in trial.ipa("batch", *calls)["results"]]
    # In one change, as gpudesk does it. group_add_member would add minutes.
    trial.ipa("group_mod", group, addattr=members, no_members=True)
    return time.monotonic() - began


def main(students: Annotated[int, typer.Option(min=2, max=500)] = 300) -> None:
    gpudesk("trial", "up")
    trial = Trial()
    try:
        course, group, parent = Course(Hub(trial)), new_name("bare-"), new_name("bare-")
        course.until_applied()
        # Nested, as a course's group is.
        trial.ipa_calls(
            [
                ("group_add", [group], {}),
                ("group_add", [parent], {}),
                ("group_add_member", [parent], {"group": [group]}),
            ]
        )
        logins = [new_name("new-") for _ in range(students)]
        course.preview(
            "login,email,first name,last name\n"
            + "".join(f"{n},{n}@example.edu,Given,Family\n" for n in logins)
        )
        # Half before and half after, because FreeIPA slows down as it grows.
        baseline = bare(trial, group, students // 2)
        began = time.monotonic()
        course.confirm()
        until(lambda: trial.python(APPLIED, course.name), seconds=3600)
        ours = time.monotonic() - began
        baseline += bare(trial, group, students - students // 2)
        assert f"{students} enrolled" in course.page()
        assert (
            len(trial.run("sacctmgr", "-nP", "show", "association", f"account={course.account}").splitlines())
            == students + 2
        )
        print(
            f"{students} students: gpudesk {ours:.0f} s, bare batch calls {baseline:.0f} s, ratio {ours / baseline:.2f}"
        )
    finally:
        gpudesk("trial", "reset")


if __name__ == "__main__":
    typer.run(main)
