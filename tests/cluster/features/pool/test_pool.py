"""The GPU pool on real Slurm and FreeIPA. The fabric is the trial's stand-in for ExpEther Manager."""

import html
import json
import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from gpudesk.core import deployment
from gpudesk_trial.layout import inside
from gpudesk_trial.machines import INTERFACE
from gpudesk_trial.pool import FOLDER
from support.browser import look, send_thrice
from support.waiting import until

AT_REST = {"gpu1": None, "gpu2": None, "gpu3": "c2"}
WHOLE_NODE = "the whole node c2 (3 GPUs) out of service for everyone"
PAGE = "/services/gpudesk/pool"


def pool(trial, user, *arguments):
    return trial.run("gpudesk", "pool", *arguments, user=user)


def refusal(trial, user, *arguments):
    done = trial.attempt("gpudesk", "pool", *arguments, user=user)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done
    return done.stderr


def in_fabric(trial):
    """Where each GPU is, by the stand-in's own record."""
    cards = json.loads(INTERFACE.path(f"{FOLDER}/state.json").read_text())["cards"]
    groups = {card["id"]: card["group_id"] for card in cards}
    hosts = {groups[device]: name for device, name in trial.site.pool.hosts.items()}
    return {name: hosts.get(groups[gpu.device]) for name, gpu in trial.site.pool.gpus.items()}


def c2(trial):
    return trial.run("sinfo", "--noheader", "--nodes=c2", "--partition=a6000", "--format=%T: %E")


def sql(trial, statement):
    path = inside(str(deployment.database_file(trial.site)))
    with closing(sqlite3.connect(path, timeout=30)) as database, database:
        return database.execute(statement).fetchall()


@pytest.fixture(autouse=True)
def at_rest(trial, hub):
    """Each test finds no loan, and leaves none in the other tests' usage reports."""

    def clear():
        trial.start("fabric")
        trial.start("worker")
        for (loan,) in sql(trial, "SELECT id FROM pool_loans WHERE state IN ('asked', 'waiting', 'lent')"):
            hub.act("admin1", "pool", "return-loan", loan=loan)
        until(lambda: not sql(trial, "SELECT 1 FROM pool_gpus WHERE is_out"))
        sql(trial, "DELETE FROM pool_loans")
        sql(trial, "DELETE FROM outside_use WHERE source = 'pool'")

    clear()
    yield
    clear()


def test_an_owner_borrows_in_the_browser_and_the_next_waits_for_approval_and_their_turn(trial, hub, visit):
    owner = visit("faculty1")
    page = owner.page
    page.get_by_role("link", name="GPU pool").click()
    expect(page.locator("[data-node-note]")).to_contain_text(f"more than 2 GPUs now takes {WHOLE_NODE}")
    page.get_by_label("GPUs", exact=True).fill("2")
    page.get_by_label("Hours").fill("30")
    page.get_by_role("button", name="Borrow").click()
    expect(page.get_by_role("alert")).to_contain_text("This loan needs an approval")
    page.evaluate("""new Promise((resolve) => {
        live.addEventListener("refreshed", () => resolve());
        live.dispatchEvent(new Event("outdated"));
    })""")
    expect(page.get_by_label("Hours")).to_have_value("30")
    page.get_by_label("Hours").fill("3")
    page.get_by_role("button", name="Borrow").click()
    expect(page.locator("[data-loan]")).to_contain_text("gpu1, gpu2 until")
    assert in_fabric(trial) == {"gpu1": "server1", "gpu2": "server1", "gpu3": "c2"}
    look(owner, "pool-owner")
    first = page.locator("[data-loan]").get_attribute("data-loan")

    wish = {"gpus": 2, "hours": 30, "reason": "<b>MRI</b> scans"}
    assert hub.act("faculty2", "pool", "borrow", **wish, server="server1")[0] == 403
    assert hub.act("faculty2", "pool", "borrow", **wish) == (303, "")
    ((second,),) = sql(trial, "SELECT id FROM pool_loans WHERE user = 'faculty2'")
    assert hub.act("faculty2", "pool", "approve-loan", loan=second)[0] == 403
    assert "no open loan" in hub.act("faculty2", "pool", "return-loan", loan=first)[1]
    assert "MRI" not in hub.page("faculty1", "pool").text
    assert hub.page("student1", "pool").status_code == hub.act("student1", "pool", "borrow", **wish)[0] == 403
    assert PAGE not in hub.page("student1", "messages").text

    admin = visit("admin1")
    admin.open(PAGE)
    row = admin.page.locator(f'[data-loan="{second}"]')
    expect(row).to_contain_text("Reason: <b>MRI</b> scans")
    expect(row).to_contain_text(f"It may take {WHOLE_NODE}")
    look(admin, "pool-admin")
    row.get_by_role("button", name="Approve").click()
    expect(row).to_contain_text("Place 1 in line. Too few GPUs are free.")

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Return").click()
    expect(page.get_by_role("status")).to_contain_text(f"Loan {first} is returned")
    until(lambda: list(in_fabric(trial).values()).count("server2") == 2)
    until(lambda: f"as loan {second}" in hub.page("faculty2", "messages").text)
    assert "server1" not in in_fabric(trial).values()


def test_a_double_click_and_a_reload_make_one_loan_and_a_fresh_form_another(trial, visit):
    owner = visit("faculty1")
    owner.open(PAGE)
    page, borrow = owner.page, owner.page.get_by_role("button", name="Borrow")
    assert send_thrice(borrow) == [("redirect", "")] * 3
    borrow.dblclick()
    expect(page.get_by_role("status")).to_contain_text("starts as soon as")
    page.reload()
    assert sql(trial, "SELECT count(*) FROM pool_loans") == [(1,)]
    # So slow that the second half meets the next page.
    borrow.click()
    expect(page.locator("[data-loan]")).to_have_count(2)
    borrow.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.locator("[data-loan]", has_text="until")).to_have_count(2)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_node_is_drained_before_its_gpu_is_lent_and_resumed_when_it_is_back(trial, hub):
    until(lambda: c2(trial).startswith("idle"))
    running = trial.fill("a6000", gpus=1)
    said = pool(trial, None, "borrow", "--server=server1", "--gpus=3", "--hours=1")
    assert "The Slurm jobs on c2 have to end first" in said and f"It takes {WHOLE_NODE}" in said
    until(lambda: c2(trial) == "draining: gpudesk pool: a GPU is lent")
    waiting = trial.sbatch("faculty2", "--partition=a6000", "--gres=gpu:3", "--mem=1G")
    assert trial.states(running) == ["RUNNING"] and in_fabric(trial) == AT_REST

    trial.run("scancel", running)
    lent = dict.fromkeys(AT_REST, "server1")
    until(lambda: {gpu["id"]: gpu["host"] for gpu in json.loads(pool(trial, None, "list", "--json"))} == lent)
    assert in_fabric(trial) == lent and c2(trial).startswith("drained")
    session, _ = hub.log_in("faculty1")
    until(lambda: "The GPU pool keeps c2 out of service" in session.get(f"{trial.url}/hub/spawn").text)
    assert trial.job_of("faculty2")["state"] == "PENDING"
    assert "the GPU pool lends a GPU of it" in hub.act("admin1", "cluster", "resume", node="c2")[1]
    checks = json.loads(trial.attempt("gpudesk", "doctor", "--json").stdout)["checks"]
    assert [check["status"] for check in checks if check["check"] in ("nodes", "pool")] == ["ok", "ok"]

    assert ": returned." in pool(trial, "faculty1", "return")
    until(lambda: trial.states(waiting) == ["RUNNING"])
    assert in_fabric(trial) == AT_REST and "drain" not in c2(trial)


def test_a_loan_outlives_an_outage_and_a_crash_is_warned_and_detached_and_counts_as_usage(trial, hub):
    listed = json.loads(pool(trial, None, "list", "--json"))
    assert listed == [{"id": name, "host": host} for name, host in AT_REST.items()]
    assert "You own no server" in refusal(trial, "student1", "borrow", "--hours=1")

    with trial.without("fabric"):
        said = refusal(trial, "faculty1", "borrow", "--gpus=2", "--hours=0.002")
        assert "cannot be reached" in said and "The request is kept" in said
        assert "The pool is held up" in hub.page("faculty1", "pool").text
        trial.kill("worker")
    trial.start("worker")
    ((loan,),) = until(lambda: sql(trial, "SELECT id FROM pool_loans WHERE state = 'ended'"))
    until(lambda: in_fabric(trial) == AT_REST)
    until(lambda: f"loan {loan} (2 GPUs for faculty1 on server1) ends and" in trial.mail_to("faculty1"))
    newest_first = html.unescape(hub.page("faculty1", "messages").text)
    assert re.search(
        rf"(?s)The time of loan {loan} .*loan {loan} .* Save your work.*as loan {loan} ", newest_first
    )

    ((hours,),) = sql(trial, "SELECT gpus * (end - start) / 3600 FROM outside_use WHERE source = 'pool'")
    assert hours >= 2 * 7 / 3600 - 1e-6
    for user, expected in [(None, [hours]), ("faculty1", [hours]), ("faculty2", [])]:
        sources = json.loads(trial.run("gpudesk", "usage", "--json", user=user))["by"]["source"]
        counted = [row["gpu_hours"] for row in sources if row["name"] == "pool"]
        assert counted == pytest.approx(expected, abs=0.001)
