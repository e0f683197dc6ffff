"""What people get wrong, and what they are told."""

import re
from datetime import timedelta

import pytest

from support.courses import DONE, SETTINGS
from support.in_process.courses import Course


@pytest.mark.parametrize("day", ["0001-01-01", "9999-12-31"])
def test_no_form_fails_on_a_day_at_the_end_of_the_calendar(hub, day):
    course = Course(hub)
    for action, fields in {
        "change-course": SETTINGS | {"last_day": day},
        "copy-course": {"short_name": "copy", "title": "A copy", "last_day": day},
        "book-lab": {"profile": "rtx2080ti", "places": 1, "day": day, "start": "10:00", "end": "11:00"},
    }.items():
        status, said = course.act(action, **fields)
        assert status == 400 and "Check the year" in said


def test_a_labs_mistakes_are_named(cluster, hub):
    course, day = Course(hub), cluster.today() + timedelta(days=2)
    lab = {"profile": "rtx2080ti", "places": 1, "day": day}
    assert "before it starts at 14:00" in course.act("book-lab", start="14:00", end="12:00", **lab)[1]
    assert course.act("book-lab", start="10:00", end="12:00", **lab) == DONE
    assert f"from {day} 10:00 to 12:00" in course.act("book-lab", start="11:00", end="13:00", **lab)[1]


def test_a_roster_gets_no_system_login_and_no_reset_that_would_be_refused(cluster, hub):
    def resets():
        return re.findall(r'aria-label="Reset password of (\w+)"', course.page())

    course = Course(hub)
    assert "backup is a system account's login" in course.preview("login\nbackup\nada\nbob")
    course.confirm()
    course.until_applied()
    assert resets() == ["ada", "bob"]
    cluster.ipa("group_add_member", "faculty", user=["bob"])
    cluster.clock.advance(30)
    assert resets() == ["ada"]


def test_errors_use_the_pages_words(hub):
    assert '"Short name"' in hub.act("faculty1", "projects", "create-project", name="a b", title="P")[1]
    assert (
        hub.act("faculty1", "projects", "create-project", name="lab", title="P", members="student1") == DONE
    )
    assert (
        '"Readers"'
        in hub.act("faculty1", "data", "register-data-set", name="a", folder="/a", description="A")[1]
    )
    again = hub.trial.ask_worker("add-members", "faculty1", name="lab", members="student1")
    assert again.message.startswith("Already in the project")
    assert hub.trial.site.profiles["rtx2080ti"].title in hub.refusal(
        "student1", profile="rtx2080ti", hours=99
    )


def test_the_notebook_for_waiting_is_beyond_the_limit_on_names_and_leaves_no_row(cluster, hub):
    for number in range(cluster.site.hub.named_servers):
        hub.start("student1", f"own{number}", profile="cpu")
        hub.stop("student1", f"own{number}")
    hub.start("student1", "waiting", profile="cpu")
    assert "While you wait" in hub.home("student1")
    hub.stop("student1", "waiting")
    assert 'data-server-name="waiting"' not in hub.home("student1")
    assert hub.ask("student1", "another", profile="cpu").status_code == 400


def test_a_notebook_that_ended_while_the_hub_was_away_blames_nobody(cluster, hub):
    job = hub.start("student1")
    with cluster.without("hub"):
        cluster.run("scancel", job)
    hub.until_gone("student1")
    assert "restored from" in (home := hub.home("student1")) and "scancel" not in home
