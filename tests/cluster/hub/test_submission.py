"""One request makes one job, whatever goes wrong on the way to Slurm."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import requests
from playwright.sync_api import expect

from gpudesk_trial.machines import INTERFACE
from support.trial import TIMED_OUT
from support.waiting import until

# Holds sbatch up until the test lets it go.
GATED = 'touch ~/called; while [ ! -e ~/go ]; do sleep 0.1; done; rm ~/called ~/go; exec $real "$@"'


def submitted_since(trial, marker, user):
    listed = trial.run("squeue", "--states=all", "--noheader", "--format=%A", f"--user={user}").split()
    return [job_id for job_id in listed if int(job_id) > int(marker)]


@pytest.fixture
def marker(trial):
    """A job id below all that the test will make."""
    return trial.sbatch("faculty2", script="true")


def ask_without_waiting(hub, path):
    with suppress(requests.ReadTimeout):
        hub.api("POST", path, json={"profile": "rtx2080ti"}, timeout=0.5)


def test_the_job_of_an_sbatch_that_timed_out_is_adopted(trial, hub, marker):
    blocker = trial.fill()
    with trial.wrapped("sbatch", f'$real "$@" >/dev/null; {TIMED_OUT}'):
        job_id = hub.submit("student1")
    trial.run("scancel", blocker)
    hub.until_ready("student1")
    assert submitted_since(trial, marker, "student1") == [job_id]


@pytest.mark.long
def test_a_hub_killed_during_sbatch_finds_the_job_again(trial, hub, marker):
    trial.fill()
    with trial.wrapped("sbatch", '$real "$@"; touch ~/called; sleep 3'):
        ask_without_waiting(hub, "users/student1/server")
        until(INTERFACE.path("/home/student1/called").exists)
        trial.kill("hub")
    INTERFACE.path("/home/student1/called").unlink()
    trial.start("hub")
    assert [until(lambda: hub.job_id("student1"))] == submitted_since(trial, marker, "student1")


def test_double_clicks_and_two_tabs_make_one_job(trial, hub, visit, marker):
    with ThreadPoolExecutor() as threads:
        replies = list(threads.map(lambda _: hub.ask("student1", profile="rtx2080ti"), range(5)))
    assert {reply.status_code for reply in replies} <= {201, 202}
    assert len(submitted_since(trial, marker, "student1")) == 1

    trial.fill(gpus=7)
    tabs = [visit("student2"), visit("student2")]
    tabs[0].card("rtx2080ti").get_by_role("button").first.dblclick()
    tabs[1].launch("rtx2080ti")
    for tab in tabs:
        expect(tab.page.locator("#headline")).to_contain_text("place 1")
    assert len(submitted_since(trial, marker, "student2")) == 1


@pytest.mark.parametrize("server", ["", pytest.param("second", marks=pytest.mark.long)])
def test_cancelling_during_submission_leaves_no_job(trial, hub, marker, server):
    with trial.wrapped("sbatch", GATED):
        ask_without_waiting(hub, f"users/student1/{'servers/second' if server else 'server'}")
        until(INTERFACE.path("/home/student1/called").exists)
        hub.stop("student1", server)
        INTERFACE.path("/home/student1/go").touch()
        until(lambda: submitted_since(trial, marker, "student1") and not trial.jobs("student1"))
    assert hub.start("student1", server) == trial.job_of("student1")["id"]


@pytest.mark.long
def test_cancel_on_a_named_servers_queue_page_cancels_that_server(trial, hub, visit):
    default = hub.start("faculty1")
    trial.fill("a6000", gpus=3)
    faculty = visit("faculty1")
    faculty.open("/hub/spawn/faculty1/big")
    faculty.launch("a6000")
    expect(faculty.page.locator("#headline")).to_contain_text("place 1")
    faculty.page.get_by_role("button", name="Cancel").click()
    faculty.page.wait_for_url("**/hub/home")
    assert (trial.job_of("faculty1")["id"], hub.is_ready("faculty1")) == (default, True)
    assert hub.start("faculty1", "big", profile="cpu")


def test_slurms_rejections_come_in_plain_words(trial, hub, visit, no_worker):
    name = trial.new_person("students", in_slurm=False)
    student = visit(name)
    student.launch("rtx2080ti")
    expect(student.page.locator("main")).to_contain_text("Slurm does not list you")
    expect(student.page.locator("main")).to_contain_text("gpudesk doctor")
    trial.run("gpudesk", "policy", "apply")

    trial.run("sacctmgr", "-i", "modify", "user", name, "set", "GrpSubmitJobs=0")
    reply = hub.ask(name, profile="rtx2080ti")
    assert (reply.status_code, "as many jobs in Slurm as you may" in reply.text) == (400, True)
    trial.run("sacctmgr", "-i", "modify", "user", name, "set", "GrpSubmitJobs=-1")
    trial.run("scontrol", "update", "partition=rtx2080ti", "state=inactive")
    try:
        reply = hub.ask(name, profile="rtx2080ti")
    finally:
        trial.run("scontrol", "update", "partition=rtx2080ti", "state=up")
    assert (reply.status_code, "closed for now" in reply.text) == (400, True)
    assert hub.start(name)


@pytest.mark.long
def test_more_than_a_hundred_wait_and_none_is_turned_away(trial, hub):
    trial.fill()
    names = trial.new_people(*[["students"]] * 27)
    wanted = [(name, server) for name in names for server in ("", "a", "b", "c")]
    for name in names:
        hub.api("POST", f"users/{name}")
    with ThreadPoolExecutor(len(wanted)) as threads:
        replies = list(threads.map(lambda key: hub.ask(*key, profile="rtx2080ti"), wanted))
    assert {reply.status_code for reply in replies} == {202}
    until(lambda: len(trial.jobs()) == 1 + 108, seconds=120)
    trial.restart("hub")
    servers = hub.servers()
    assert servers.keys() == set(wanted)
    until(lambda: len({model["state"].get("job_id") for model in hub.servers().values()} - {None}) == 108)
