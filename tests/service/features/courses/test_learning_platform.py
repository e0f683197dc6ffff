"""LTI 1.3, against Open edX's own implementation."""

import re
from urllib.parse import urlencode

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from playwright.sync_api import expect

from gpudesk.features.courses.lti.duties import ROSTER_SECONDS, SECONDS
from support import open_edx
from support.assignments import Assignment
from support.browser import look
from support.courses import DONE
from support.hub import new_session
from support.in_process.courses import Course
from support.open_edx import Tool, member


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    with open_edx.running(tmp_path_factory.mktemp("edx")) as url:
        yield url


@pytest.fixture
def tool(platform, cluster, request):
    tool = Tool(platform, cluster.url, getattr(request, "param", "programmatic"))
    cluster.change_site(lti={"edx": tool.registration}, hub={"public_url": cluster.url})
    return tool


@pytest.fixture
def sheet(hub, tool):
    """Of a linked course, and what the platform's link opens."""
    one, (session, _) = Assignment(Course(hub)), hub.log_in("instructor1")
    assert send(
        session, tool.launch(session, "teacher", role="staff"), target=f"{one.course.name}/{one.name}"
    ).ok
    return one


def send(session, page, **fields):
    return session.post(
        page.url, data={"_xsrf": re.search(r'name="_xsrf" value="(.*?)"', page.text)[1], **fields}
    )


def who(hub, session):
    found = re.search(r'\buser: "(.+?)"', session.get(f"{hub.trial.url}/hub/home").text)
    return found and found[1]


def prove(hub, tool, user, subject):
    session, _ = hub.log_in(user)
    page = tool.launch(session, subject)
    assert "Link your accounts" in page.text
    return send(session, page)


def signs_in(hub, tool, subject, **how):
    tool.launch(session := new_session(), subject, **how)
    return who(hub, session)


def students(cluster, *numbers):
    return [member(f"s{n}", cluster.ipa("user_show", f"student{n}")["result"]["mail"][0]) for n in numbers]


def sync(course):
    assert course.act("sync-roster") == DONE
    course.confirm()
    course.until_applied()


def enrolled(cluster):
    return {login for (login,) in cluster.sql("SELECT login FROM students WHERE state != 'dropped'")}


def test_a_launch_signs_in_only_a_student_who_has_proved_the_link(cluster, hub, tool, sheet):
    course = sheet.course
    course.enrol("student1", "student2", "instructor2", "admin1")
    email = students(cluster, 1)[0]["email"]
    assert signs_in(hub, tool, "s1", email=email, preferred_username="student1") is None
    assert f"assignment%2F{course.name}%2Fsheet-1" in prove(hub, tool, "student1", "s1").url
    assert signs_in(hub, tool, "s1") == "student1"
    assert signs_in(hub, tool, "S1") is None
    assert signs_in(hub, tool, "s1", role="staff") is None
    for user in ("instructor2", "admin1", "student3"):
        prove(hub, tool, user, f"as-{user}")
        assert signs_in(hub, tool, f"as-{user}") is None

    shared, _ = hub.log_in("student2")
    tool.launch(shared, "s1")
    assert who(hub, shared) == "student1"
    Course(hub, assistants="student1")
    cluster.until(lambda: who(hub, shared) is None, 200, every=10)
    assert signs_in(hub, tool, "s1") is None

    prove(hub, tool, "student2", "s2")
    assert hub.act("student2", "assignments", "unlink-account", platform="edx") == DONE
    assert signs_in(hub, tool, "s2") is None


def test_replayed_expired_and_wrongly_signed_launches_are_refused(hub, tool, sheet):
    sheet.course.enrol("student1")
    prove(hub, tool, "student1", "s1")
    used = tool.signed(first := new_session(), "s1")
    assert tool.post(first, used).ok

    def refusal(change):
        reply = tool.post(session := new_session(), change(tool.signed(session, "s1")))
        assert (reply.status_code, who(hub, session)) == (403, None)
        return reply.text

    def signed_anew(fields, key, algorithm):
        claims = jwt.decode(fields["id_token"], options={"verify_signature": False})
        header = {"kid": jwt.get_unverified_header(fields["id_token"])["kid"]}
        return fields | {"id_token": jwt.encode(claims, key, algorithm, header)}

    assert "has been used" in refusal(lambda fields: used)
    assert "Nonce" in refusal(lambda fields: fields | {"id_token": used["id_token"]})
    assert "another browser" in refusal(lambda fields: tool.signed(new_session(), "s1"))
    assert "Signature" in refusal(
        lambda fields: signed_anew(fields, rsa.generate_private_key(65537, 2048), "RS256")
    )
    assert "key is unknown" in refusal(lambda fields: signed_anew(fields, None, "none"))
    assert "not valid" in refusal(lambda fields: fields | {"id_token": "W10.W10.x"})
    tool.set(fault="expired")
    assert "expired" in refusal(lambda fields: fields)
    assert "knows no platform" in new_session().get(Tool(tool.url, tool.hub_url).link("s1")).text


def test_only_its_own_instructor_on_both_sides_links_a_course(hub, tool):
    course, (session, _) = Course(hub), hub.log_in("instructor1")
    assert "not linked to a course here yet" in tool.launch(session, "teacher").text
    other, _ = hub.log_in("instructor2")
    Course(hub, "instructor2")
    assert send(other, tool.launch(other, "t2", role="staff"), target=f"{course.name}/").status_code == 403


def test_the_roster_is_followed_over_pages_and_many_drops_wait(cluster, hub, tool, sheet):
    course, listed = sheet.course, students(cluster, 1, 2, 3, 4, 5, 6)
    course.enrol("student10")
    staff = [member(f"t{n}", f"t{n}@example.edu", "staff") for n in range(98)]
    tool.set(members=[*staff, *listed[:5], member("new", "newcomer@example.edu"), member("nameless")])
    cluster.clock.advance(ROSTER_SECONDS)
    assert enrolled(cluster) == {"student10"}
    assert course.act("sync-roster") == DONE
    assert "gives no e-mail address" in course.page()
    course.confirm()
    course.until_applied()
    everyone = {"newcomer", "student10", *(f"student{n}" for n in range(1, 6))}
    assert enrolled(cluster) == everyone

    def after_sync(words="", **state):
        before = cluster.sql("SELECT members FROM platform_courses")
        tool.set(**state)
        cluster.clock.advance(ROSTER_SECONDS)
        cluster.until(
            lambda: (
                words in course.page()
                if words
                else cluster.sql("SELECT members FROM platform_courses") != before
            )
        )
        return enrolled(cluster)

    assert after_sync("is not ready (HTTP 502)", fault="second page") == everyone
    assert after_sync(fault="", members=listed[:5]) == everyone - {"newcomer"}
    assert after_sync("would drop 4 students", members=listed[4:]) == everyone - {"newcomer"} | {"student6"}
    cluster.until(lambda: "waits for you" in cluster.mail_to("instructor1"))
    sync(course)
    assert enrolled(cluster) == {"student5", "student6", "student10"}


@pytest.mark.parametrize(
    ("tool", "column"), [("programmatic", "Sheet 1"), ("declarative", "Homework")], indirect=["tool"]
)
def test_released_grades_arrive_once_whatever_replies_are_lost(cluster, hub, tool, sheet, column):
    course = sheet.course
    tool.set(members=students(cluster, 1, 2))
    sync(course)
    course.enrol("student1", "student2", "student3")
    for user, points in {"student1": 0, "student2": 7.5, "student3": 9}.items():
        assert sheet.act("grade", user, version=0, points=points) == DONE
    cluster.clock.advance(SECONDS)
    assert not any(scores for _, scores in tool.grades())

    tool.set(fault="lost replies")
    assert sheet.act("release-feedback") == DONE
    cluster.until(lambda: "is not ready" in course.page())
    cluster.clock.advance(4 * SECONDS)
    tool.set(fault="")
    cluster.until(lambda: "does not list these students: student3" in course.page(), 1000, every=SECONDS)
    assert tool.grades() == [[column, {"s1": 0, "s2": 7.5}]]

    prove(hub, tool, "student3", "s3")
    assert sheet.act("grade", "student1", version=0, points=2) == sheet.act("release-feedback") == DONE
    cluster.until(lambda: tool.grades() == [[column, {"s1": 2, "s2": 7.5, "s3": 9}]], 1000, every=SECONDS)


def test_from_a_frame_in_the_platform_to_the_courses_card(cluster, hub, visit, tool):
    one, instructor = Assignment(Course(hub)), visit("instructor1")
    one.course.enrol("student1")
    instructor.page.goto(tool.link("teacher", "staff"))
    instructor.page.get_by_label("For students").select_option(label="Sheet 1")
    look(instructor, "lti-link")
    instructor.page.get_by_role("button", name="Save").dblclick()
    expect(instructor.page.locator("#platform")).to_contain_text("Linked to ML <1> in Open edX")
    look(instructor, "lti-class")

    for has_proved in (False, True):
        student = visit()
        student.page.goto(f"{tool.url}/frame?{urlencode({'src': tool.link('s1', name='A <b>Student')})}")
        with student.page.expect_popup() as opened:
            student.page.frame_locator("iframe").get_by_role("button", name="in a new tab").click()
        page = student.page = opened.value
        if not has_proved:
            page.get_by_label("Username").fill("student1")
            page.get_by_label("Password:").fill(cluster.password("student1"))
            page.get_by_role("button", name="Sign in").click()
            expect(page.locator("main")).to_contain_text("as A <b>Student")
            look(student, "lti-account")
            page.get_by_role("button", name="Link them").dblclick()
        expect(student.card(f"{one.course.name}:rtx2080ti")).to_be_visible()
