"""Announcements, corrections, and copying or deleting a course."""

import re
from datetime import date, timedelta

from support.assignments import Assignment
from support.courses import DONE, IN_THREE_WEEKS, SETTINGS
from support.in_process.courses import Course


def test_students_hear_of_their_enrolment_and_of_announcements(cluster, hub):
    course = Course(hub)
    course.enrol("student1")
    assert course.act("announce", text="No <i>lab today") == DONE
    cluster.until(
        lambda: all(text in cluster.mail_to("student1") for text in ("now in the course", "lab today"))
    )
    assert "No &lt;i&gt;lab today" in hub.page("student1", "assignments").text
    assert "lab today" not in hub.page("student2", "assignments").text
    course.enrol("student2")
    course.enrol("student1")
    cluster.until(lambda: f"{course.name} again" in cluster.mail_to("student1"))


def test_added_hours_are_taken_back(hub):
    course = Course(hub)
    course.enrol("student1")
    assert course.act("add-hours", student="student1", hours=20) == DONE
    assert "has 20 added hours" in course.act("add-hours", student="student1", hours=-21)[1]
    assert course.act("add-hours", student="student1", hours=-18) == DONE
    assert (
        hub.trial.slurm.accounting.associations[course.account, "student1"]["GrpTRESMins"] == "billing=360000"
    )


def test_a_lab_is_moved_and_stays_if_the_new_time_is_refused(cluster, hub):
    course = Course(hub)
    lab = {"profile": "rtx2080ti", "places": 2, "day": date.today() + timedelta(days=3), "end": "12:00"}
    assert course.act("book-lab", **lab, start="10:00") == DONE
    ((start,),) = cluster.sql("SELECT start FROM labs")
    assert "holds 8" in course.act("change-lab", lab=start, **lab | {"places": 9}, start="10:00")[1]
    assert f"StartTime={start} " in cluster.run("scontrol", "show", "reservation")
    assert course.act("change-lab", lab=start, **lab, start="11:00") == DONE
    assert cluster.sql("SELECT start FROM labs") == [(start + 3600,)]
    assert course.act("change-lab", lab=start + 3600, **lab | {"end": "13:00"}, start="11:00") == DONE
    shown = cluster.run("scontrol", "show", "reservation")
    assert re.findall(r"StartTime=(\d+) EndTime=(\d+)", shown) == [(f"{start + 3600}", f"{start + 10800}")]


def test_a_copy_has_the_assignments_on_later_weeks_and_no_students(cluster, hub):
    course = Course(hub)
    course.enrol("student1")
    Assignment(course).hand_in("student1")
    last_day = date.fromisoformat(IN_THREE_WEEKS) + timedelta(weeks=10, days=2)
    assert course.act("copy-course", short_name="next", title="Next term", last_day=last_day) == DONE
    page = Course(hub, name="next").page()
    assert re.findall(", due (.*)", page) == [f"{date.today() + timedelta(weeks=11):%a %F} 23:59"]
    assert "student1" not in page
    assert len(set(cluster.sql("SELECT checksum FROM assignments"))) == 1


def test_a_deleted_course_gives_nobody_anything(cluster, hub):
    course = Course(hub)
    course.enrol("student1", "newcomer")
    assert "Download the passwords" in course.act("delete-course")[1]
    course.passwords()
    cluster.fill()
    one, job = Assignment(course), cluster.sbatch("student1", f"--account={course.account}", "--gres=gpu:1")
    assert one.hand_in("instructor1")["status"] == 200
    assert course.act("delete-course") == DONE
    cluster.until(lambda: cluster.states(job) == [None], 120, every=20)
    assert hub.page("instructor1", course.path).status_code == 403
    assert course.path not in hub.page("instructor1", "courses").text
    assert one.as_seen_by("student1") is None
    assert hub.refusal("student1", profile=f"{course.name}:rtx2080ti")
    assert (
        "deleted course"
        in hub.act("instructor1", "courses", "create-course", name=course.name, **SETTINGS)[1]
    )


def test_a_new_password_sheet_spares_whoever_has_chosen_their_own(cluster, hub):
    course = Course(hub)
    course.enrol("first-new", "second-new", "student1")
    old = course.passwords()
    own = {
        "username": "first-new",
        "old": old["first-new"],
        "new": "My own 4 words!",
        "again": "My own 4 words!",
    }
    hub.submit_form("/hub/change-password", own)
    cluster.check_access("renew-passwords", ["instructor1"], ["instructor2", "student1"], name=course.name)
    course.until_applied()
    assert list(new := cluster.until(lambda: len(sheet := course.passwords()) == 1 and sheet)) == [
        "second-new"
    ]
    assert "change-password" in hub.log_in("second-new", new["second-new"])[1].url
    assert hub.log_in("second-new", old["second-new"])[1].status_code == 403
    assert hub.log_in("first-new", own["new"])[1].ok
