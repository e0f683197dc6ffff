"""Who may go to the cloud, and what the site file must say for it."""

import pytest

from gpudesk.adapters.slurm.cloud_consent import read_consent
from gpudesk.adapters.slurm.demands import Demand
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import read_node
from gpudesk.app.site import load_site, site_path
from gpudesk.core.errors import Refusal
from gpudesk.features.cloud.admission import obstacle
from gpudesk.features.cloud.wait_policy import FIXED_WAIT, WaitPolicy
from gpudesk.policy.choice import choose
from gpudesk.policy.offers import offers_for
from gpudesk.policy.slurm_conf import slurm_conf

OSAKA = load_site("osaka")
JOB = Job("7", 1000, "PENDING", partitions=("v100",), minutes=60, gpus=1, consent="gpudesk-cloud:open")
DEMAND = Demand(cpus=4, memory_mb=15 * 1024)


@pytest.mark.parametrize(
    ("job", "demand", "words"),
    [
        ({"consent": "gpudesk-cloud:open:scans"}, {}, "The data set scans may not leave"),
        ({"minutes": None}, {}, "no time limit"),
        ({}, {"can_be_requeued": False}, "could not put it back"),
        ({}, {"has_reservation": True}, "reservation"),
        ({}, {"node_count": 2}, "several nodes"),
        ({"partitions": ("v100", "other")}, {}, "several nodes or partitions"),
        ({"gpus": 2}, {}, "No cloud node has"),
        ({"gpu_model": "a100"}, {}, "No cloud node has"),
        ({}, {"cpus": 5}, "No cloud node has"),
        ({}, {"memory_mb": 15 * 1024 + 1}, "No cloud node has"),
    ],
)
def test_what_keeps_a_job_on_the_premises(job, demand, words):
    assert obstacle(OSAKA.burst, JOB, DEMAND, {"scans"}) == ""
    assert words in obstacle(OSAKA.burst, JOB._replace(**job), DEMAND._replace(**demand), {"scans"})


@pytest.mark.parametrize(
    ("comment", "consent"),
    [
        ("gpudesk-cloud", "gpudesk-cloud"),
        ("second try gpudesk-cloud:lung-ct:maps", "gpudesk-cloud:lung-ct:maps"),
        ("no-gpudesk-cloud", ""),
        ("gpudesk-cloud=no", ""),
        ("gpudesk-cloud:lung ct/x", "gpudesk-cloud:lung"),
        ("(null)", ""),
    ],
)
def test_consent_is_a_word_of_its_own(comment, consent):
    assert read_consent(comment) == consent


def test_a_start_option_gives_consent_only_where_it_clearly_says_so():
    def consent(**options):
        return choose(OSAKA, offers_for(OSAKA, {"students"}), options, {}).resources.consent

    assert (consent(), consent(cloud=False)) == ("", "")
    assert consent(cloud=True, data=["a", "b"]) == "gpudesk-cloud:a:b"
    with pytest.raises(Refusal, match="Give true or false"):
        consent(cloud="false")
    with pytest.raises(Refusal, match="has no cloud nodes"):
        consent(profile="cpu", cloud=True)


@pytest.mark.parametrize(
    ("old", "new", "key", "words"),
    [
        ('relieves = "v100"', 'relieves = "v10"', "burst.partitions.cloud.relieves", 'Did you mean "v100"'),
        ('["cloud1", "cloud2"]', '["cloud1", "gpu1"]', "burst.partitions.cloud.nodes", "named twice"),
        ('launch_template = "gpudesk-t4"', "", "burst.partitions.cloud.launch_template", "Add its name"),
        ('nodes = ["gpu1"]', 'nodes = ["gpu1"]\nmax_gpus = 2', "burst.partitions.cloud.relieves", "rules"),
        ("per_hour = 0.71", "per_hour = 0", "burst.partitions.cloud.per_hour", "greater than 0"),
        ("monthly_budget = 200", "monthly_budget = inf", "burst.monthly_budget", ""),
        ("monthly_budget = 200", "", "burst.monthly_budget", "Add it"),
        (
            "[burst.ec2]",
            '[burst.commands]\nstart = ["a"]\nstop = ["b"]\nrunning = ["c"]\n[burst.ec2]',
            "burst",
            "one provider",
        ),
    ],
)
def test_a_mistake_in_the_section_is_named(tmp_path, old, new, key, words):
    text = site_path("osaka").read_text()
    assert old in text
    (path := tmp_path / "site.toml").write_text(text.replace(old, new))
    with pytest.raises(Refusal, match=f"{key}: .*{words}"):
        load_site(str(path))


@pytest.mark.parametrize(
    ("state", "free"),
    [
        ("idle+cloud+powered_down+not_responding", 1),
        ("down+cloud+powered_down", 0),
        ("idle+not_responding", 0),
    ],
)
def test_a_node_that_is_resumed_after_a_failed_boot_is_free_again(state, free):
    assert read_node("cloud1", ["cloud"], state, "gpu:v100:1", "").free_gpus("v100") == free


def test_a_site_without_the_section_has_no_power_saving():
    assert "State=CLOUD" in slurm_conf(OSAKA)
    assert not any(word in slurm_conf(load_site("salzburg")) for word in ("CLOUD", "Suspend", "Resume"))


@pytest.mark.parametrize("content", [None, "not a policy"])
def test_without_a_readable_policy_the_fixed_wait_holds(tmp_path, content):
    if content:
        (tmp_path / "policy.json").write_text(content)
    policy = WaitPolicy(OSAKA.burst.model_copy(update={"policy": str(tmp_path / "policy.json")}))
    policy.refresh()
    assert "gpudesk burst train" in policy.summary.problem
    assert policy.summary.in_force("a-point-of-an-older-file") == FIXED_WAIT
    assert policy.patience(FIXED_WAIT, None, JOB) == 30 * 60
