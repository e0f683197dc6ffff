"""Exceptions and maintenance, as real Slurm holds people to them."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from support.courses import DONE
from support.waiting import until

A6000 = ("--partition=a6000", "--gres=gpu:1", "--account=gpudesk.exception.a6000")


def test_an_exception_binds_sbatch_and_the_quota_until_it_is_removed(trial, hub):
    def quota_gb():
        return round(
            (hub.request("GET", "/services/gpudesk/api/storage", hub.token(name)).json()["limit"] or 0)
            / 2**30
        )

    name, other = trial.new_people(["students"], ["students"])
    long = ("--gres=gpu:1", "--time=45:00:00")
    assert "hours at most" in trial.refusal(name, *long)
    more = ["--gpu-hours=30", "--max-hours=48", "--storage-gb=7", "--profile=a6000"]
    usual = until(quota_gb, 90, every=2)
    said = trial.run(
        "gpudesk",
        "exception",
        "add",
        name,
        *more,
        f"--until={date.today() + timedelta(1)}",
        "--reason=A thesis",
    )
    assert A6000[2] in said
    job = trial.sbatch(name, *long)
    assert trial.states(job) == ["RUNNING"]
    assert trial.refusal(other, *long) and trial.refusal(other, *A6000)
    assert trial.refusal(name, "--gres=gpu:1", "--time=49:00:00")
    assert "not open to you" in trial.refusal(name, "--partition=rtx2080ti", *A6000[1:])
    # It is still one GPU at a time.
    waiting = trial.sbatch(name, *A6000)
    assert trial.states(waiting) != ["RUNNING"]
    trial.run("scancel", job, waiting)
    hub.start(name, profile="a6000", hours=30)
    assert "30 h" in hub.log_in(name)[0].get(f"{trial.url}/hub/history").text.replace("1 d 6 h", "30 h")
    until(lambda: quota_gb() == usual + 7, 90, every=2)

    trial.run("gpudesk", "exception", "remove", name)
    assert trial.refusal(name, *long) and trial.refusal(name, *A6000)
    assert hub.is_ready(name)


def test_maintenance_is_a_reservation_and_a_notebook_is_warned_of_its_end(trial, hub, visit):
    def at(minutes):
        return f"{datetime.now(ZoneInfo('Europe/Vienna')) + timedelta(minutes=minutes):%Y-%m-%dT%H:%M}"

    hub.start("student1", hours=4)
    student = visit("student1")
    student.until_in_lab()
    assert (
        hub.act("admin1", "maintenance", "book-maintenance", start=at(12), end=at(60), reason="New disks")
        == DONE
    )
    number = trial.run("scontrol", "-o", "show", "reservation").split()[0].rpartition("-")[2]
    try:
        assert "MAINT" in trial.run("scontrol", "show", "reservation")
        held, short = (trial.sbatch("faculty1", "--gres=gpu:1", f"--time={minutes}") for minutes in (30, 5))
        until(lambda: trial.states(short) == ["RUNNING"])
        assert trial.states(held) != ["RUNNING"]
        expect(student.toast("New disks")).to_be_visible()
        expect(student.toast("reaches its time limit in")).to_be_visible(timeout=90_000)
        student.screenshot("maintenance-in-jupyterlab")
    finally:
        assert hub.act("admin1", "maintenance", "remove-notice", notice=number) == DONE
    until(lambda: trial.states(held) == ["RUNNING"])
