"""Handing out, handing in, grading and feedback."""

import csv
import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta

import pytest
from playwright.sync_api import expect

from gpudesk.core import deployment
from gpudesk.features.courses import bundles
from support.assignments import DEADLINE, Assignment, encoded, notebook
from support.courses import DONE
from support.in_process.courses import Course

ASSISTANT = "student9"
HOSTILE = """<script>top.document.title = "taken"; document.body.append("ran" + "!")</script>
<img src="/services/gpudesk/seen"><meta http-equiv="refresh" content="9999"><b>bold output</b>"""


@pytest.fixture
def course(hub):
    course = Course(hub, assistants=ASSISTANT)
    course.enrol("student1", "student2", "student3")
    return course


def go_to(cluster, moment, seconds=0):
    cluster.clock.advance_to(
        datetime.fromisoformat(moment).replace(tzinfo=cluster.site.zone).timestamp() + seconds
    )


def sheet(course, platform):
    form = {"action": "grades", "platform": platform}
    reply = course.hub.request(
        "POST", f"/services/gpudesk/{course.path}", course.hub.token(course.owner), data=form
    )
    return list(csv.reader(reply.content.decode("utf-8-sig").splitlines()))


def test_every_version_is_kept_with_a_receipt_and_a_double_click_counts_once(hub, course):
    one = Assignment(course)
    with ThreadPoolExecutor(3) as tabs:
        receipts = [answer["result"] for answer in tabs.map(one.hand_in, ["student1"] * 3)]
    assert receipts == [receipts[0]] * 3
    assert receipts[0]["sha256"] == hashlib.sha256(bundles.pack({"answer.txt": b"42"})).hexdigest()
    assert one.hand_in("student1", b"43")["result"]["version"] == 2
    assert one.ask("student2", "fetch-assignment")["status"] == 200
    assert re.search(r"1 handed in, 0 late,\s+1 started, 1 not started", course.page())

    one.hand_in("student3", b"44")
    form = {"action": "latest-versions"}
    everyones = hub.request("POST", f"/services/gpudesk/{one.path}", hub.token(ASSISTANT), data=form).content
    assert bundles.unpack(everyones) == {
        "student1/sheet-1/answer.txt": b"43",
        "student3/sheet-1/answer.txt": b"44",
    }

    def download(user):
        form = {"name": course.name, "assignment": one.name, "version": 1, "student": "student1"}
        return hub.request("POST", "/services/gpudesk/assignments", hub.token(user), data=form)

    assert bundles.unpack(download("student1").content) == {"answer.txt": b"42"}
    assert download("student2").status_code == 400
    assert "would be lost" in one.act("delete-assignment")[1]
    assert "cannot be deleted" in course.act("delete-course")[1]


def test_release_deadline_more_time_and_the_rule_for_late_work(cluster, course):
    release = f"{date.today() + timedelta(days=3)}T09:00"
    strict = Assignment(course, "strict", release=release, late_work="refused")
    mild = Assignment(course, "mild", late_percent=10)
    assert strict.as_seen_by("student1") is None
    assert strict.ask("student1", "fetch-assignment")["status"] == 403
    assert strict.act("give-time", "student3", deadline=f"{date.today() + timedelta(days=9)}T12:00") == DONE

    go_to(cluster, DEADLINE, 30)
    assert strict.hand_in("student1")["result"]["late"] is False
    go_to(cluster, DEADLINE, 61)
    assert "takes no late work" in strict.hand_in("student2")["message"]
    assert "Nothing has changed" in strict.hand_in("student1")["message"]
    assert strict.hand_in("student3")["result"]["late"] is False
    assert "1 day late" in mild.hand_in("student2")["message"]
    assert mild.act("grade", "student2", version=1, points="7,5") == mild.act("release-feedback") == DONE
    assert mild.as_seen_by("student2")["feedback"]["points"] == 6.75
    assert mild.act("give-time", "student2", deadline=f"{date.today() + timedelta(days=9)}T12:00") == DONE
    assert mild.as_seen_by("student2")["feedback"]["points"] == 7.5


def test_feedback_is_private_until_released_and_then_only_its_students(cluster, hub, course):
    one = Assignment(course, title="=Sheet")
    one.hand_in("student1")
    seen = re.search(r'name="seen" value="(\w+)"', one.page("/student1"))[1]
    assert one.act("grade", "student1", ASSISTANT, version=1, points=8, comment="Well <b>done") == DONE
    assert "meanwhile, with 8 points" in one.act("grade", "student1", version=1, points="", seen=seen)[1]
    assert one.as_seen_by("student1")["feedback"] is None
    assert "Well" not in hub.page("student1", "assignments").text
    assert sheet(course, "moodle")[1][-1] == ""
    assert one.act("release-feedback") == DONE
    assert "Well &lt;b&gt;done" in hub.page("student1", "assignments").text
    assert "Well" not in hub.page("student2", "assignments").text
    cluster.until(lambda: "There is feedback" in cluster.mail_to("student1"))
    assert [(row[3], row[5]) for row in sheet(course, "canvas")[:4]] == [
        ("SIS Login ID", "'=Sheet"),
        ("", "10.0"),
        ("student1", "8.0"),
        ("student2", ""),
    ]
    one.hand_in("student1", b"better")
    assert "newer than the graded one" in one.page()


def test_the_worker_and_the_pages_check_who_asks(cluster, hub, course):
    one, strangers = Assignment(course), ["instructor2", "student1"]
    one.hand_in("student2")

    def check(action, assistant_too, **fields):
        may, may_not = (
            ([ASSISTANT], strangers) if assistant_too else (["instructor1"], [ASSISTANT, *strangers])
        )
        which = {} if action in ("announce", "copy-course", "delete-course") else {"assignment": one.name}
        cluster.check_access(action, may, may_not, **{"name": course.name, **which, **fields})

    check("create-assignment", False, assignment="other", title="Other", files=encoded({"a": b""}))
    check("change-assignment", False, **one.settings)
    check("delete-assignment", False, assignment="other")
    check("give-time", True, student="student2", deadline="")
    check("grade", True, student="student2", version=1, points=1)
    check("release-feedback", True)
    check("read-submission", True, student="student2", version=1)
    check("read-assignment", True)
    check("announce", True, text="Hello")
    check(
        "copy-course", False, short_name="next", title="Next", last_day=str(date.today() + timedelta(days=90))
    )
    check("delete-course", False, name="next")
    for below in ("", "/student2", "/student2?as=zip", "/student2?as=page&file=answer.txt"):
        assert [hub.page(user, one.path + below).status_code for user in (*strangers, ASSISTANT)] == [
            403,
            403,
            200,
        ]
    assert one.hand_in("student4")["status"] == 403
    course.enrol("student2", "student3")
    assert one.hand_in("student1")["status"] == 403


def test_bad_input_names_its_cause_and_stores_nothing(cluster, course):
    one = Assignment(course)
    assert "damaged" in one.ask("student1", "hand-in", files="AAAA")["message"]
    assert one.ask("student1", "hand-in", files=["x"])["status"] == 400
    untouched = one.ask("student1", "fetch-assignment")["result"]
    assert "just as they were handed out" in one.ask("student1", "hand-in", files=untouched)["message"]
    new = {"assignment": "new", "title": "New", "uploads": [("a.txt", b"a")]}
    for changes, cause in [
        ({"assignment": one.name}, "already"),
        ({"uploads": []}, "no files"),
        ({"deadline": "0001-01-01T00:00"}, "Check the year"),
        ({"deadline": "2020-01-01T00:00"}, "before the release"),
        ({"uploads": [("a.ipynb", notebook("### BEGIN SOLUTION"))]}, "Students would see"),
    ]:
        assert cause in course.act("create-assignment", **new | changes)[1]
    folder = deployment.kept_files(cluster.site)
    folder.rename(aside := folder.with_name("aside"))
    folder.touch()
    assert "Nothing was stored" in one.hand_in("student1")["message"]
    folder.unlink()
    aside.rename(folder)
    assert one.as_seen_by("student1")["receipts"] == []


def test_a_submission_is_shown_and_cannot_act_in_the_staffs_browser(course, visit):
    one, output = (
        Assignment(course),
        {"output_type": "display_data", "data": {"text/html": HOSTILE}, "metadata": {}},
    )
    files = {"task.ipynb": notebook("answer = 42", outputs=[output]), "page.html": HOSTILE.encode()}
    one.ask("student1", "hand-in", files=encoded(files))
    instructor, answered = visit("instructor1"), []
    page = instructor.page
    page.on("response", lambda response: answered.append(response.url))
    instructor.open(f"/services/gpudesk/{one.path}/student1")
    shown = page.frame_locator("iframe").locator("body")
    expect(shown).to_contain_text(re.compile("answer = 42.*bold output", re.S), timeout=30_000)
    assert page.title() != "taken"
    page.get_by_role("link", name="page.html").click()
    expect(shown).to_contain_text("<script>")
    instructor.open(f"/services/gpudesk/{one.path}/student1?as=page&file=task.ipynb")
    assert "ran!" not in page.locator("body").inner_text()
    assert not [address for address in answered if address.endswith("/seen")]
