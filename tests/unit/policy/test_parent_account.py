import tomllib

import pytest

from gpudesk.adapters.slurm.accounting import Accounting, plan
from gpudesk.adapters.slurm.association_limits import SiteAccounting
from gpudesk.adapters.slurm.gres import read_gres
from gpudesk.adapters.slurm.partitions import Gate, Partition
from gpudesk.adapters.slurm.sacct import Row
from gpudesk.app.doctor.accounting import closed_partitions
from gpudesk.app.site import Site, load_site
from gpudesk.core.settings.mistakes import meaning_mistakes
from gpudesk.policy.parent_account import used_minutes, wanted_below_parent
from gpudesk.policy.prerequisites import unmet_prerequisites
from gpudesk.policy.records import NO_RECORDS
from gpudesk.policy.slurm_conf import slurm_conf

TEXT = """
format = 1
id = "campus"
name = "Campus"
hub.host = "hub.test"
freeipa.server = "ipa.test"
slurm.parent_account = "notebooks"
gpus.t4 = { name = "T4", memory_gb = 16, shares = 4 }
nodes.n1 = { cpus = 16, memory_gb = 64, gpus = { t4 = 4 } }
partitions.gpu.nodes = ["n1"]
profiles.t4 = { title = "T4", partition = "gpu", gpu = "t4", cpus = 1, memory_gb = 4 }
groups.students = { profiles = ["t4"], max_hours = 8, gpu_hours = 2 }
"""
SITE = Site.model_validate(tomllib.loads(TEXT))
ANA = ("gpudesk-students", "ana")


def wanted(used=0, **of_parent):
    return wanted_below_parent(
        SITE, {"ana": ["students"]}, NO_RECORDS, Accounting({}, {}, {}), {ANA: used}, of_parent
    )


def test_only_this_periods_gpu_time_counts_and_shares_by_their_part():
    def run(tres, start, end, **more):
        return Row(user="ana", account=ANA[0], gres=read_gres(tres), start=start, end=end, **more)

    runs = [
        run("gres/gpu=2,gres/gpu:t4=2", 0, 6600),
        run("gres/shard=1", 6000, 10800, suspended_seconds=2400),
        run("gres/gpu=1", 11000, None),
        run("", 6000, 12000),
        run("", None, None),
    ]
    assert used_minutes(SITE, runs, since=6000, now=12000) == {ANA: 20 + 10 + 15}


def test_no_member_gets_more_than_the_parent_allows_or_less_than_nothing():
    own = wanted(used=500, MaxWall=90).members[ANA]
    assert (own["MaxWall"], own["GrpTRESRunMins"]) == ("01:30:00", "gres/gpu=0,gres/shard=0")


def test_whom_the_site_has_blocked_gets_no_account_of_their_group():
    site = Site.model_validate(tomllib.loads(TEXT.replace(", gpu_hours = 2", "")))
    actual = Accounting({}, {}, {("physics", "ana"): {"GrpSubmitJobs": "0"}})
    found = wanted_below_parent(site, {"ana": ["students"], "bo": ["students"]}, NO_RECORDS, actual, {}, {})
    assert list(found.members) == [("gpudesk-students", "bo")]


def test_a_coordinator_lowers_in_one_call_and_raises_while_no_job_can_start():
    def settings(before, after):
        return [step[step.index("set") + 1 :] for step in plan(wanted(after), wanted(before), "worker")]

    assert settings(0, 60) == [["GrpTRESRunMins=gres/gpu=60,gres/shard=240"]]
    assert settings(60, 0) == [
        ["GrpTRESRunMins=gres/gpu=-1,gres/shard=-1", "GrpJobs=0"],
        ["GrpTRESRunMins=gres/gpu=120,gres/shard=480", "GrpJobs=-1"],
    ]


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ('"notebooks"', '"root"', "slurm.parent_account"),
        ('"notebooks"', '"gpudesk-hub"', "slurm.parent_account"),
        ("gpu_hours = 2", 'gpu_hours = 2, account = "physics"', "groups.students.account"),
        ("gpu_hours = 2", "max_gpu_jobs = 1", "groups.students.max_gpu_jobs"),
        ("slurm.parent", 'slurm.accounts = "gpudesk"\nslurm.parent', "slurm.parent_account"),
    ],
)
def test_what_cannot_hold_below_a_parent_is_a_mistake(old, new, key):
    assert not meaning_mistakes(SITE)
    assert [m.key for m in meaning_mistakes(Site.model_validate(tomllib.loads(TEXT.replace(old, new))))] == [
        key
    ]


@pytest.mark.parametrize(
    ("version", "allowed", "words"),
    [
        ("23.02.8", "science", ""),
        ("23.02.8", "physics", "Ask for notebooks"),
        ("22.05.8", "notebooks", "23.02"),
    ],
)
def test_doctor_names_a_partition_that_keeps_the_accounts_out(version, allowed, words):
    partitions = {"gpu": Partition("gpu", accounts=Gate(frozenset([allowed])))}
    of_site = SiteAccounting(partitions, parents={"notebooks": "science"})
    mends = [verdict.mend for verdict in closed_partitions(SITE, of_site, {"SLURM_VERSION": version})]
    assert len(mends) == bool(words) and words in "".join(mends)


def test_cloud_nodes_on_22_05_need_a_setting_that_shows_them():
    def asks_for_it(version, private):
        settings = {"SLURM_VERSION": version, "PrivateData": private, "SLURM_CONF": "/nowhere/slurm.conf"}
        return any(
            "hides cloud nodes" in unmet for unmet in unmet_prerequisites(load_site("osaka"), settings)
        )

    assert asks_for_it("22.05.8", "jobs")
    assert not (asks_for_it("22.05.8", "cloud,jobs") or asks_for_it("23.02.8", "none"))


def test_best_effort_and_cloud_nodes_share_the_one_line_that_slurm_reads():
    site = load_site("osaka")
    name, partition = next(iter(site.partitions.items()))
    spare = {name: partition, "spare": partition.model_copy(update={"best_effort_hours": 4})}
    lines = slurm_conf(site.model_copy(update={"partitions": spare})).splitlines()
    assert [line for line in lines if line.startswith(("Slurmctld", "PreemptParameters"))] == [
        "SlurmctldParameters=preempt_send_user_signal,cloud_dns"
    ]
