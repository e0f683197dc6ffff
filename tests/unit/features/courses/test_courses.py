import subprocess
import sys
from datetime import UTC, date, datetime, time
from os import environ

import pytest

from gpudesk.adapters.freeipa.accounts import Account
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.app.site import load_site
from gpudesk.core.errors import Refusal
from gpudesk.features.courses import lab_timetable
from gpudesk.features.courses.class_status import StudentStatus, password_sheet, student_statuses
from gpudesk.features.courses.roster_preview import Directory, compare
from gpudesk.features.courses.store import CourseRow, StudentRow
from gpudesk.policy.records import Lab
from gpudesk.rosters import Student
from gpudesk_notebook.job import gpu_share

SITE = load_site("salzburg")


def account(name, disabled=False):
    return Account(
        name, 1, 1, f"{name}@uni.test", None, name.title(), frozenset(), None, disabled, None, False
    )


def preview(*rows, present=(), site=SITE):
    known = {name: account(name, disabled=name == "gone") for name in ("ada", "bo", "gone", "teacher")}
    by_email = {each.email: [each] for each in known.values()} | {
        "both@uni.test": [known["ada"], known["bo"]]
    }
    students = [Student(login, email, None, None) for login, email in rows]
    enrolled = [StudentRow("ml", login, None, "", "", "enrolled") for login in present]
    entries, left_out = compare(site, students, Directory(known, by_email), enrolled, ["teacher"])
    return [entry[:2] for entry in entries], [why for _, why in left_out]


@pytest.mark.parametrize(
    ("row", "change"),
    [
        (("ada", None), ("joins", "ada")),
        ((None, "ada@uni.test"), ("joins", "ada")),
        (("s0012345", "ada@uni.test"), ("joins", "ada")),
        ((None, "cy@else.test"), ("new", "cy")),
    ],
)
def test_a_row_finds_its_account_by_login_or_address(row, change):
    assert preview(row) == ([change], [])


@pytest.mark.parametrize(
    ("row", "why"),
    [
        (("ada", "bo@uni.test"), "belongs to the account bo"),
        ((None, "both@uni.test"), "Several accounts"),
        ((None, "ada@else.test"), "the login ada is taken"),
        ((None, "a+b@else.test"), "cannot be a login"),
        (("gone", None), "disabled"),
        (("teacher", None), "staff"),
    ],
)
def test_a_doubtful_row_is_left_out_with_its_reason(row, why):
    entries, (reason,) = preview(row)
    assert (entries, why in reason) == ([], True)


def test_only_someone_whom_no_row_names_is_dropped():
    assert preview(("ada", "bo@uni.test"), present=["ada", "cy"])[0] == [("dropped", "cy")]


def test_a_site_can_forbid_new_accounts():
    site = SITE.model_copy(update={"courses": SITE.courses.model_copy(update={"new_accounts": False})})
    assert "makes none" in preview(("cy", None), site=site)[1][0]


def test_a_weekly_lab_keeps_its_time_when_the_clocks_change():
    labs = lab_timetable.meetings(SITE, date(2027, 3, 23), date(2027, 4, 5), time(10), time(12))
    assert [f"{datetime.fromtimestamp(start, UTC):%d %H} {end - start}" for start, end in labs] == [
        "23 09 7200",
        "30 08 7200",
    ]


@pytest.mark.parametrize("day", [date(2027, 3, 28), date(2027, 10, 31)])
def test_a_time_that_the_clocks_skip_or_repeat_is_refused(day):
    with pytest.raises(Refusal, match="The clocks change"):
        list(lab_timetable.meetings(SITE, day, day, time(2, 30), time(4)))


def test_a_course_has_only_so_many_lab_hours_a_week():
    tuesday = int(datetime(2027, 3, 23, tzinfo=UTC).timestamp())
    first, same_week, next_week = (
        Lab("c", start, start + 4 * 3600, "", ()) for start in (tuesday + days * 86400 for days in (0, 1, 7))
    )
    lab_timetable.check_weekly_hours(SITE, [first], [next_week])
    with pytest.raises(Refusal, match="6 hours a week"):
        lab_timetable.check_weekly_hours(SITE, [first], [same_week])


def test_only_a_normal_job_that_outlasts_the_start_is_in_a_labs_way():
    job = Job("1", 1, "RUNNING", node="c1", end=2000)
    assert "may last until" in lab_timetable.clash(SITE, "c1", 1000, 3000, [], [job])
    for other in (
        job._replace(end=1000),
        job._replace(qos="gpudesk.best-effort.faculty"),
        job._replace(node="c2"),
    ):
        assert lab_timetable.clash(SITE, "c1", 1000, 3000, [], [other]) == ""


def test_the_class_page_shows_no_more_hours_than_slurm_gives():
    course = CourseRow("ml", "ML", "teacher", [], [], "", 40, "", 0, None, 1, "", 0, "")
    student = StudentRow("ml", "ada", None, "", "", "enrolled", extra_hours=5)
    assert student_statuses(SITE, course, [student], {}, None, None)[0].hours == 40
    assert student_statuses(SITE, course._replace(gpu_hours=10), [student], {}, None, None)[0].hours == 15


@pytest.mark.parametrize(
    ("tag", "is_notebook"),
    [(None, False), (Tag("hub", "run", "1"), False), (Tag("hub", "notebook", "1"), True)],
)
def test_only_a_notebook_is_called_one(tag, is_notebook):
    job = Job("7", 1, "RUNNING", node="c1", tag=tag)
    standing = StudentStatus(StudentRow("ml", "ada", None, "", "", "enrolled"), None, job, None, None, 4)
    assert ("notebook" in standing.stop_question, "batch job" in standing.words) == (
        is_notebook,
        not is_notebook,
    )


def test_no_name_becomes_a_formula_on_the_sheet():
    sheet = password_sheet([StudentRow("c", "ada", None, " @SUM(A1)", 'x";=1', password="Abc")]).decode(
        "utf-8-sig"
    )
    assert sheet.splitlines()[1] == '"x"";=1","\' @SUM(A1)","","ada","Abc"'


def test_pytorch_is_held_to_the_share_once_it_is_imported(tmp_path):
    """With a stand-in for PyTorch, which has the two calls that are used."""
    (tmp_path / "torch.py").write_text(
        "class cuda:\n _lazy_call = staticmethod(lambda call: call())\n set_per_process_memory_fraction = print\n"
    )
    command = [sys.executable, "-c", "print('before'); import torch"]
    assert (
        subprocess.check_output(command, cwd=tmp_path, env=environ | gpu_share.defaults(2.75, 4))
        == b"before\n0.214\n"
    )
