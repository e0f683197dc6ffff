from dataclasses import replace

from gpudesk.adapters.slurm.accounting import Accounting, plan
from gpudesk.app.site import load_site
from gpudesk.policy.associations import wanted_accounting, with_leavers_closed
from gpudesk.policy.records import NO_RECORDS, Project, Records

SITE = load_site("salzburg")
BEFORE = {"s1": {"students"}, "s2": {"students"}, "f1": {"faculty"}}


def steps(groups_of, actual, records=NO_RECORDS):
    wanted = with_leavers_closed(
        SITE, groups_of, records, wanted_accounting(SITE, groups_of, records), actual
    )
    return plan(wanted, replace(actual, cluster="here"))


def test_only_a_leaver_is_closed_and_only_in_gpudesks_own_account():
    actual = wanted_accounting(SITE, BEFORE)
    actual = replace(actual, members={**actual.members, ("physics", "s2"): {}, ("physics", "other"): {}})
    (step,) = steps({"s1": {"students"}, "f1": {"faculty"}}, actual)
    assert (
        " ".join(step)
        == "modify user where name=s2 account=gpudesk-students cluster=here set GrpJobs=0 GrpSubmitJobs=0"
    )


def test_an_empty_answer_from_freeipa_strips_nobody():
    actual = wanted_accounting(SITE, BEFORE)
    assert steps({}, actual) == steps({"f1": {"faculty"}}, actual) == []


def test_five_thousand_users_take_ten_calls():
    groups_of = {f"s{number}": {"students"} for number in range(5000)}
    for_users = [step for step in steps(groups_of, Accounting({}, {}, {})) if step[1] == "user"]
    assert len(for_users) == 10
    assert {
        name for step in for_users for name in step[2].removeprefix("name=").split(",")
    } == groups_of.keys()


def test_an_empty_group_costs_its_members_no_project_either():
    records = Records(projects=(Project("p", "P", "f1"),))
    actual = wanted_accounting(
        SITE, {"f1": {"faculty", "project-p"}, "s1": {"students", "project-p"}}, records
    )
    assert steps({"f1": {"faculty", "project-p"}, "s1": {"project-p"}}, actual, records) == []
    (step,) = steps({"f1": {"faculty", "project-p"}, "s1": {"students"}}, actual, records)
    assert step[3:5] == ["name=s1", "account=gpudesk.project.p"]
