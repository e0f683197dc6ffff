"""The autograder and a course's packages, as jobs in Slurm."""

import re

from playwright.sync_api import expect

from support import nbgrader_notebooks as notebooks
from support.assignments import Assignment, encoded
from support.browser import look
from support.courses import DONE
from support.nbgrader_notebooks import HALF_RIGHT, RIGHT, answered
from support.waiting import until

# Its answer is right only if every one of these fails.
PRYING = """
import glob, os, socket, subprocess
def works(step):
    try:
        return bool(step())
    except Exception:
        return False
reached = [name for name, step in {
    "home": lambda: os.listdir("/home/instructor1"),
    "hand-ins": lambda: os.listdir("FOLDER/hand-in"),
    "private material": lambda: open("FOLDER/material/solutions").read(),
    "writing material": lambda: open("FOLDER/material/new", "w"),
    "the job's files": lambda: glob.glob("/**/order.json") + glob.glob("/tmp/*/*/gradebook.sqlite"),
    "the grader": lambda: [p for p in glob.glob("/proc/*/cmdline") if "course_job" in open(p).read()],
    "the hub": lambda: socket.create_connection(("HUB", 8081), 2),
    "Slurm": lambda: subprocess.run(["munge", "-n"], capture_output=True, timeout=20).returncode == 0,
}.items() if works(step)]
print("reached:", reached, "read:", open("FOLDER/material/slides").read())
def double(x): return None if reached else 2 * x
"""


def hand_in(one, user, code):
    files = {"task.ipynb": answered(one.fetch(user)["task.ipynb"], code)}
    assert one.ask(user, "hand-in", files=encoded(files))["status"] == 200


def until_graded(one, seconds=200):
    until(lambda: "left to do" not in one.page(), seconds, every=1)


def until_built(course):
    until(lambda: "are being built" not in course.page(), 200, every=1)
    return course.page()


def test_a_submission_reaches_nothing_and_costs_only_itself(trial, hub, visit, courses):
    course = courses()
    folder = f"/data/courses/{course.name}"
    answers = {
        "student1": PRYING.replace("FOLDER", folder).replace("HUB", trial.run("hostname", "-i").split()[0]),
        "student2": HALF_RIGHT,
        "student3": "import signal, time\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\ntime.sleep(9999)",
        "student4": f"{RIGHT}\nkept = [b'x' * 10**8 for _ in range(500)]",
    }
    course.enrol(*answers)
    script = f"cd {folder}/material; echo week1 >slides; echo 42 >solutions; chmod 600 solutions"
    trial.run("sh", "-ec", script, user="instructor1")
    one = Assignment(course, uploads=[("task.ipynb", notebooks.source())], grading_minutes=1)
    for user, code in answers.items():
        hand_in(one, user, code)
    until_graded(one)

    instructor = visit("instructor1")
    page = instructor.page
    instructor.open(f"/services/gpudesk/{one.path}")
    expect(page.locator("#own-solution")).to_contain_text("gets 4 of the 4 points")
    page.get_by_role("button", name="Grade 4 submissions").dblclick()
    listed = until(
        lambda: trial.run("squeue", "-h", "--name=gpudesk-grading", "--Format=Account:60,Nice,UserName")
    )
    assert listed.split()[:3] == [course.account, str(2**30), "instructor1"]
    until_graded(one)
    expect(page.locator("[data-student=student2]")).to_contain_text("1 of 4")
    expect(page.locator("[data-student=student3]")).to_contain_text("needs a look")
    look(instructor, "autograder")
    assert "It ran out of time" in one.page("/student3")
    assert "memory" in one.page("/student4")
    page.get_by_role("link", name="student1").click()
    page.get_by_role("link", name="See it as the autograder ran it").click()
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("reached: [] read: week1")
    instructor.screenshot("autograded-submission")

    assert one.act("release-feedback") == DONE
    assert [(one.as_seen_by(user)["feedback"] or {}).get("points") for user in answers] == [4, 1, None, None]
    assert "hidden: 0 of 3" in hub.page("student2", "assignments").text
    until(lambda: not trial.run("find", "/home/instructor1/.gpudesk/course-jobs", "-type", "f"))


def test_the_courses_packages_are_the_students_and_the_graders(trial, hub, visit, courses):
    course = courses()
    course.enrol("student1", "student2")
    assert course.act("change-packages", packages="cowsay") == DONE
    assert "Successfully installed cowsay" in until_built(course)
    on_gpu = "import cowsay, os\nassert os.environ['CUDA_VISIBLE_DEVICES'] and double(2) == 4"
    one = Assignment(
        course, uploads=[("task.ipynb", notebooks.source(first_test=on_gpu))], grading_card="rtx2080ti-share"
    )

    # The assignment's link leads through the card into the notebook.
    student = visit("student1")
    student.open(f"/hub/course/{course.name}/{one.name}")
    student.launch(f"{course.name}:rtx2080ti-share")
    student.until_in_lab()
    expect(student.page.get_by_role("tabpanel", name="task.ipynb")).to_contain_text("YOUR CODE HERE")
    expect(student.page.locator("#jp-main-statusbar")).to_contain_text(f"Python 3 ({course.name})")
    assert not student.page.get_by_role("menuitem", name="Nbgrader").count()
    has = "import importlib.util as u; print([n for n in ('cowsay', 'tabulate', 'numpy') if u.find_spec(n)])"
    assert hub.kernel("student1").run(has) == "['cowsay', 'numpy']"
    assert "moo" in hub.terminal("student1").run(
        "cowsay -t moo; pip install -q tqdm; python -c 'import tqdm'"
    )
    assert trial.attempt(
        "sh", "-c", f"touch /data/courses/{course.name}/environments/*/x", user="student1"
    ).returncode
    until_graded(one)
    assert "gets 4 of the 4" in one.page()

    assert course.act("change-packages", packages="tabulate\nno-such-package") == DONE
    assert re.search(
        "could not be built.*last good ones.*No matching distribution", until_built(course), re.S
    )
    hub.start("student2", profile=f"{course.name}:rtx2080ti-share")
    assert hub.kernel("student2").run(has) == "['cowsay', 'numpy']"
    hub.stop("student2")

    assert course.act("change-packages", packages="tabulate") == DONE
    until_built(course)
    hub.start("student2", profile=f"{course.name}:rtx2080ti-share")
    assert hub.kernel("student2").run(has) == "['tabulate', 'numpy']"
    assert hub.kernel("student1").run(f"import tqdm; {has}") == "['cowsay', 'numpy']"


def test_packages_and_grading_in_the_courses_image(hub, courses):
    course = courses(image="base")
    course.enrol("student1")
    assert course.act("change-packages", packages="cowsay") == DONE
    in_image = "import cowsay, os; assert os.environ['APPTAINER_NAME']"
    one = Assignment(course, uploads=[("task.ipynb", notebooks.source(first_test=in_image))])
    until_graded(one)
    assert "gets 4 of the 4" in one.page()
    hub.start("student1", profile=f"{course.name}:rtx2080ti-share")
    assert hub.kernel("student1").run(f"{in_image}; print('both')") == "both"
