"""What the service tests rely on the machine's accounts, the storage helper and the mail server for."""

import asyncio
import secrets

from gpudesk.adapters.storage import CourseFolder, TeamFolder
from support.waiting import until

run = asyncio.run


def test_accounts_are_found_by_name_and_by_number(systems):
    accounts = systems.adapters.accounts
    known = run(accounts.known(["student1", "nobody-at-all", "gpudesk-portal"]))
    student = known["student1"]
    assert known.keys() == {"student1", "gpudesk-portal"}
    assert (student.pw_gid, student.pw_dir) == (student.pw_uid, f"{systems.site.storage.homes}/student1")
    assert run(accounts.names_of([student.pw_uid, 99_999])) == {student.pw_uid: "student1", 99_999: "99999"}


def test_the_storage_helper_opens_folders_to_their_people_alone(systems):
    accounts, name = systems.adapters.accounts, f"contract{secrets.token_hex(3)}"
    uid = {user: accounts.by_name(user).pw_uid for user in ("instructor1", "student1", "student2")}
    students = [(user, uid[user]) for user in ("student1", "student2")]
    systems.callback(systems.shell_as_root, f"rm -rf courses/{name} projects/{name}")
    requests = [
        CourseFolder(name, accounts.gid_of("students"), [uid["instructor1"]], students),
        TeamFolder(name, accounts.gid_of("faculty"), None, (uid["student1"],)),
        TeamFolder("../etc", accounts.gid_of("faculty"), None),
    ]
    *fine, refused = run(systems.adapters.storage.ensure(requests))
    assert fine == [None, None] and "cannot be a folder's name" in refused
    for user, script, may in [
        ("instructor1", f"touch courses/{name}/material/a", True),
        ("student1", f"cat courses/{name}/material/a; touch courses/{name}/hand-in/student1/a", True),
        ("student1", f"touch courses/{name}/material/b", False),
        ("student2", f"ls courses/{name}/hand-in/student1", False),
        ("student1", f"touch projects/{name}/a", True),
        ("faculty1", f"echo >>projects/{name}/a", True),
        ("student2", f"ls projects/{name}", False),
    ]:
        assert (systems.shell(user, script).returncode == 0) == may, (user, script)


def test_mail_arrives(systems):
    name = f"test-{secrets.token_hex(3)}"
    run(systems.send_mail(f"{name}@cluster.test", "your account", "Hello"))
    assert "your account Hello" in until(lambda: systems.cluster.mail_to(name))
