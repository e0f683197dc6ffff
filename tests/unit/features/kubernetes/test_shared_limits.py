"""What pods hold is taken off a person's limits in Slurm, and the other way round."""

import pytest

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.limits import GpuTime, Limits
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.app.site import load_site
from gpudesk.features.kubernetes.offers import over_limit
from gpudesk.features.kubernetes.shared_limits import in_slurm
from gpudesk.policy.account_turns import NO_ACCOUNT, account_in_turn
from gpudesk.policy.associations import wanted_accounting
from gpudesk.policy.records import Elsewhere, Records

SITE, ACCOUNT = load_site("smart"), "gpudesk-students"


def test_slurm_gets_what_the_pods_leave():
    records = Records(elsewhere={"ada": Elsewhere(1, 600), "bob": Elsewhere(0, 99_999)})
    members = wanted_accounting(SITE, dict.fromkeys(("ada", "bob", "eve"), ("students",)), records).members
    assert [(one["GrpTRES"], one["GrpTRESMins"]) for one in members.values()] == [
        ("billing=0", "billing=1800000"),
        ("", "billing=1"),
        ("", "billing=2400000"),
    ]


def test_a_pod_gets_what_the_running_jobs_leave():
    running = Job("1", 7, "RUNNING", account=ACCOUNT, gpus=1, end=4600)
    snapshot = Snapshot(
        [running, running._replace(id="2", state="PENDING"), running._replace(id="3", uid=8)], [], 1000
    )
    held = in_slurm(SITE, "ada", 7, "students", snapshot, Limits({"ada": {ACCOUNT: GpuTime(90, 2400)}}))
    assert held == (1, 90, 60)
    assert over_limit(SITE.groups["students"], [], 1, held.gpus) and not over_limit(
        SITE.groups["students"], [], 1
    )


@pytest.mark.parametrize(
    ("jobs", "account"),
    [
        ([], ""),
        ([("9", "PENDING", "AssocGrpJobsLimit", "a"), ("10", "PENDING", "Resources", "b")], "a"),
        ([("9_[1-4]", "PENDING", "JobHeldUser", "a"), ("10+1", "PENDING", "Priority", "b")], "b"),
        ([("1", "PENDING", "Resources", "a"), ("2", "RUNNING", "", "b"), ("3", "TIMEOUT", "", "c")], "b"),
        ([("1", "RUNNING", "", "a"), ("2", "RUNNING", "", "b")], NO_ACCOUNT),
    ],
)
def test_the_turn_is_the_running_jobs_or_else_the_oldest_that_could_start(jobs, account):
    without_gpu = Job("0", 7, "RUNNING", account="cpu")
    with_gpu = [Job(number, 7, state, why, account=name, gpus=1) for number, state, why, name in jobs]
    assert account_in_turn([without_gpu, *with_gpu]) == account
