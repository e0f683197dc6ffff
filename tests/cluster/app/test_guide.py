"""docs/administer/install.md, word for word, on a cluster that gpudesk did not build.

The second step needs the network, so the trial has run it while it was built. The others run here.
"""

import io
import re
import zipfile

import pytest
from playwright.sync_api import expect

from gpudesk_trial import cluster, freeipa
from gpudesk_trial.configuration import PROXY_PORT
from gpudesk_trial.foreign import guide
from gpudesk_trial.layout import GUIDES_VENV
from gpudesk_trial.machines import INTERFACE
from support.courses import IN_THREE_WEEKS
from support.paths import CHECKOUT
from support.waiting import until

SITE = "foreign"
BARE = True
EVERY_SLURM = True
SHARES_JOBS = True

CERTIFICATE = """
    mkdir /etc/gpudesk; cd /etc/gpudesk
    openssl req -x509 -newkey rsa:2048 -nodes -days 90 -subj /CN=hub.test -keyout tls.key -out tls.crt \\
        -addext 'subjectAltName=DNS:hub.test,DNS:*.hub.test'
"""
WHAT_THE_SITE_OWNS = {
    "running jobs": "squeue --noheader --name=site-work --sort=i --format='%A %u %a %T %N %S %e'",
    "files": "cat /opt/slurm/etc/*.conf /opt/slurm/etc/job_submit.lua",
    "partitions": "scontrol --oneliner show partition",
    "default accounts": "sacctmgr -nP show user format=user,defaultaccount,adminlevel "
    "physicist1,physicist2,chemist1,chemist2,instructor1,student1,student2",
    "associations": "sacctmgr -nP show association cluster=campus account=root,science,physics,chemistry,teaching",
    "QOS": "sacctmgr -nP show qos",
    "second cluster": "sacctmgr -nP show association cluster=institute",
}
PANEL = ".gpudesk-panel"


def sites_own(trial):
    return {what: trial.run("sh", "-ec", command) for what, command in WHAT_THE_SITE_OWNS.items()}


def whole_accounting(trial):
    dump = (
        "for cluster in campus institute; do sacctmgr dump $cluster file=/tmp/dump >&2; cat /tmp/dump; done"
    )
    return sorted(trial.run("sh", "-ec", f"{dump}; rm /tmp/dump").splitlines())


@pytest.fixture(scope="module")
def before(trial, site):
    if INTERFACE.path("/etc/gpudesk").exists():
        trial.start_afresh(site, bare=True)
    return sites_own(trial), whole_accounting(trial)


@pytest.fixture(scope="module")
def url(trial, before):
    """Of the hub that the guide has set up."""
    url = trial.url.replace("http://127.0.0.1", "https://hub.test")
    trial.run("sh", "-ec", CERTIFICATE)
    try:
        with trial.forwarded(PROXY_PORT, trial.port):
            guide.follow({"URL": url})
            yield url
    finally:
        if not cluster.is_bare():
            uninstall(trial)


def uninstall(trial):
    trial.cancel_every_job()
    trial.run("gpudesk", "hub", "uninstall", "--yes", stdin=f"{freeipa.ADMIN_PASSWORD.read_text()}\n")


@pytest.fixture
def sign_in(visit, url):
    def sign_in(name):
        person = visit(ignore_https_errors=True)
        person.url = url
        person.log_in(name)
        return person

    return sign_in


def stop(trial, person, name):
    person.stop_server()
    until(lambda: not trial.jobs(name))


def test_a_student_without_a_home_gets_a_cell_on_the_right_gpu(trial, url, sign_in):
    assert not INTERFACE.path("/home/student2").exists()
    student = sign_in("student2")
    student.screenshot("after-the-guide")
    student.launch("a100")
    student.until_in_lab()
    assert student.page.url.startswith(url.replace("//", "//student2.") + "/user/student2/")
    expect(student.page.locator(PANEL)).to_contain_text("A100")
    cell = """
        !echo $USER in $PWD on $(hostname)
        !squeue --me --noheader --format='%a %q' 2>/dev/null
        !bash -c 'module load cuda; echo $CUDA_HOME'
    """
    expect(student.run_cell(re.sub(r"(?m)^\s+", "", cell))).to_contain_text(
        re.compile(r"student2 in /home/student2 on gpu02\s*teaching taught\s*/opt/apps/cuda/12.4")
    )
    assert "AdminComment=campus filter" in trial.run(
        "scontrol", "show", "job", trial.job_of("student2")["id"]
    )
    student.screenshot("foreign-notebook")
    stop(trial, student, "student2")


def test_a_course_goes_from_its_roster_to_its_hand_ins_within_its_gpu_hours(trial, sign_in):
    instructor, folder = sign_in("instructor1"), "/data/courses/ml"
    page = instructor.page
    page.get_by_role("link", name="Courses").click()
    fields = {"Title": "Machine learning", "Short name": "ml", "Last day": IN_THREE_WEEKS, "GPU hours": "3"}
    for label, text in fields.items():
        page.get_by_label(label).first.fill(text)
    page.get_by_role("button", name="Create the course").click()
    # Known to the site's Slurm, only to its FreeIPA, and to neither.
    page.locator("[name=pasted]").fill("student1\nstudent6\nnewcomer@example.edu")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#new")).to_contain_text("newcomer")
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#counts")).to_contain_text("3 enrolled")
    expect(page.locator('[data-busy="False"]')).to_be_attached()
    until(
        lambda: (
            not trial.attempt("sh", "-c", f"echo 6 >{folder}/material/task", user="instructor1").returncode
        )
    )

    student = sign_in("student6")
    student.launch("ml:a100", hours=1)
    student.until_in_lab()
    expect(student.page.locator(PANEL)).to_contain_text("A100")
    work = f"!expr $(cat {folder}/material/task) '*' 7 | tee {folder}/hand-in/student6/answer"
    expect(student.run_cell(work)).to_contain_text("42")
    expect(page.locator("[data-student=student6]")).to_contain_text("0 of 3")
    student.screenshot("foreign-course-notebook")
    instructor.screenshot("foreign-course")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the hand-in folders").click()
    with zipfile.ZipFile(io.BytesIO(download.value.path().read_bytes())) as packed:
        assert [packed.read(name) for name in packed.namelist() if name.endswith("answer")] == [b"42\n"]
    stop(trial, student, "student6")

    # Slurm holds batch jobs to the hours too.
    in_course = ["--account=gpudesk.course.ml", "--partition=gpu", "--gres=gpu:1"]
    too_long, fitting = (trial.sbatch("student1", *in_course, f"--time={hours}:00:00") for hours in (4, 2))
    waits, runs = trial.states(too_long, fitting)
    assert (waits.startswith("Assoc"), runs) == (True, "RUNNING")
    trial.run("scancel", fitting)
    more = ["--gpu-hours=3", f"--until={IN_THREE_WEEKS}", "--reason=A thesis"]
    assert "You have given" in trial.run("gpudesk", "exception", "add", "student1", *more).partition(".")[0]
    until(lambda: trial.states(too_long) == ["RUNNING"], 90)
    trial.cancel_every_job()


def test_maintenance_that_only_the_sites_administrators_may_book_says_so(trial, sign_in):
    admin = sign_in("admin1")
    admin.open("/services/gpudesk/maintenance")
    fields = {"From": f"{IN_THREE_WEEKS}T08:00", "To": f"{IN_THREE_WEEKS}T12:00", "Reason": "New disks"}
    for label, text in fields.items():
        admin.page.get_by_label(label, exact=True).first.fill(text)
    admin.page.get_by_role("button", name="Book it").click()
    expect(admin.page.get_by_role("alert")).to_contain_text("use scontrol, and announce it")
    assert "maintenance" not in trial.run("scontrol", "show", "reservation")


@pytest.mark.long
def test_a_students_page_can_do_nothing_as_an_admin_who_opens_it(trial, url, sign_in):
    student, admin = sign_in("student3"), sign_in("admin1")
    student.launch("gpu")
    student.until_in_lab()
    expect(student.page.locator(PANEL)).to_contain_text("T4")
    expect(student.run_cell("!hostname")).to_contain_text("gpu01")
    admin.open("/services/gpudesk/audit")
    expect(admin.page.get_by_role("heading", level=1)).to_contain_text("Audit")
    admin.open("/hub/home")
    logins = {c["name"]: c["domain"] for c in admin.page.context.cookies() if c["name"].startswith("__Host-")}
    assert logins == {"__Host-jupyterhub-hub-login": "hub.test", "__Host-service-gpudesk": "hub.test"}

    own_url = url.replace("//", "//student3.")
    admin.open("/user/student3/lab")
    admin.page.get_by_role("button", name="Authorize").click()
    admin.until_in_lab()
    assert admin.page.url.startswith(own_url)
    read = "url => fetch(url, {credentials: 'include'}).then(reply => reply.status, () => 'blocked')"
    for path in ("/hub/api/users", "/hub/admin", "/services/gpudesk/api/me"):
        assert admin.page.evaluate(read, url + path) == "blocked", path
    assert admin.page.evaluate(read, f"{own_url}/hub/api/users") == 403
    admin.page.close()
    stop(trial, student, "student3")


def test_what_was_installed_is_what_was_tested(trial):
    pins = {line.partition(" ")[0] for line in (CHECKOUT / "constraints.txt").read_text().splitlines()}
    installed = trial.run(f"{GUIDES_VENV}/bin/pip", "freeze", "--exclude=gpudesk").lower()
    installed = re.sub(r"[._](?=.*==)", "-", installed)
    assert "jupyterhub==" in installed
    assert set(installed.split()) <= pins


def test_the_sites_own_people_and_second_cluster_notice_nothing(trial, before, url):
    assert sites_own(trial) == before[0]
    for name, account in {"physicist1": "physics", "chemist1": "chemistry", "student1": "teaching"}.items():
        job_id = trial.sbatch(name)
        assert trial.states(job_id) == ["RUNNING"]
        shown = trial.run("scontrol", "show", "job", job_id)
        assert f"Account={account} " in shown and "AdminComment=campus filter" in shown
    assert "Campus rule" in trial.refusal("student1", "--exclusive")
    trial.cancel_every_job()


def test_an_uninstall_leaves_slurm_as_it_was(trial, before, url):
    uninstall(trial)
    assert (sites_own(trial), whole_accounting(trial)) == before
