import asyncio
import tomllib
from pathlib import Path

import pytest
import tomli_w

from gpudesk.adapters.slurm.command import Slurm
from gpudesk.adapters.slurm.existing_accounts import read_existing_limits
from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.nodes import read_nodes
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.adapters.unix_accounts import UnixAccounts
from gpudesk.app.site.load import read_site
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.policy.availability import availability
from gpudesk.policy.choice import choose
from gpudesk.policy.existing_accounts import existing_quota
from gpudesk.policy.offers import offers_for
from gpudesk.policy.records import NO_RECORDS
from gpudesk.policy.rules_in_words import explain_access
from gpudesk.policy.time_extension import extra_time
from gpudesk.runtime import accounts_sync
from support import own_cluster

TEXT = """
format = 1
id = "own"
name = "Own"
hub.host = "hub"
freeipa.server = "ipa"
slurm.accounts = "existing"
gpus.A100 = { name = "A100" }
gpus.untyped = { name = "GPU", typed = false }
nodes.DGX-1 = { cpus = 128, memory_gb = 1000, gpus = { A100 = 8 }, partitions = ["GPU", "Long"] }
nodes.old1 = { cpus = 8, memory_gb = 30, gpus = { untyped = 2 }, partitions = ["old"] }
partitions = { GPU = {}, Long = {}, old = {} }
profiles.a100 = { title = "A100", partition = "GPU", gpu = "A100", cpus = 8, memory_gb = 64 }
profiles.long = { title = "Long", partition = "Long", gpu = "A100", cpus = 8, memory_gb = 64 }
profiles.old = { title = "Old", partition = "old", gpu = "untyped", cpus = 2, memory_gb = 8 }
groups.users = { profiles = ["a100", "long", "old"], max_hours = 240 }
"""
SITE, USERS = read_site(TEXT, Path("site.toml")), {"users"}
RUNNING = Job(
    *("7", 5, "RUNNING", "", ("old",), "class", "taught"),
    **{"end": 4600, "minutes": 60, "node": "old1", "gpus": 1, "tag": Tag("own", "notebook", "a")},
)


@pytest.fixture
def limits(monkeypatch):
    def limits(**changes):
        own_cluster.play(monkeypatch, **changes)
        return asyncio.run(read_existing_limits(Slurm()))

    return limits


def offered(user, limits, site=SITE):
    offers = offers_for(site, USERS, NO_RECORDS, user, limits)
    return {name: (o.account, o.qos, o.gpus[-1], o.profile.cpus, o.max_hours) for name, o in offers.items()}


def test_each_partition_gets_an_account_and_a_qos_that_it_takes(limits):
    assert offered("ana", limits()) == {
        "a100": ("physics", "normal", 4, 8, 48),
        "long": ("physics", "long", 8, 8, 240),
        "old": ("class", "taught", 1, 2, 4),
    }


def test_cards_shrink_to_the_limits_and_go_where_slurm_would_refuse(limits):
    assert offered("bo", limits()) == {
        "a100": ("class", "taught", 1, 6, 4),
        "old": ("class", "taught", 1, 2, 4),
    }
    assert list(offered("cy", limits())) == ["a100"]
    said = "\n".join(explain_access(SITE, "cy", USERS, NO_RECORDS, limits()))
    assert "does not let them into Long" in said
    assert "Slurm's limits give them no GPU" in said


@pytest.mark.parametrize(("flags", "gpus"), [("", 4), ("OverPartQOS", 1)])
def test_a_partitions_qos_comes_first_even_when_it_is_looser(limits, flags, gpus):
    found = limits(qos=f"gpupart||||||gres/gpu=4\ntaught|{flags}|||||gres/gpu=1")
    assert offered("bo", found)["a100"][2] == gpus


def test_a_limit_on_one_gpu_type_leaves_the_others(limits):
    found = offered("bo", limits(qos="taught||||gres/gpu:a100=1||"))
    assert (found["a100"][2], found["old"][2]) == (1, 2)


def test_the_site_file_can_name_the_account(limits):
    site = read_site(TEXT.replace("max_hours = 240", 'max_hours = 2, account = "Class"'), Path())
    assert offered("ana", limits(), site) == {
        "a100": ("class", "taught", 1, 6, 2),
        "old": ("class", "taught", 1, 2, 2),
    }


def test_limits_that_slurm_does_not_enforce_do_not_count(limits):
    found = limits(config="ClusterName=a\nAccountingStorageEnforce=associations", sshare=None)
    assert offered("bo", found)["a100"] == ("class", "taught", 8, 8, 48)


def test_without_word_from_slurm_its_defaults_are_left_to_it(limits):
    assert offered("bo", None)["a100"] == ("", "", 8, 8, 240)
    hidden = limits(association="")
    assert offered("bo", hidden)["a100"][:2] == ("", "")
    assert not any(existing_quota(SITE, "bo", USERS, [], hidden).values())


def test_untyped_gpus_are_counted_and_asked_for_without_a_type(limits):
    offers = offers_for(SITE, USERS, NO_RECORDS, "bo", limits())
    job = choose(SITE, offers, {"profile": "old"}, {}).resources
    assert (job.gpu_model, job.gpus, job.account) == ("", 1, "class")
    snapshot = Snapshot([RUNNING], read_nodes("old1|old|mixed|gpu:2|gpu:1"), 1000)
    for_another, for_its_owner = (availability(SITE, offers["old"], snapshot, uid, 1, 60) for uid in (6, 5))
    assert (for_another.free, for_another.total, for_another.wait_seconds) == (1, 2, 0)
    assert "when your job 7 ends" in for_its_owner.obstacle


def test_the_quota_is_slurms_and_billing_is_not_taken_for_gpus(limits):
    assert existing_quota(SITE, "bo", USERS, [RUNNING], limits()) == {
        "gpus": {"used": 1, "limit": 1},
        "gpu_jobs": {"used": 1, "limit": 1},
        "gpu_hours": {"used": 2, "limit": None},
        "max_hours": 4,
    }
    assert existing_quota(SITE, "ana", USERS, [], limits())["gpu_hours"] == {"used": 10, "limit": 100}


def test_an_extension_ends_at_slurms_limit_and_needs_one_that_is_known(limits):
    snapshot = Snapshot([RUNNING], [], 1000)
    assert extra_time(SITE, snapshot, limits(), "bo", 5, "7", 600, USERS, {}, {}).minutes == 180
    with pytest.raises(NotAllowed):
        extra_time(SITE, snapshot, limits(), "bo", 5, "7", 600, {"former"}, {}, {})
    with pytest.raises(NotAllowed):
        extra_time(SITE, snapshot, limits(association=""), "bo", 5, "7", 600, USERS, {}, {})


def test_the_worker_has_nothing_to_tell_slurm(monkeypatch):
    own_cluster.play(monkeypatch, sacctmgr=None, sshare=None)
    assert not asyncio.run(
        accounts_sync.apply(
            SITE, Slurm(), UnixAccounts(), accounts_sync.Facts({"bo": USERS}, NO_RECORDS), print
        )
    )
    assert not asyncio.run(accounts_sync.without_hours(SITE, Slurm()))


def test_rules_that_nothing_would_hold_are_mistakes():
    settings = tomllib.loads(TEXT) | {"projects": {"created_by": ["users"]}}
    settings["groups"]["users"]["gpu_hours"] = 4
    settings["partitions"]["GPU"]["leave_one_gpu"] = True
    with pytest.raises(
        Refusal, match=r"(?s)projects: .*GPU.leave_one_gpu: .*users.gpu_hours: .*parent_account"
    ):
        read_site(tomli_w.dumps(settings), Path())


def test_going_over_to_gpudesks_accounts_names_what_is_in_the_way():
    text = TEXT.replace('"existing"', '"gpudesk"').replace("max_hours", 'qos = "long", max_hours')
    with pytest.raises(Refusal, match=r"(?s)users.qos: .*untyped.typed: .*gpus.A100: .*partitions.GPU: "):
        read_site(text, Path())


def test_a_notebook_that_waits_for_an_untyped_gpu_is_not_in_line_for_the_typed_ones():
    nodes = read_nodes("old1|old|allocated|gpu:1|gpu:1\nnew|old|idle|gpu:a100:1|gpu:a100:0")
    waiting = RUNNING._replace(id="8", state="PENDING", reason="Resources", node="", end=None)
    snapshot = Snapshot([RUNNING, waiting], nodes, 1000)
    assert (len(snapshot.line("old", "a100")), snapshot.estimated_start(waiting)) == (0, RUNNING.end)
