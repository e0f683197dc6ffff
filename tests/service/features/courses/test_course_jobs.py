"""How the worker follows a course's jobs. The test leaves their results; tests/cluster runs them."""

import json
from pathlib import Path

import pytest

from gpudesk.adapters.slurm.course_jobs import ORDER, RESULT, ROOT
from support import nbgrader_notebooks as notebooks
from support.assignments import Assignment
from support.courses import DONE, IN_THREE_WEEKS, SETTINGS
from support.in_process.courses import Course

STUDENTS = [f"student{number}" for number in range(1, 7)]


@pytest.fixture
def course(hub):
    course = Course(hub, assistants="student9")
    course.enrol(*STUDENTS)
    return course


@pytest.fixture
def sheet(cluster, course):
    one = Assignment(course, uploads=[("task.ipynb", notebooks.source())])
    finish(cluster, running(cluster)[0], 4)
    cluster.until(lambda: "gets 4 of the 4" in one.page())
    return one


def running(cluster):
    return cluster.until(lambda: [job for job in cluster.jobs("instructor1") if job["state"] == "RUNNING"])


def folder_of(cluster, job):
    return Path(
        cluster.accounts.by_name("instructor1").pw_dir, ROOT, cluster.site.id, job["comment"].split(":")[3]
    )


def finish(cluster, job, points=0, remarks=(), **more):
    result = {"scores": [["task.ipynb", "hidden", points, 4]], "remarks": remarks, **more}
    (folder_of(cluster, job) / RESULT).write_text(json.dumps(result))
    cluster.slurm.end(job["id"])


def finish_all(cluster, sheet, points, **more):
    """Returns how many there were."""
    done = []

    def step():
        for job in (job for job in cluster.jobs("instructor1") if job["state"] == "RUNNING"):
            finish(cluster, job, points, **more)
            done.append(job)
        return "left to do" not in sheet.page()

    cluster.until(step, 300)
    return len(done)


def grades(cluster):
    return dict(cluster.sql("SELECT login, points FROM assignment_students"))


def test_each_submission_is_graded_once_through_lost_replies_and_a_restart(cluster, sheet):
    for user in STUDENTS:
        sheet.hand_in(user)
    with cluster.slurm.losing_replies("^sbatch"):
        assert sheet.act("start-autograder", user="student9") == sheet.act("start-autograder") == DONE
        running(cluster)
    cluster.restart("worker")
    assert len(cluster.jobs("instructor1")) < len(STUDENTS)
    assert finish_all(cluster, sheet, 3) == len(STUDENTS)
    assert grades(cluster) == dict.fromkeys(STUDENTS, 3)


def test_it_never_takes_the_place_of_a_persons_grade_or_releases_anything(cluster, sheet):
    for user in STUDENTS[:2]:
        sheet.hand_in(user)
    assert sheet.act("grade", "student1", version=1, points=2) == sheet.act("start-autograder") == DONE
    finish_all(cluster, sheet, 3)
    assert grades(cluster) == {"student1": 2, "student2": 3}
    assert sheet.as_seen_by("student2")["feedback"] is None
    assert sheet.act("start-autograder", everyone="on") == DONE
    finish_all(cluster, sheet, 1, remarks=["It ran out of time."])
    assert grades(cluster) == {"student1": 2, "student2": None}
    assert "needs a look" in sheet.page()
    fields = {"name": sheet.course.name, "assignment": sheet.name}
    cluster.check_access("start-autograder", ["student9", "admin1"], ["student1", "instructor2"], **fields)
    cluster.check_access("read-graded", [], ["student2", "instructor2"], **fields, student="student2")


def test_a_job_that_dies_or_is_stopped_leaves_no_grade_and_nothing_behind(cluster, sheet):
    sheet.hand_in("student1")
    assert sheet.act("start-autograder") == DONE
    cluster.slurm.end(running(cluster)[0]["id"], "OUT_OF_MEMORY")
    cluster.until(lambda: "It ran out of memory" in sheet.page("/student1"))
    assert sheet.act("start-autograder") == DONE
    (job,) = running(cluster)
    assert sheet.act("stop-autograder") == DONE
    cluster.until(
        lambda: not cluster.jobs("instructor1") and not any(folder_of(cluster, job).parent.iterdir())
    )
    assert grades(cluster) == {"student1": None}


def test_packages_are_built_again_for_a_new_image_and_for_a_copy(cluster, hub, course):
    def build():
        (job,) = running(cluster)
        _, details, image, _ = json.loads((folder_of(cluster, job) / ORDER).read_text())
        finish(cluster, job)
        cluster.until(lambda: not cluster.sql("SELECT * FROM course_jobs WHERE state != 'done'"))
        return details["requirements"], image and image["name"], len(details["keep"])

    cluster.check_access(
        "change-packages", ["instructor1"], ["student9", "student1"], name=course.name, packages="tqdm"
    )
    assert build() == ("tqdm", None, 0)
    assert course.act("change-course", **SETTINGS, image="base") == DONE
    assert build() == ("tqdm", "base", 1)
    assert course.act("copy-course", short_name="next", title="Next", last_day=IN_THREE_WEEKS) == DONE
    assert build() == ("tqdm", "base", 0)
