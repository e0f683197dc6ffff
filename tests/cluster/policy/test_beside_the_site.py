"""gpudesk keeps the rules of a Slurm that has accounts, a job filter and a second cluster of the site's."""

import pytest

from gpudesk_trial.machines import INTERFACE

FILTER = "/etc/slurm/job_submit.lua"
SITES_FILTER = """
function slurm_job_submit(job, partitions, uid)
  if job.name == "forbidden" then slurm.log_user("Campus rule") return slurm.ERROR end
  if job.name == "moved" then job.partition = "a6000" end
  job.admin_comment = "campus filter"
  return slurm.SUCCESS
end
function slurm_job_modify(change, job, partitions, uid)
  return change.name == "forbidden" and slurm.ERROR or slurm.SUCCESS
end
"""
WITH_ACCOUNTING = """
import asyncio
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.app.site import load_site
from gpudesk.runtime.accounts_removal import carry_out
from gpudesk.runtime.accounts_sync import admit_worker
asyncio.run({}(load_site(), Slurm(), print))
"""


def sacctmgr(trial, words):
    return trial.run("sacctmgr", "--immediate", "--noheader", "--parsable2", *words.split())


def account_of_plain_job(trial, name):
    job_id = trial.sbatch(name)
    assert trial.states(job_id) == ["RUNNING"]
    account = trial.run("squeue", "--noheader", f"--jobs={job_id}", "--format=%a")
    trial.cancel_every_job()
    return account


@pytest.fixture
def physicists(trial, no_worker):
    """Each has two accounts of the site's, of which the default is not the first by name."""
    names = trial.new_people(["ipausers"], ["ipausers"], in_slurm=False)
    sacctmgr(trial, "add cluster institute")
    try:
        for account in ("physics", "astronomy"):
            sacctmgr(trial, f"add account {account}")
            sacctmgr(trial, f"add user {','.join(names)} account={account}")
        yield names
    finally:
        trial.cancel_every_job()
        trial.attempt("sacctmgr", "--immediate", "delete", "user", ",".join(names))
        trial.attempt("sacctmgr", "--immediate", "delete", "account", "physics,astronomy")
        sacctmgr(trial, "delete cluster institute")


def second_cluster(trial):
    return [sacctmgr(trial, f"show {what} cluster=institute") for what in ("association", "user withassoc")]


def test_plain_sbatch_works_before_joining_as_a_member_and_after_leaving(trial, physicists):
    (member, outsider), before = physicists, second_cluster(trial)
    trial.ipa("group_add_member", "students", user=[member])
    trial.run("gpudesk", "policy", "apply")
    assert [account_of_plain_job(trial, name) for name in physicists] == ["gpudesk-students", "physics"]
    assert "Leave --account out" in trial.refusal(member, "--account=physics")
    assert trial.sbatch(outsider, "--account=astronomy")
    assert second_cluster(trial) == before

    trial.ipa("group_remove_member", "students", user=[member])
    trial.run("gpudesk", "policy", "apply")
    assert account_of_plain_job(trial, member) == "physics"


@pytest.mark.long
def test_an_uninstall_gives_default_accounts_back_and_spares_a_name_that_only_looks_like_gpudesks(
    trial, physicists
):
    member = physicists[0]
    trial.ipa("group_add_member", "students", user=[member])
    trial.run("gpudesk", "policy", "apply")
    sacctmgr(trial, "add qos gpudesk-debug")
    try:
        trial.python(WITH_ACCOUNTING.format("carry_out"))
        assert account_of_plain_job(trial, member) == "physics"
        assert "gpudesk" not in sacctmgr(trial, "show association format=account,user")
        assert "gpudesk-debug" in sacctmgr(trial, "show qos format=name")
    finally:
        sacctmgr(trial, "delete qos gpudesk-debug")
        trial.python(WITH_ACCOUNTING.format("admit_worker"))
        trial.run("gpudesk", "policy", "apply")


def test_the_sites_own_filter_sees_each_job_first(trial):
    # Slurm loads a filter anew when its time changes.
    try:
        with trial.file("/etc/slurm/job_submit.site.lua", SITES_FILTER):
            INTERFACE.path(FILTER).touch()
            assert "Campus rule" in trial.refusal("student1", "--job-name=forbidden")
            assert "not open to you" in trial.refusal("student1", "--job-name=moved")
            job_id = trial.sbatch("student1")
            assert "AdminComment=campus filter" in trial.run("scontrol", "show", "job", job_id)
            rename = ["scontrol", "update", f"job={job_id}"]
            failures = [
                trial.attempt(*rename, f"name={name}", user="student1") for name in ("forbidden", "ok")
            ]
            assert [bool(done.returncode) for done in failures] == [True, False]
    finally:
        trial.restart("slurmctld")
