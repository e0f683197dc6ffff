"""`gpudesk course`, with which an administrator does what the pages do."""

import re
from datetime import date, timedelta

import pytest

from support.courses import IN_THREE_WEEKS

SERVICES = ["worker"]


@pytest.fixture
def run(cluster):
    def run(command, *arguments, fails=False):
        exit_code, printed = cluster.gpudesk("course", command, "ml", *arguments)
        assert bool(exit_code) == fails, printed
        return printed

    run(
        "create",
        "--owner=instructor1",
        f"--last-day={IN_THREE_WEEKS}",
        "--profiles=rtx2080ti",
        "--gpu-hours=3",
    )
    assert "ml" in cluster.gpudesk("course", "list")[1]
    return run


def test_a_roster_its_passwords_and_more_hours(run, tmp_path):
    (roster := tmp_path / "roster.csv").write_text("login\nnewcomer\nstudent5\n")
    assert re.search("new +newcomer", run("roster", roster))
    assert "newcomer" not in run("show")
    run("roster", roster, "--confirm")
    assert '"newcomer"' in run("passwords")
    assert "--again" in run("passwords", fails=True)
    assert '"newcomer"' in run("passwords", "--again")
    run("change", "--gpu-hours=5")
    run("add-hours", "newcomer", "2")
    assert re.search("newcomer +never .* of 7", run("show"))


def test_labs_are_booked_and_cancelled_and_no_change_cancels_one_unasked(cluster, run):
    day = date.today() + timedelta(days=3)
    run(
        "book-lab",
        "--profile=rtx2080ti",
        "--places=2",
        f"--day={day}",
        "--start=10:00",
        "--end=12:00",
        "--weekly",
    )
    assert cluster.run("scontrol", "show", "reservation").count("gpudesk-lab-ml") == 3
    run("cancel-lab", f"{day + timedelta(weeks=1)} 10:00", "--and-later")
    assert re.findall(r"Lab from (.*) to", run("show")) == [f"{day} 10:00"]
    refusal = run("change", "--profiles=rtx2080ti-share", fails=True)
    assert re.search(f"cancel 1 lab .*{day} 10:00.*--cancel-labs", refusal, re.S)
    assert "Lab from" in run("show")
    run("change", "--profiles=rtx2080ti-share", "--cancel-labs")
    assert "Lab from" not in run("show")
