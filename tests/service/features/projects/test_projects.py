"""Who may do what in a project, and what becomes of its account and its folder."""

import pytest

from support.courses import DONE

SERVICES = ["worker"]
ACCOUNT = "--account=gpudesk.project.scans"


@pytest.fixture
def can(cluster):
    """Whether someone can do this in the team folder of a project of faculty1 and student6."""
    assert (
        cluster.ask_worker("create-project", "faculty1", name="scans", title="P", members="student6").status
        == 200
    )
    return lambda user, script: not cluster.shell(user, f"cd projects/scans; {script}").returncode


def test_only_its_owner_and_an_admin_change_a_project(cluster):
    owners, others = ["faculty1", "admin1"], ["faculty2", "student6", "student7"]
    project = {"name": "scans", "members": "student6"}
    cluster.check_access("create-project", owners, ["student1", "instructor1"], title="P", **project)
    cluster.check_access("add-members", owners, others, name="scans", members="student5")
    cluster.check_access("remove-members", owners, others, name="scans", members="student5")
    cluster.check_access("close-project", owners, others, name="scans")


def test_members_share_the_folder_and_the_account_and_nobody_else_does(cluster, hub, can):
    assert can("faculty1", "echo one >notes") and can("student6", "echo two >>notes")
    assert not can("student1", "true")
    assert "cannot charge" in hub.refusal("student1", profile="rtx2080ti", project="scans")
    assert "Invalid account" in cluster.refusal("student1", ACCOUNT)
    assert cluster.slurm.job(hub.start("student6", project="scans")).account == "gpudesk.project.scans"

    assert hub.act("faculty1", "projects", "remove-members", name="scans", members="student6") == DONE
    assert cluster.refusal("student6", ACCOUNT) and not can("student6", "true")
    hub.until_gone("student6", seconds=120)


def test_a_closed_project_takes_no_jobs_or_members_and_only_its_owner_writes(cluster, hub, can):
    assert can("faculty1", "touch notes") and can("student6", "touch own")
    jobs = [cluster.sbatch("student6", ACCOUNT, "--gres=gpu:1") for _ in range(2)]
    assert hub.act("faculty1", "projects", "close-project", name="scans") == DONE
    assert cluster.states(*jobs) == ["RUNNING", None] and cluster.refusal("faculty1", ACCOUNT)
    assert can("student6", "cat notes own") and can("faculty1", "echo >>own")
    assert not can("student6", "touch new || echo >>notes || echo >>own")
    assert "Remove student6" in hub.page("faculty1", "projects").text
    assert (
        "no new members"
        in hub.act("faculty1", "projects", "add-members", name="scans", members="student7")[1]
    )
    assert hub.act("faculty1", "projects", "remove-members", name="scans", members="student6") == DONE
    assert not can("student6", "true")


def test_a_project_is_not_made_while_its_folder_cannot_be(cluster):
    with cluster.storage.down():
        assert cluster.ask_worker("create-project", "faculty1", name="scans", title="P").status == 503
    assert cluster.sql("SELECT name FROM projects") == []
    assert cluster.ask_worker("create-project", "faculty1", name="scans", title="P").status == 200
