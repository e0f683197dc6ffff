"""What a roster does to accounts, groups and folders, what it must never do, and the course's end."""

import re
from datetime import date, datetime, timedelta

from support.courses import DONE, IN_THREE_WEEKS, SETTINGS
from support.in_process.courses import Course


def entry(cluster, login):
    return cluster.ipa("user_show", login, all=True)["result"]


def expiry(cluster, login):
    moment = entry(cluster, login)["krbprincipalexpiration"][0]["__datetime__"]
    return datetime.strptime(moment, "%Y%m%d%H%M%S%z").astimezone(cluster.site.zone)


def must_change(hub, login, password):
    return "change-password" in hub.log_in(login, password)[1].url


def test_a_course_does_not_take_over_a_group_that_exists(cluster, hub):
    cluster.ipa("group_add", "course-taken")
    assert "did not make" in hub.act("instructor1", "courses", "create-course", name="taken", **SETTINGS)[1]


def test_no_roster_touches_an_existing_account(cluster, hub):
    cluster.freeipa.add_person("admin", "FreeIPA's own", ["admins"])
    course = Course(hub)
    before = {name: entry(cluster, name) for name in ("faculty1", "admin1", "student1")}
    listed = [*before, "made", "admin", "svc-gpudesk-worker", "daemon"]
    shown = course.preview("login,group\n" + "".join(f"{name},faculty\n" for name in listed))
    assert shown.count("not a person's account") == 2 and "daemon is a system account's login" in shown
    cluster.clock.advance(5)
    course.confirm()
    course.until_applied()
    for name, old in before.items():
        joined = sorted([*old["memberof_group"], f"course-{course.name}"])
        assert entry(cluster, name) == old | {
            "memberof_group": joined,
            "memberofindirect_group": ["enrolled"],
        }
        assert "did not make" in course.act("reset-password", student=name)[1]
    assert set(entry(cluster, "made")["memberof_group"]) == {"ipausers", f"course-{course.name}"}
    assert list(course.passwords()) == ["made"]


def test_nobody_resets_the_password_of_an_account_that_is_in_two_courses(hub):
    course, rival = Course(hub), Course(hub, "instructor2")
    course.enrol("made")
    rival.enrol("made")
    assert "did not make" in rival.act("reset-password", student="made")[1]
    assert "rights beyond this course" in course.act("reset-password", student="made")[1]


def test_a_password_goes_by_mail_or_stays_on_the_sheet_until_its_owner_signs_in(cluster, hub):
    course = Course(hub)
    course.preview("login,email\nmailed,mailed@example.edu\nunmailed,")
    course.confirm(passwords="mail")
    mailed = cluster.until(lambda: re.search(r"One-time password: (\S+)", cluster.mail_to("mailed")))[1]
    assert must_change(hub, "mailed", mailed)
    cluster.until(lambda: "nobody has yet: 1." in course.page())
    ((login, password),) = course.passwords().items()
    assert login == "unmailed"
    fields = {"username": login, "old": password, "new": "a passphrase", "again": "a passphrase"}
    assert hub.submit_form("/hub/change-password", fields)[1].ok
    cluster.until(lambda: course.stored_passwords() == 0)


def test_a_later_upload_adds_and_drops_and_leaves_the_others_alone(cluster, hub):
    course = Course(hub)
    course.enrol("stays", "leaves")
    before = entry(cluster, "stays")
    shown = course.preview("stays\nlate")
    assert re.search("Dropped: 1.*leaves.*New accounts: 1.*Already in the course: 1", shown, re.S)
    course.confirm()
    course.until_applied()
    assert entry(cluster, "stays") == before
    assert "not open" in hub.refusal("leaves", profile=f"{course.name}:rtx2080ti")
    assert cluster.refusal("leaves", f"--account={course.account}", "--gres=gpu:1")
    assert hub.start("leaves", profile="cpu")


def test_the_end_closes_the_gpus_and_a_month_later_the_accounts_and_keeps_the_files(cluster, hub):
    course = Course(hub)
    course.enrol("late")
    assert expiry(cluster, "late").date() - date.fromisoformat(IN_THREE_WEEKS) in (
        timedelta(30),
        timedelta(31),
    )
    files = f"courses/{course.name}/hand-in/late/kept ../home/late/kept"
    assert not cluster.shell("late", f"touch {files}").returncode
    overnight = {"day": IN_THREE_WEEKS, "start": "23:00", "end": "01:00"}
    assert course.act("book-lab", profile="rtx2080ti", places=2, **overnight) == DONE

    course.end()
    assert "No reservations" in cluster.run("scontrol", "show", "reservation")
    assert "not open" in hub.refusal("late", profile=f"{course.name}:rtx2080ti")
    assert cluster.refusal("late", f"--account={course.account}", "--gres=gpu:1")
    assert abs(expiry(cluster, "late").timestamp() - cluster.clock.time() - 30 * 86400) < 3600
    assert "has ended" in hub.page("instructor1", "messages").text
    hub.start("late", profile="cpu")
    course.end(days_ago=31)
    hub.until_gone("late")
    assert "not active" in hub.refusal("late", profile="cpu")
    assert not cluster.shell("root", f"ls {files}").returncode


def test_a_roster_is_finished_after_a_crash_and_an_outage_and_a_second_time_changes_nothing(cluster, hub):
    course, students = Course(hub), [f"pupil{number:02}" for number in range(32)]
    course.preview("\n".join(students))
    with cluster.freeipa.slow("user_add.*pupil31") as second_batch:
        course.confirm()
        cluster.until(second_batch.was_met.is_set)
        assert re.search('<progress [^>]*value="[1-9]', course.page())
        cluster.stop("worker")
    with cluster.freeipa.down():
        cluster.start("worker")
        cluster.until(lambda: "cannot be reached" in course.page())
    course.until_applied()
    assert "32 enrolled" in course.page()
    passwords = course.passwords()
    assert passwords.keys() == set(students)
    assert all(must_change(hub, name, passwords[name]) for name in students[::10])

    assert "New accounts" not in course.preview("\n".join(students))
    log = len(cluster.log("worker"))
    course.confirm()
    course.until_applied()
    assert "sacctmgr" not in cluster.log("worker")[log:]
    assert course.passwords() == passwords


def test_a_roster_of_more_than_5_mb_is_refused(hub):
    assert "5 MB" in Course(hub).act("preview-roster", pasted="student1" * 660_000)[1]
