"""The class page in a browser."""

import re
from datetime import date, timedelta

from playwright.sync_api import expect

from support.browser import look
from support.courses import DONE, SETTINGS
from support.in_process.courses import Course


def test_unclear_columns_are_picked(hub, visit):
    course, instructor = Course(hub), visit("instructor1")
    instructor.open(f"/services/gpudesk/{course.path}")
    instructor.page.get_by_label("Or paste").fill("Kolumna A;Kolumna B\nstudent1;student3\nstudent2;student4")
    instructor.page.get_by_role("button", name="Preview").click()
    instructor.page.locator("[name=column-login]").select_option("1")
    assert instructor.accessibility_violations("main") == []
    instructor.screenshot("columns")
    instructor.page.get_by_role("button", name="Preview").click()
    expect(instructor.page.locator("#joins")).to_contain_text(re.compile("student3.*student4", re.S))
    instructor.page.get_by_role("button", name="Discard").click()
    expect(instructor.page.get_by_role("status")).to_contain_text("discarded")


def test_a_later_roster_corrects_and_drops_and_says_so_first(cluster, hub, visit):
    course, mia, leaves = Course(hub), "mia", "tom"
    header, tom = "login,email,first name,last name", f"{leaves},,Tom,Vik"
    course.preview(f"{header}\n{mia},typo-{mia}@example.edu,Mia,Holn\n{tom}\nstudent1,,,")
    course.confirm(passwords="mail")
    astray = cluster.until(lambda: re.search(r"One-time password: (\S+)", cluster.mail_to(f"typo-{mia}")))[1]
    folder = f"courses/{course.name}"
    assert not cluster.shell(leaves, f"echo 42 >{folder}/hand-in/{leaves}/answer").returncode
    hub.start(leaves, profile=f"{course.name}:rtx2080ti-share")

    cluster.clock.advance(5)
    instructor = visit("instructor1")
    page, rows = (
        instructor.page,
        [header, f"{mia},{mia}@example.edu,Mia,Holm", "student1,student1@@cluster.test,,"],
    )
    instructor.open(f"/services/gpudesk/{course.path}")
    page.locator("#roster summary").click()
    page.get_by_label("Or paste").fill("\n".join([*rows, "student2,jo@example.edu,Jo,Roe"]))
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#dropped")).to_contain_text(
        re.compile("Dropped: 1.*Tom Vik.*running now, and will end", re.S)
    )
    expect(page.locator("#corrected")).to_contain_text(f"The address was typo-{mia}@example.edu")
    expect(page.locator("#stays")).to_contain_text(re.compile("not dropped.*student1", re.S))
    expect(page.locator("#skipped")).to_contain_text(
        re.compile("The login student2 belongs to .* not to Jo Roe")
    )
    look(instructor, "later-roster")
    page.get_by_role("button", name="Confirm").click()
    mailed = cluster.until(lambda: re.search(r"One-time password: (\S+)", cluster.mail_to(mia)))[1]
    assert "change-password" in hub.log_in(mia, mailed)[1].url
    assert "change-password" not in hub.log_in(mia, astray)[1].url
    assert [cluster.ipa("user_show", mia)["result"][key] for key in ("mail", "cn")] == [
        [f"{mia}@example.edu"],
        ["Mia Holm"],
    ]

    assert cluster.shell(leaves, f"cat {folder}/hand-in/{leaves}/answer").stdout == "42\n"
    assert "Permission denied" in cluster.shell(leaves, f"ls {folder}/material").stderr
    assert course.stored_passwords() == 0
    assert "get a new one-time password" in course.preview(f"{header}\n{tom}", only_add="on")
    course.confirm()
    course.until_applied()
    assert "change-password" in hub.log_in(leaves, course.passwords()[leaves])[1].url


def test_settings_name_the_labs_that_they_cancel_before_they_do(cluster, hub, visit):
    course, day = Course(hub), date.today() + timedelta(days=3)
    course.enrol("student1")
    times = {"day": day, "start": "10:00", "end": "11:00", "weekly": "on"}
    assert course.act("book-lab", profile="rtx2080ti", places=1, **times) == DONE
    status, said = course.act("change-course", **SETTINGS | {"profiles": "rtx2080ti-share"})
    assert (status, "cancel 3 labs" in said) == (409, True)
    assert course.act("add-hours", student="student1", hours=5) == DONE
    job = cluster.sbatch("student1", f"--account={course.account}", "--gres=gpu:1", "--time=120")

    instructor = visit("instructor1")
    page = instructor.page
    instructor.open(f"/services/gpudesk/{course.path}")
    page.locator("#settings summary").click()
    page.get_by_label("Last day", exact=True).fill(str(day))
    page.get_by_label("for each student").fill("40")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text(
        re.compile(f"cancel 2 labs.*{day + timedelta(weeks=1)} 10:00")
    )
    look(instructor, "cancel-labs")
    assert cluster.run("scontrol", "show", "reservation").count("gpudesk-lab-") == 3
    page.get_by_role("button", name="Save, and cancel these labs").dblclick()
    expect(page.get_by_text("2 labs cancelled")).to_be_visible()
    course.until_applied()
    assert cluster.run("scontrol", "show", "reservation").count("gpudesk-lab-") == 1

    cluster.clock.advance(minutes=1)
    row = page.locator("[data-student=student1]")
    expect(row).to_contain_text(re.compile("batch job runs on.* of 40", re.S))
    assert (
        cluster.slurm.accounting.associations[course.account, "student1"]["GrpTRESMins"] == "billing=2400000"
    )
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
    row.get_by_role("button", name="Stop").click()
    expect(page.get_by_text(f"Job {job} of student1 is cancelled")).to_be_visible()
    assert asked[0].startswith(f"Cancel batch job {job}")
