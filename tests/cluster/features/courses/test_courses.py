"""From a class list to a working class, on the real FreeIPA and Slurm."""

import io
import re
import time
import zipfile
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from support.courses import DONE, IN_THREE_WEEKS, SETTINGS, new_name
from support.trial import OWN_LIMIT
from support.waiting import until

PASSWORD = "A new password, 2 words longer"


@pytest.fixture
def logins(trial):
    """Names for accounts that a course is to make."""

    def new_logins(count):
        names = [new_name("test-") for _ in range(count)]
        trial.made += names
        return names

    return new_logins


@pytest.fixture
def repository(trial):
    serve = """
        rm -rf /tmp/git; mkdir -p /tmp/git/exercises; cd /tmp/git/exercises
        git init -q; echo 'print(1)' >week1.py; git add .; git -c user.name=a -c user.email=a@b.test commit -qm one
        git daemon --detach --pid-file=/tmp/git/pid --reuseaddr --export-all --base-path=/tmp/git
    """
    trial.run("sh", "-ec", serve)
    yield "git://interface.cluster.test/exercises"
    trial.run("sh", "-c", "kill $(cat /tmp/git/pid)")


def test_from_an_upload_to_a_new_students_first_notebook(trial, hub, visit, courses, logins, repository):
    name, (new, other) = new_name(), logins(2)
    instructor = visit("instructor1")
    page = instructor.page
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("link", name="Courses").click()
    for label, text in {
        "Title": "Deep <b>Learning</b>",
        "Short name": name,
        "Last day": IN_THREE_WEEKS,
        "Assistants": "student9",
        "Material": repository,
    }.items():
        page.get_by_label(label).first.fill(text)
    page.get_by_label("A quarter of").check()
    page.get_by_label("Image").select_option("base")
    assert instructor.accessibility_violations("main") == []
    page.get_by_role("button", name="Create the course").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Deep <b>Learning</b>")
    course = courses(name=name)

    roster = (
        f"Teilnehmende;;\r\n\r\nNachname;Vorname;E-Mail-Adresse\r\nMüller;Jörg;{new}@example.edu\r\n"
        f"=1+1;<i>Zoë</i>;{other}@example.edu\r\nTrial;Student;STUDENT1@cluster.test\r\nOhne;Adresse;\r\n"
    )
    file = {"name": "liste.csv", "mimeType": "text/csv", "buffer": roster.encode("cp1252")}
    page.get_by_label("A file from").set_input_files(file)
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#new")).to_contain_text(re.compile(f"Jörg Müller.*{new}.*<i>Zoë", re.S))
    expect(page.locator("#joins")).to_contain_text("student1")
    expect(page.locator("#skipped")).to_contain_text("Ohne")
    assert instructor.accessibility_violations("main") == []
    instructor.screenshot("preview")
    assert trial.ipa("user_find", new)["count"] == 0
    page.get_by_label("Give me a sheet").check()
    page.get_by_role("button", name="Confirm").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the passwords").dblclick()
    sheet = download.value.path().read_text("utf-8-sig")
    assert '"\'=1+1"' in sheet
    page.reload()
    expect(page.get_by_text("stay on the sheet until")).to_be_visible()
    assert course.download("passwords").content.decode("utf-8-sig").split() == sheet.split()
    password = re.search(f'"{new}","(.*)"', sheet)[1]

    student = visit()
    student.page.goto(page.locator("#link").inner_text())
    student.page.get_by_label("Username").fill(new)
    student.page.get_by_label("Password:").fill(password)
    student.page.get_by_role("button", name="Sign in").click()
    for field, text in {"old": password, "new": PASSWORD, "again": PASSWORD}.items():
        student.page.locator(f"[name={field}]").fill(text)
    student.page.locator("[name=again]").press("Enter")
    card = student.card(f"{name}:rtx2080ti-share")
    expect(card).to_contain_text(re.compile("Deep <b>Learning.*32 of 32 free.*do not isolate memory", re.S))
    student.screenshot("launch-course")
    assert list(course.passwords()) == [other]
    student.launch(f"{name}:rtx2080ti-share")
    student.until_in_lab()
    expect(student.page.locator(".jp-DirListing")).to_contain_text("week1.py")
    assert trial.run("squeue", "--noheader", f"--user={new}", "--format=%a") == course.account

    kernel, folder = hub.kernel(new), f"/data/courses/{name}"
    seen = kernel.run(
        "import os; print(os.environ['APPTAINER_CONTAINER'], os.environ['XLA_PYTHON_CLIENT_MEM_FRACTION'])"
    )
    assert re.fullmatch(r"/data/images/base.* 0\.214", seen)
    kernel.run(f"open('{folder}/hand-in/{new}/answer.txt', 'w').write('42')")
    kernel.run("import os; open(f'/run/simulated-gpus/0/{os.getpid()}', 'w').write('4096 50')")
    expect(student.toast("your share is 2.8 GB")).to_be_visible()
    student.screenshot("share")
    row = page.locator(f"[data-student={new}]")
    expect(row).to_contain_text(re.compile(r"runs on c1\s*4.0 of 2.8 GB\s*over its share"))
    expect(page.locator("#counts")).to_contain_text(re.compile(r"3 enrolled,\s*[12] logged in,\s*1 running"))

    trial.run("sh", "-c", f"echo slides >{folder}/material/week1.txt", user="instructor1")
    assert trial.run("cat", f"{folder}/material/week1.txt", user=other) == "slides"
    assert trial.run("cat", f"{folder}/hand-in/{new}/answer.txt", user="student9") == "42"
    for user, command in [
        (other, f"touch {folder}/material/x"),
        (other, f"ls {folder}/hand-in/{new}"),
        ("student2", f"ls {folder}/material"),
    ]:
        assert "Permission denied" in trial.attempt(*command.split(), user=user).stderr
    trial.run("truncate", "-s", "1G", f"{folder}/hand-in/{other}/model.pt", user=other)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the hand-in folders").click()
    with zipfile.ZipFile(io.BytesIO(download.value.path().read_bytes())) as packed:
        assert [packed.read(path) for path in packed.namelist() if path.endswith(f"{new}/answer.txt")] == [
            b"42"
        ]
        assert f"{other}/model.pt" in packed.read("left out.txt").decode()

    assert not hub.request("GET", f"/user/{new}/api/contents", hub.token("instructor1")).ok
    student.open("/hub/home")
    student.page.get_by_role("button", name="Invite the course's staff").click()
    with page.context.expect_page() as opened:
        row.get_by_role("link", name="Enter").click()
    opened.value.get_by_role("button", name="Authorize").click()
    expect(opened.value.locator(".jp-DirListing")).to_be_visible()
    opened.value.close()
    assert instructor.accessibility_violations("main") == []
    instructor.screenshot("class")

    row.get_by_role("button", name="Add hours").click()
    expect(page.get_by_role("status")).to_contain_text("now has 12 GPU hours")
    assert "billing=720000" in trial.run("sshare", "-P", f"--users={new}", "--format=GrpTRESMins")
    row.get_by_role("button", name="Stop").click()
    hub.until_gone(new)
    assert hub.api("GET", "users/instructor1/shared").json()["items"] == []
    row.get_by_role("button", name="Reset password").dblclick()
    shown = page.locator("#password").inner_text()
    page.reload()
    expect(page.locator("#password")).to_have_text(shown)
    assert "change-password" in hub.log_in(new, shown)[1].url
    assert hub.page("student9", f"{course.path}?password={new}").status_code == 403

    page.get_by_role("link", name="Back to the course").click()
    page.get_by_role("link", name="Try the students' card").click()
    expect(instructor.card(f"{name}:rtx2080ti").locator("[name=gpus] option")).to_have_count(1)


@pytest.mark.long
def test_slurm_gives_a_student_of_two_courses_one_gpu_and_only_their_cards(trial, hub, courses):
    whole, shared = courses(profiles="rtx2080ti"), courses(profiles="rtx2080ti-share")
    for course in (whole, shared):
        course.enrol("student3")
    for course, flags in [
        (shared, "--gres=gpu:1"),
        (whole, "--gres=shard:1"),
        (whole, "-p a6000 -G1"),
        (whole, "-G1 -t 300"),
    ]:
        assert trial.refusal("student3", f"--account={course.account}", *flags.split())
    jobs = [
        trial.sbatch("student3", f"--account={whole.account}", "--gres=gpu:1"),
        trial.sbatch("student3", "--gres=gpu:1"),
    ]
    jobs.append(hub.submit("student3", profile=f"{shared.name}:rtx2080ti-share"))
    assert trial.states(*jobs) == ["RUNNING", OWN_LIMIT, OWN_LIMIT]


@pytest.mark.long
def test_an_assistant_who_leaves_the_staff_is_put_out_of_an_open_notebook(trial, hub, visit, courses):
    course = courses(assistants="student9")
    course.enrol("student1")
    student, assistant = visit("student1"), visit("student9")
    hub.start("student1", profile=f"{course.name}:rtx2080ti-share")
    student.open("/hub/home")
    student.page.get_by_role("button", name="Invite the course's staff").click()
    expect(student.page.get_by_role("button", name="End the invitation")).to_be_visible()

    def lists_files():
        """At a new address each time, as the browser would answer from its cache."""
        return assistant.page.goto(f"{trial.url}/user/student1/api/contents?{new_name()}").ok

    assistant.open("/user/student1/lab")
    assistant.page.get_by_role("button", name="Authorize").click()
    assistant.page.wait_for_url("**/user/student1/lab**", wait_until="commit")
    assert lists_files()
    assert course.act("change-course", **SETTINGS) == DONE
    until(lambda: not lists_files(), every=1)


@pytest.mark.long
def test_32_new_students_run_at_once_on_shares_and_have_no_gpu_outside_their_course(
    trial, hub, courses, logins
):
    course, students = courses(), logins(32)
    course.enrol(*students)
    assert trial.refusal(students[0], "--gres=gpu:1")
    for name in students:
        hub.submit(name, profile=f"{course.name}:rtx2080ti-share")
    until(lambda: [server["ready"] for server in hub.servers().values()] == [True] * 32, seconds=240, every=2)
    assert "(4/4,4/4,4/4,4/4,4/4,4/4,4/4,4/4)" in trial.run(
        "sinfo", "-h", "--nodes=c1", "--Format=GresUsed:200"
    )


@pytest.mark.long
def test_a_lab_on_a_busy_node_starts_on_time_and_outsiders_get_back_in(trial, hub, courses):
    course = courses()
    course.enrol("student1", "student2")

    def book(start, minutes, **more):
        begins = datetime.fromtimestamp(start, trial.site.zone)
        times = {
            "day": begins.date(),
            "start": f"{begins:%T}",
            "end": f"{begins + timedelta(minutes=minutes):%T}",
        }
        return course.act("book-lab", **{"profile": "rtx2080ti", "places": 2, **times, **more})

    busy = trial.sbatch("faculty2", "--gres=gpu:8", "--mem=1G", "--time=1", script="sleep 20")
    until(lambda: trial.states(busy) == ["RUNNING"])
    start = int(time.time()) + 62
    assert book(start, 20) == DONE
    outsider = trial.sbatch("faculty1", "--gres=gpu:8", "--mem=1G")
    notebook = hub.submit("student1", profile=f"{course.name}:rtx2080ti")
    batch = trial.sbatch("student2", f"--account={course.account}", "--gres=gpu:1", "--time=5")
    assert trial.states(trial.sbatch("faculty1", "-p", "a6000", "--gres=gpu:1")) == ["RUNNING"]
    hub.until_ready("student1", seconds=150)
    until(lambda: trial.states(notebook, batch) == ["RUNNING"] * 2)
    assert trial.states(outsider) != ["RUNNING"]
    started, ends = trial.run(
        "env", "SLURM_TIME_FORMAT=%s", "squeue", "-h", f"-j{notebook}", "-o%S %e"
    ).split()
    assert start <= int(started) < int(ends) <= start + 20 * 60

    # The lab's end is brought forward. Slurm ends its jobs at its next look, within half a minute.
    trial.run("scontrol", "update", f"reservation=gpudesk-lab-{course.name}-{start}", "EndTime=now+2seconds")
    until(lambda: trial.states(notebook, outsider) == [None, "RUNNING"], seconds=120, every=1)
