"""Who may do what in a course."""

import re
from datetime import timedelta

import pytest

from support.courses import DONE, SETTINGS, new_name
from support.in_process.courses import Course

STRANGERS = ["instructor2", "faculty1", "student1", "student2"]
ASSISTANT, MANAGERS = "student9", ["instructor1", "admin1"]


@pytest.fixture
def course(hub):
    course = Course(hub, assistants=ASSISTANT)
    course.enrol("student1", "newcomer")
    return course


def test_the_worker_checks_each_action_itself(cluster, course):
    def check(action, assistant_too=False, **fields):
        may, may_not = (
            ([ASSISTANT, *MANAGERS], STRANGERS) if assistant_too else (MANAGERS, [ASSISTANT, *STRANGERS])
        )
        cluster.check_access(action, may, may_not, name=course.name, **fields)

    check("change-course", **SETTINGS, assistants=ASSISTANT)
    check("add-hours", assistant_too=True, student="student1", hours=1)
    cluster.sbatch("student1", f"--account={course.account}", "--gres=gpu:1")
    check("stop-notebook", assistant_too=True, student="student1")
    check("pack-hand-ins", assistant_too=True)
    check("take-passwords", again=True)
    check("reset-password", student="newcomer")
    check("try-again")
    day = str(cluster.today() + timedelta(days=1))
    check("book-lab", profile="rtx2080ti", places=1, day=day, start="10:00", end="11:00")
    check("cancel-lab", start=cluster.sql("SELECT start FROM labs")[0][0])
    check("preview-roster", students=[], skipped=[])
    check("confirm-roster", draft=re.search(r'name="draft" value="(\w+)"', course.page())[1])
    check("discard-roster")
    cluster.check_access("create-course", ["faculty1"], [ASSISTANT, "student1"], name="own", **SETTINGS)
    cluster.check_access(
        "create-course", ["admin1"], ["instructor1"], name="other", owner="instructor2", **SETTINGS
    )


def test_the_page_and_its_forms_are_closed_to_all_but_the_staff(hub, course):
    actions = ["change-course", "preview-roster", "confirm-roster", "book-lab", "add-hours", "stop-notebook"]
    for user in ("instructor2", "student1"):
        assert hub.page(user, course.path).status_code == 403
        for action in [*actions, "reset-password", "passwords", "pack-hand-ins"]:
            assert course.act(action, user, student="student1")[0] == 403, (user, action)
    assert course.name not in hub.page("instructor2", "courses").text
    assert course.act("add-hours", ASSISTANT, student="student1", hours=1) == DONE
    assert (
        course.act("change-course", ASSISTANT, **SETTINGS)[0] == course.act("passwords", ASSISTANT)[0] == 403
    )
    assert hub.act(ASSISTANT, "courses", "create-course", name=new_name(), **SETTINGS)[0] == 403


def test_an_instructor_stays_within_the_sites_caps_and_their_own_students(course):
    assert course.act("stop-notebook", student="student2")[0] == 403
    for change in [{"gpu_hours": 41}, {"profiles": "a6000"}, {"last_day": "2099-01-01"}, {"image": "other"}]:
        assert course.act("change-course", **SETTINGS | change)[0] in (400, 403), change
    assert "may give 40" in course.act("add-hours", student="student1", hours=37)[1]
    assert course.act("add-hours", student="student1", hours=36) == DONE


def test_neither_a_notebooks_token_nor_a_forged_form_acts_for_an_instructor(cluster, hub, course):
    page = f"/services/gpudesk/{course.path}"
    notebook = cluster.notebooks[hub.start("instructor1", profile="cpu")]
    assert hub.request("GET", page, notebook.token).status_code == 403
    session, _ = hub.log_in("instructor1")
    assert session.get(cluster.url + page).ok
    forged = {"action": "add-hours", "student": "student1", "hours": 1}
    assert session.post(cluster.url + page, data=forged).status_code == 403


def test_a_student_gets_only_the_cards_and_hours_of_their_own_courses(hub):
    whole, shared = Course(hub, profiles="rtx2080ti"), Course(hub, profiles="rtx2080ti-share")
    for course in (whole, shared):
        course.enrol("student3")
    assert "not open" in hub.refusal("student3", profile=f"{shared.name}:rtx2080ti")
    assert "not open" in hub.refusal("student4", profile=f"{whole.name}:rtx2080ti")
    assert "5 GPU hours" in hub.refusal("student3", profile=f"{whole.name}:rtx2080ti", hours=5)


def test_an_invitation_ends_for_whoever_leaves_the_staff_and_with_the_course(cluster, hub):
    owner, disabled = cluster.new_person("instructors", "students"), cluster.new_person("students")
    course = Course(hub, owner, assistants=f"student8 student9 {disabled}")
    course.enrol("student1")
    ends_at = cluster.sql("SELECT ends_at FROM courses")[0][0]
    cluster.clock.advance_to(ends_at - 3600)
    hub.start("student1", profile=f"{course.name}:rtx2080ti-share", hours=4)
    session, _ = hub.log_in("student1")
    xsrf = re.search(r'xsrf_token: "(.*?)"', session.get(f"{cluster.url}/hub/home").text)[1]
    assert (
        "End the invitation" in session.post(f"{cluster.url}/hub/invite", {"invite": 1, "_xsrf": xsrf}).text
    )

    def guests():
        return {share["user"]["name"] for share in hub.api("GET", "shares/student1/").json()["items"]}

    assert guests() == {owner, "student8", "student9", disabled}
    assert course.act("change-course", **SETTINGS, assistants=f"student8 {disabled}") == DONE
    course.owner = "admin1"
    cluster.ipa("user_disable", disabled)
    cluster.ipa("group_remove_member", "instructors", user=[owner])
    cluster.until(lambda: guests() == {"student8"}, 120, every=20)
    for former in ("student9", owner):
        cluster.until(
            lambda user=former: cluster.shell(user, f"ls courses/{course.name}").returncode, every=10
        )
    course.end()
    cluster.until(lambda: not guests())
    assert hub.is_ready("student1")
