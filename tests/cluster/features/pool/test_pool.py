"""The GPU pool on real Slurm and FreeIPA. The fabric is the trial's stand-in for ExpEther Manager."""

import json
import sqlite3
from contextlib import closing

import pytest

from gpudesk.core import deployment
from gpudesk_trial.layout import inside
from gpudesk_trial.machines import INTERFACE
from gpudesk_trial.pool import FOLDER
from support.waiting import until

AT_REST = {"gpu1": None, "gpu2": None, "gpu3": "c2"}
WHOLE_NODE = "the whole node c2 (3 GPUs) out of service for everyone"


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


@pytest.mark.long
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


def test_an_ordinary_user_borrows_with_the_command_and_hears_of_a_silent_fabric(trial):
    listed = json.loads(pool(trial, "faculty1", "list", "--json"))
    assert listed == [{"id": name, "host": host} for name, host in AT_REST.items()]
    assert "You own no server" in refusal(trial, "student1", "borrow", "--hours=1")
    with trial.without("fabric"):
        said = refusal(trial, "faculty1", "borrow", "--gpus=2", "--hours=1")
        assert "cannot be reached" in said and "The request is kept" in said
    until(lambda: "gpu1, gpu2 until" in pool(trial, "faculty1", "list"))
    assert in_fabric(trial) == AT_REST | {"gpu1": "server1", "gpu2": "server1"}
    assert ": returned." in pool(trial, "faculty1", "return")
    assert in_fabric(trial) == AT_REST

    ((hours,),) = sql(trial, "SELECT gpus * (end - start) / 3600 FROM outside_use WHERE source = 'pool'")
    for user, expected in [(None, [hours]), ("faculty1", [hours]), ("faculty2", [])]:
        sources = json.loads(trial.run("gpudesk", "usage", "--json", user=user))["by"]["source"]
        counted = [row["gpu_hours"] for row in sources if row["name"] == "pool"]
        assert counted == pytest.approx(expected, abs=0.001)
