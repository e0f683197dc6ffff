"""From a class list to a working class, and what a roster must never do."""

import io
import re
import time
import zipfile
from datetime import UTC, date, datetime, timedelta

import pytest
from playwright.sync_api import expect

from support.browser import look
from support.courses import DONE, IN_THREE_WEEKS, SETTINGS, Course, new_name
from support.trial import OWN_LIMIT
from support.waiting import until

PASSWORD = "A new password, 2 words longer"


@pytest.fixture
def courses(hub):
    """Makes courses, and ends them afterwards, so that no other test meets their cards or their labs."""
    made = []

    def course(*arguments, **settings):
        made.append(Course(hub, *arguments, **settings))
        return made[-1]

    yield course
    hub.stop_all()
    for each in made:
        each.end(days_ago=31)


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


def entry(trial, login):
    return trial.ipa("user_show", login, all=True)["result"]


def expiry(trial, login):
    moment = entry(trial, login).get("krbprincipalexpiration")
    return moment and datetime.strptime(moment[0]["__datetime__"], "%Y%m%d%H%M%S%z")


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
        page.get_by_role("button", name="Download the hand-ins").click()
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


def test_unclear_columns_are_picked(visit, courses):
    course, instructor = courses(), visit("instructor1")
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
    assert "5 MB" in course.act("preview-roster", pasted="student1\n" * 600_000)[1]


def test_an_instructor_reaches_only_their_own_courses_and_the_sites_caps(trial, hub, courses):
    course = courses(assistants="student9")
    course.enrol("student1")
    actions = ["change-course", "preview-roster", "confirm-roster", "book-lab", "add-hours", "stop-notebook"]
    for user in ("instructor2", "student1"):
        assert hub.page(user, course.path).status_code == 403
        for action in [*actions, "reset-password", "passwords", "pack-hand-ins"]:
            assert course.act(action, user, student="student1")[0] == 403, (user, action)
    assert course.name not in hub.page("instructor2", "courses").text
    assert course.act("add-hours", "student9", student="student1", hours=1) == DONE
    assert (
        course.act("change-course", "student9", **SETTINGS)[0]
        == course.act("passwords", "student9")[0]
        == 403
    )
    assert hub.act("student9", "courses", "create-course", name=new_name(), **SETTINGS)[0] == 403
    assert course.act("stop-notebook", student="student2")[0] == 403

    for change in [{"gpu_hours": 41}, {"profiles": "a6000"}, {"last_day": "2099-01-01"}, {"image": "other"}]:
        assert course.act("change-course", **SETTINGS | change)[0] in (400, 403), change
    assert "may give 40" in course.act("add-hours", student="student1", hours=36)[1]

    hub.start("instructor1", profile="cpu")
    notebooks_token = hub.kernel("instructor1").run("import os; print(os.environ['JUPYTERHUB_API_TOKEN'])")
    assert hub.request("GET", f"/services/gpudesk/{course.path}", notebooks_token).status_code == 403

    session, _ = hub.log_in("instructor1")
    assert session.get(f"{trial.url}/services/gpudesk/{course.path}").ok
    forged = {"action": "add-hours", "student": "student1", "hours": 1}
    assert session.post(f"{trial.url}/services/gpudesk/{course.path}", data=forged).status_code == 403


def test_no_roster_touches_an_existing_account_or_group(trial, hub, courses, logins):
    (made,), taken = logins(1), new_name()
    trial.ipa("group_add", f"course-{taken}")
    assert "did not make" in hub.act("instructor1", "courses", "create-course", name=taken, **SETTINGS)[1]
    trial.ipa("group_del", f"course-{taken}")

    course, rival = courses(), courses("instructor2")
    before = {name: entry(trial, name) for name in ("faculty1", "admin1", "student1")}
    listed = [*before, made, "admin", "svc-gpudesk-worker", "slurm"]
    shown = course.preview("login,group\n" + "".join(f"{name},faculty\n" for name in listed))
    assert shown.count("not a person's account") == 2
    course.confirm()
    course.until_applied()
    assert re.search("slurm.*reserved for the system", course.page(), re.S)
    for name, old in before.items():
        now = entry(trial, name)
        assert [now.get(key) for key in ("krblastpwdchange", "krbprincipalexpiration")] == [
            old["krblastpwdchange"],
            None,
        ]
        assert set(now["memberof_group"]) - set(old["memberof_group"]) == {f"course-{course.name}"}
        assert "did not make" in course.act("reset-password", student=name)[1]
    assert set(entry(trial, made)["memberof_group"]) == {"ipausers", f"course-{course.name}"}
    assert list(course.passwords()) == [made]

    rival.enrol(made)
    assert "did not make" in rival.act("reset-password", student=made)[1]
    assert "rights beyond this course" in course.act("reset-password", student=made)[1]


def test_two_courses_give_one_gpu_and_only_their_own_cards(trial, hub, courses):
    whole, shared = courses(profiles="rtx2080ti"), courses(profiles="rtx2080ti-share")
    for course in (whole, shared):
        course.enrol("student3")
    assert "not open" in hub.refusal("student3", profile=f"{shared.name}:rtx2080ti")
    assert "not open" in hub.refusal("student4", profile=f"{whole.name}:rtx2080ti")
    assert "5 GPU hours" in hub.refusal("student3", profile=f"{whole.name}:rtx2080ti", hours=5)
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


def test_later_uploads_add_and_drop_and_the_end_closes_the_gpus_only(trial, hub, courses, logins):
    course, (stays, leaves, late) = courses(), logins(3)
    course.preview(f"login,email\n{stays},{stays}@example.edu\n{leaves},")
    course.confirm(passwords="mail")
    mailed = until(lambda: re.search(r"One-time password: (\S+)", trial.mail_to(stays)), every=1)[1]
    assert "change-password" in hub.log_in(stays, mailed)[1].url
    until(lambda: "nobody has yet: 1." in course.page())
    assert list(course.passwords()) == [leaves]
    ends = expiry(trial, stays).astimezone(trial.site.zone)
    assert abs(ends.date() - date.fromisoformat(IN_THREE_WEEKS) - timedelta(days=30)) <= timedelta(days=1)

    before = entry(trial, stays)
    assert re.search(
        f"Dropped: 1.*{leaves}.*New accounts: 1.*Already in the course: 1",
        course.preview(f"{stays}\n{late}"),
        re.S,
    )
    course.confirm()
    course.until_applied()
    assert entry(trial, stays)["krblastpwdchange"] == before["krblastpwdchange"]
    card = f"{course.name}:rtx2080ti"
    assert "not open" in hub.refusal(leaves, profile=card)
    assert trial.refusal(leaves, f"--account={course.account}", "--gres=gpu:1")
    assert hub.start(leaves, profile="cpu")

    trial.run("touch", f"/data/courses/{course.name}/hand-in/{late}/kept", f"/home/{late}/kept", user=late)
    tomorrow = str(date.today() + timedelta(days=2))
    assert (
        course.act("book-lab", profile="rtx2080ti", places=2, day=tomorrow, start="10:00", end="11:00")
        == DONE
    )
    course.end()
    assert "No reservations" in trial.run("scontrol", "show", "reservation")
    assert "not open" in hub.refusal(late, profile=card)
    assert trial.refusal(late, f"--account={course.account}", "--gres=gpu:1")
    assert trial.refusal(late, "--gres=gpu:1")
    assert abs(expiry(trial, late) - datetime.now(UTC) - timedelta(days=30)) < timedelta(hours=1)
    hub.start(late, profile="cpu")
    course.end(days_ago=31)
    assert "not active" in hub.refusal(stays, profile="cpu")
    trial.run("ls", f"/data/courses/{course.name}/hand-in/{late}/kept", f"/home/{late}/kept")


def test_a_later_roster_corrects_and_drops_and_says_so_first(trial, hub, visit, courses, logins):
    course, (mia, leaves) = courses(), logins(2)
    header, tom = "login,email,first name,last name", f"{leaves},,Tom,Vik"
    course.preview(f"{header}\n{mia},typo-{mia}@example.edu,Mia,Holn\n{tom}\nstudent1,,,")
    course.confirm(passwords="mail")
    astray = until(lambda: re.search(r"One-time password: (\S+)", trial.mail_to(f"typo-{mia}")), every=1)[1]
    folder = f"/data/courses/{course.name}"
    trial.run("sh", "-c", f"echo 42 >{folder}/hand-in/{leaves}/answer", user=leaves)
    hub.start(leaves, profile=f"{course.name}:rtx2080ti-share")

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
    mailed = until(lambda: re.search(r"One-time password: (\S+)", trial.mail_to(mia)), every=1)[1]
    assert "change-password" in hub.log_in(mia, mailed)[1].url
    assert "change-password" not in hub.log_in(mia, astray)[1].url
    assert [entry(trial, mia)[key] for key in ("mail", "cn")] == [[f"{mia}@example.edu"], ["Mia Holm"]]

    assert trial.run("cat", f"{folder}/hand-in/{leaves}/answer", user=leaves) == "42"
    assert "Permission denied" in trial.attempt("ls", f"{folder}/material", user=leaves).stderr
    assert course.stored_passwords() == 0
    assert "get a new one-time password" in course.preview(f"{header}\n{tom}", only_add="on")
    course.confirm()
    course.until_applied()
    assert "change-password" in hub.log_in(leaves, course.passwords()[leaves])[1].url


def test_settings_name_the_labs_that_they_cancel_before_they_do(trial, hub, visit, courses):
    course, day = courses(), date.today() + timedelta(days=2)
    course.enrol("student1")
    times = {"day": day, "start": "10:00", "end": "11:00", "weekly": "on"}
    assert course.act("book-lab", profile="rtx2080ti", places=1, **times) == DONE
    status, said = course.act("change-course", **SETTINGS | {"profiles": "rtx2080ti-share"})
    assert (status, "cancel 3 labs" in said) == (409, True)
    assert course.act("add-hours", student="student1", hours=5) == DONE
    job = trial.sbatch("student1", f"--account={course.account}", "--gres=gpu:1", "--time=5")

    instructor = visit("instructor1")
    page = instructor.page
    instructor.open(f"/services/gpudesk/{course.path}")
    page.locator("#settings summary").click()
    page.get_by_label("Last day").fill(str(day))
    page.get_by_label("for each student").fill("40")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text(
        re.compile(f"cancel 2 labs.*{day + timedelta(weeks=1)} 10:00")
    )
    look(instructor, "cancel-labs")
    assert trial.run("scontrol", "show", "reservation").count("gpudesk-lab-") == 3
    page.get_by_role("button", name="Save, and cancel these labs").dblclick()
    expect(page.get_by_text("2 labs cancelled")).to_be_visible()
    course.until_applied()
    assert trial.run("scontrol", "show", "reservation").count("gpudesk-lab-") == 1

    row = page.locator("[data-student=student1]")
    expect(row).to_contain_text(re.compile("batch job runs on.* of 40", re.S))
    assert "billing=2400000" in trial.run(
        "sshare", "-P", f"--account={course.account}", "--users=student1", "--format=GrpTRESMins"
    )
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
    row.get_by_role("button", name="Stop").click()
    expect(page.get_by_text(f"Job {job} of student1 is cancelled")).to_be_visible()
    assert asked[0].startswith(f"Cancel batch job {job}")


def test_an_invitation_ends_for_whoever_leaves_the_staff(trial, hub, visit, courses):
    owner, disabled = trial.new_people(["instructors", "students"], ["students"], in_slurm=False)
    course = courses(owner, assistants=f"student8 student9 {disabled}")
    course.enrol("student1")
    student, assistant = visit("student1"), visit("student9")
    hub.start("student1", profile=f"{course.name}:rtx2080ti-share")
    student.open("/hub/home")
    student.page.get_by_role("button", name="Invite the course's staff").click()
    expect(student.page.get_by_role("button", name="End the invitation")).to_be_visible()

    def guests():
        return {share["user"]["name"] for share in hub.api("GET", "shares/student1/").json()["items"]}

    def lists_files():
        """At a new address each time, as the browser would answer from its cache."""
        return assistant.page.goto(f"{trial.url}/user/student1/api/contents?{new_name()}").ok

    assert guests() == {owner, "student8", "student9", disabled}
    assistant.open("/user/student1/lab")
    assistant.page.get_by_role("button", name="Authorize").click()
    assistant.page.wait_for_url("**/user/student1/lab**", wait_until="commit")
    assert lists_files()
    assert course.act("change-course", **SETTINGS, assistants=f"student8 {disabled}") == DONE
    course.owner = "admin1"
    trial.ipa("user_disable", disabled)
    trial.ipa("group_remove_member", "instructors", user=[owner])
    until(lambda: guests() == {"student8"}, every=1)
    until(lambda: not lists_files(), every=1)
    for former in ("student9", owner):
        until(
            lambda user=former: trial.attempt("ls", f"/data/courses/{course.name}", user=user).returncode,
            every=1,
        )
    course.end()
    until(lambda: not guests(), every=1)


def test_a_roster_is_finished_after_a_crash_and_an_outage_and_32_run_at_once(trial, hub, courses, logins):
    course, students = courses(), logins(32)
    course.preview("\n".join(students))
    course.confirm()
    until(lambda: re.search('<progress [^>]*value="[1-9]', course.page()))
    trial.kill("worker")
    with trial.without("freeipa"):
        trial.start("worker")
        until(lambda: "cannot be reached" in course.page(), every=1)
    course.until_applied()
    assert "32 enrolled" in course.page()
    passwords = course.passwords()
    assert passwords.keys() == set(students)
    assert all("change-password" in hub.log_in(name, passwords[name])[1].url for name in students[::10])

    assert "New accounts" not in course.preview("\n".join(students))
    log = len(trial.log("worker"))
    course.confirm()
    course.until_applied()
    assert "sacctmgr" not in trial.log("worker")[log:]
    assert course.passwords() == passwords

    for name in students:
        hub.submit(name, profile=f"{course.name}:rtx2080ti-share")
    until(lambda: [server["ready"] for server in hub.servers().values()] == [True] * 32, seconds=240, every=2)
    assert "(4/4,4/4,4/4,4/4,4/4,4/4,4/4,4/4)" in trial.run(
        "sinfo", "-h", "--nodes=c1", "--Format=GresUsed:200"
    )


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

    long_job = trial.fill()
    assert "Jobs that are running on c1 may last until" in book(time.time() + 90, 5)[1]
    assert "holds 8 such notebooks" in book(time.time() + 90, 5, places=9)[1]
    trial.run("scancel", long_job)
    busy = trial.sbatch("faculty2", "--gres=gpu:8", "--mem=1G", "--time=1", script="sleep 20")
    until(lambda: trial.states(busy) == ["RUNNING"])
    start = int(time.time()) + 62
    assert book(start, 20) == DONE
    assert "has a lab" in book(start + 60, 5)[1]
    rival = courses("instructor2")
    when = datetime.fromtimestamp(start + 120, trial.site.zone)
    times = {"day": when.date(), "start": f"{when:%T}", "end": f"{when + timedelta(minutes=5):%T}"}
    assert "c1 is booked from" in rival.act("book-lab", profile="rtx2080ti", places=1, **times)[1]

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


def test_an_administrator_does_the_same_on_the_command_line(trial, courses, logins):
    name, (new,) = new_name(), logins(1)

    def run(command, *arguments):
        return trial.run("gpudesk", "course", command, name, *arguments)

    run(
        "create",
        "--owner=instructor1",
        f"--last-day={IN_THREE_WEEKS}",
        "--profiles=rtx2080ti",
        "--gpu-hours=3",
    )
    courses(name=name)
    with trial.file("/tmp/roster.csv", f"login\n{new}\nstudent5\n"):
        assert re.search(f"new +{new}", run("roster", "/tmp/roster.csv"))
        assert new not in run("show")
        run("roster", "/tmp/roster.csv", "--confirm")
    assert f'"{new}"' in run("passwords")
    assert "--again" in trial.attempt("gpudesk", "course", "passwords", name).stderr
    assert f'"{new}"' in run("passwords", "--again")
    run("change", "--gpu-hours=5")
    run("add-hours", new, "2")
    day = date.today() + timedelta(days=2)
    run(
        "book-lab",
        "--profile=rtx2080ti",
        "--places=2",
        f"--day={day}",
        "--start=10:00",
        "--end=12:00",
        "--weekly",
    )
    assert trial.run("scontrol", "show", "reservation").count(f"gpudesk-lab-{name}") == 3
    run("cancel-lab", f"{day + timedelta(weeks=1)} 10:00", "--and-later")
    shown = run("show")
    assert re.search(f"{new} +never .* of 7", shown)
    assert re.findall(r"Lab from (.*) to", shown) == [f"{day} 10:00"]
    refused = trial.attempt("gpudesk", "course", "change", name, "--profiles=rtx2080ti-share")
    assert re.search(f"cancel 1 lab .*{day} 10:00.*--cancel-labs", refused.stderr, re.S)
    assert "Lab from" in run("show")
    run("change", "--profiles=rtx2080ti-share", "--cancel-labs")
    assert "Lab from" not in run("show")
    assert name in trial.run("gpudesk", "course", "list")
    assert "Run this as root" in trial.attempt("gpudesk", "course", "list", user="student1").stderr
