"""However a job ends or moves, its owner is told, or the notebook follows."""

import pytest
from playwright.sync_api import expect

from gpudesk_trial import cgroups
from support.trial import SHORT_TIMERS
from support.waiting import holds, until

pytestmark = pytest.mark.usefixtures("quick_hub")
# The kernel's killer takes the server first, as it would a server that had itself grown.
EAT_MEMORY = """
import os
open(f"/proc/{os.getppid()}/oom_score_adj", "w").write("1000")
hoard = [b"x" * 2**28 for _ in range(20)]
"""


def test_a_job_that_dies_before_jupyter_shows_its_exit_code_and_log(trial, hub, visit):
    student = visit("student1")
    with trial.at_job_start("student1", "echo '<b>no such module</b>' >&2; exit 3"):
        student.launch("rtx2080ti")
        expect(student.page.locator("main")).to_contain_text("exit code 3 before Jupyter answered")
    expect(student.page.locator("pre")).to_have_text("<b>no such module</b>")
    student.screenshot("failed-start")
    student.page.get_by_role("link", name="Start a notebook").click()
    student.launch("rtx2080ti")
    student.until_in_lab()


def test_the_home_page_says_how_a_notebook_ended(trial, hub, visit):
    jobs = {name: hub.submit(name) for name in ("student1", "student2", "student3")}
    hub.submit("student4", profile="cpu")
    hub.submit("faculty1", profile="a6000")
    for name in (*jobs, "student4", "faculty1"):
        hub.until_ready(name)
    student = visit("student2")
    student.open_notebook(hub, "student2")
    expected = {
        "student1": "cancelled from outside",
        "student2": "reached its time limit",
        "student3": "crashed with exit code 137",
        "student4": "ran out of memory",
        "faculty1": "node that your notebook ran on failed",
    }
    with trial.without("c2"):
        trial.run("scancel", jobs["student1"])
        trial.run("scontrol", "update", f"job={jobs['student2']}", "endtime=now+20")
        hub.kernel("student3").send("import os; os.kill(os.getppid(), 9)")
        if cgroups.claimed():
            hub.kernel("student4").send(EAT_MEMORY)
        else:
            # Without cgroups Slurm enforces no memory limit, so its report is injected.
            with trial.wrapped(
                "squeue", f'$real "$@" | sed "/^{hub.job_id("student4")}\\x1f/s/RUNNING/OUT_OF_MEMORY/"'
            ):
                hub.until_gone("student4")
        expect(student.page.get_by_role("dialog")).to_be_visible(timeout=90_000)
        assert "It reached its time limit" in student.page.get_by_role("dialog").inner_text()
        for name in expected:
            hub.until_gone(name)
    trial.restart("hub")
    for name, words in expected.items():
        assert words in hub.home(name)
    until(lambda: trial.jobs() == [])
    student.open("/hub/home")
    student.screenshot("home-ended")
    hub.start("faculty1", profile="a6000")
    assert "failed" not in hub.home("faculty1")


def test_a_suspended_notebook_is_kept_even_across_a_hub_restart(trial, hub):
    job_id = hub.start("student1")
    kernel = hub.kernel("student1")
    kernel.run("kept = 42")
    session, _ = hub.log_in("student1")
    trial.run("scontrol", "suspend", job_id)
    trial.restart("hub")
    until(lambda: "has suspended the job" in session.get(f"{trial.url}/hub/home").text)
    assert hub.log_in("student1")[1].url.endswith("/hub/home")
    trial.run("scontrol", "resume", job_id)
    assert (kernel.run("print(kept)"), hub.job_id("student1")) == ("42", job_id)


def test_a_preempted_notebook_is_followed_to_another_node(trial, hub, visit):
    with trial.preemption():
        job_id = hub.start("faculty1")
        trial.sbatch("faculty2", "--qos=test-urgent", "--gres=gpu:8")
        until(lambda: not hub.is_ready("faculty1"))
        faculty = visit("faculty1")
        expect(faculty.page.locator("#notes")).to_contain_text("put it back in the queue")
        trial.run("scontrol", "update", f"job={job_id}", "partition=a6000", "gres=gpu:1")
        faculty.until_in_lab()
        assert hub.kernel("faculty1").run("import socket; print(socket.gethostname())") == "c2"
        assert hub.job_id("faculty1") == job_id


def test_a_read_only_home_is_named(trial, hub):
    with trial.small_home("student5", "ro"):
        reply = hub.ask("student5", profile="cpu")
    assert (reply.status_code, "/home/student5 is read-only" in reply.text) == (400, True)
    assert trial.jobs() == []


def test_with_a_full_home_the_notebook_starts_so_that_its_owner_can_clean_up(trial, hub, visit):
    with trial.small_home("student5", "rw") as machines:
        for machine in machines:
            assert (
                "No space"
                in trial.attempt("sh", "-c", "cat /dev/zero >big", user="student5", on=machine).stderr
            )
        student = visit("student5")
        student.launch("cpu")
        student.until_in_lab()
        assert "home folder is full" in hub.home("student5")
        assert hub.kernel("student5").run("print(1 + 1)") == "2"
        assert hub.request("DELETE", "/user/student5/api/contents/big").status_code == 204
        file = {"type": "file", "format": "text", "content": "there is room again"}
        assert hub.request("PUT", "/user/student5/api/contents/new.txt", json=file).status_code == 201
        hub.stop("student5")


def test_lost_access_ends_cookies_tokens_and_notebooks(trial, hub, visit):
    disabled, expired, left, demoted = trial.new_people(*[["students"]] * 3, ["faculty", "students"])
    jobs = [hub.submit(name) for name in (disabled, expired, left, "student1")]
    hub.start(demoted, profile="a6000")
    hub.start(demoted, "second", gpus=2)
    sessions = {name: hub.log_in(name)[0] for name in (disabled, expired, left, demoted)}
    tokens = {name: hub.token(name) for name in sessions}
    typing = visit(left)
    hub.until_ready(left)
    typing.open_notebook(hub, left)
    expect(typing.run_cell("print('last', 'words')")).to_contain_text("last words")
    trial.ipa_calls(
        [
            ("user_disable", [disabled], {}),
            ("user_mod", [expired], {"krbprincipalexpiration": {"__datetime__": "20200101000000Z"}}),
            ("group_remove_member", ["students"], {"user": [left]}),
            ("group_remove_member", ["faculty"], {"user": [demoted]}),
        ]
    )
    until(lambda: [job["id"] for job in trial.jobs()] == [jobs[-1]], seconds=150)

    expect(typing.page.get_by_role("dialog")).to_contain_text("ran under. Your open files are saved.")
    assert "last words" in trial.run("cat", f"/home/{left}/work.ipynb")
    for name in (disabled, expired, left):
        until(lambda name=name: hub.api("GET", "user", tokens[name]).status_code == 403)
        assert "/hub/login" in sessions[name].get(f"{trial.url}/hub/home").url
    assert "has lost the rights" in sessions[demoted].get(f"{trial.url}/hub/home").text
    assert hub.ask(demoted, token=tokens[demoted], profile="a6000").status_code == 403


def test_only_notebook_jobs_that_no_server_owns_are_cancelled(trial, hub):
    def lookalike(comment):
        return trial.sbatch("faculty1", "--job-name=gpudesk-notebook", "--mem=1G", f"--comment={comment}")

    owned = hub.submit("student1")
    bystanders = [
        lookalike(comment) for comment in ("gpudesk:salzburg:run:0123", "gpudesk:other:notebook:0123", "")
    ]
    copycat = lookalike(trial.job_of("student1")["comment"])
    orphan = lookalike("gpudesk:salzburg:notebook:0123")
    grace = SHORT_TIMERS["backends.slurm.orphans.ORPHAN_GRACE_SECONDS"]
    holds(lambda: orphan in [job["id"] for job in trial.jobs()], grace / 3)
    until(lambda: [job["id"] for job in trial.jobs()] == [owned, *bystanders])
    for job_id in (orphan, copycat):
        assert f"Cancelling job {job_id} of faculty1: no server owns it" in trial.log("hub")


@pytest.mark.long
def test_batchspawners_prologue_carries_over(trial, hub):
    with trial.hub_setting("c.SlurmSpawner.req_prologue = 'export FROM_PROLOGUE=\"a {b} $USER\"'"):
        hub.start("student1")
        assert hub.kernel("student1").run("import os; print(os.environ['FROM_PROLOGUE'])") == "a {b} student1"
