"""`gpudesk init` reads a cluster into a site file."""

from pathlib import Path

import pytest

from gpudesk.app.init import old_hub
from gpudesk.core.errors import Refusal
from support import own_cluster
from support.init import asked_for, sizes


def test_the_file_has_the_cluster_as_slurm_spells_it(run):
    site, text = run()
    assert {name: partition.nodes for name, partition in site.partitions.items()} == {
        "GPU": ["DGX-1", "mixed"],
        "Long": ["DGX-1"],
        "debug": ["DGX-1"],
        "old": ["old1", "old2"],
        "batch": ["plain"],
        "secret": ["plain"],
    }
    assert {name: (gpu.name, gpu.memory_gb, gpu.typed) for name, gpu in site.gpus.items()} == {
        "A100-SXM4-80GB": ("A100-SXM4-80GB", 80, True),
        "tesla_t4": ("T4", 16, True),
        "v100": ("V100", 0, True),
        "untyped": ("GPU", 0, False),
    }
    assert sizes(site) == {
        "cpu": ("batch", None, 2, 4),
        "a100-sxm4-80gb-gpu": ("GPU", "A100-SXM4-80GB", 8, 64),
        "tesla_t4": ("GPU", "tesla_t4", 7, 28),
        "v100": ("GPU", "v100", 7, 28),
        "a100-sxm4-80gb-long": ("Long", "A100-SXM4-80GB", 8, 64),
        "gpu": ("old", "untyped", 2, 13),
    }
    assert (site.id, site.slurm.accounts, site.scheduling.period) == ("big_iron", "existing", "month")
    assert (site.freeipa.server, site.freeipa.replicas) == ("ipa1.example.edu", ["ipa2.example.edu"])
    assert site.storage.homes == "/nfs/home"
    for note in (
        "memory_gb for: v100, untyped",
        "debug has a MaxTime under an hour",
        "secret has Hidden=YES",
    ):
        assert note in text


def test_the_groups_are_those_of_slurms_users_with_what_slurm_gives_them(run):
    site, _ = run()
    assert (list(site.groups), site.admin_groups) == (["staff", "physics", "students"], ["admins"])
    assert site.partitions_of("students") == {"batch", "GPU", "old"}
    assert "Long" in site.partitions_of("physics")
    assert (site.groups["students"].max_hours, site.groups["physics"].max_hours) == (4, 168)


def test_a_parent_account_is_written_as_slurm_spells_it(run):
    site, _ = run(options={"parent_account": "Class"})
    assert (site.slurm.accounts, site.slurm.parent_account) == ("existing", "class")


def test_named_groups_take_their_place(run):
    site, text = run(options={"group": ["physics", "studnets"], "admin_group": ["staff"]})
    assert (list(site.groups), site.admin_groups) == (["physics", "studnets"], ["staff"])
    assert "no FreeIPA group studnets" in text
    assert "without notebooks: bo, cy." in text


@pytest.mark.parametrize(("port", "listen", "first_port"), [("", 443, 8081), (":8082/", 8082, 8091)])
def test_an_address_with_a_certificate_opens_the_hub(run, port, listen, first_port):
    files = {"certificate": Path("/tls.crt"), "key": Path("/tls.key")}
    site, text = run(options={"public_url": f"https://gpu.example.edu{port}", **files})
    assert (site.hub.listen, site.hub.first_port, site.hub.key) == (
        f"0.0.0.0:{listen}",
        first_port,
        "/tls.key",
    )
    assert "have to cover *.gpu.example.edu." in text
    assert "this machine only" not in text


def test_a_cluster_without_accounting_gets_a_file_and_warnings(run):
    without = dict.fromkeys(["association", "user", "qos"])
    site, text = run(
        partition="PartitionName=old", sinfo="n1|old|4|1|gpu:1", config="ClusterName=a", **without
    )
    assert list(site.groups) == ["ipausers"]
    for note in ("lets in everyone in FreeIPA", "one person can take every GPU", "set RealMemory"):
        assert note in text


def test_a_card_for_untyped_gpus_keeps_off_the_typed_ones(run):
    nodes = "a|GPU|32|128000|gpu:4\nb|GPU|32|128000|gpu:a100:2,gpu:v100:2\nc|GPU|8|8000|(null)"
    assert asked_for(run(sinfo=nodes)[0]) == {
        "cpu": ["--mem=4G"],
        "gpu": ["--mem=28G", "--gres=gpu:1", "--exclude=b"],
        "a100": ["--mem=28G", "--gres=gpu:a100:1"],
        "v100": ["--mem=28G", "--gres=gpu:v100:1"],
    }


@pytest.mark.parametrize(
    ("settings", "expected", "note"),
    [
        ("SelectTypeParameters = CR_CORE", {"t4": []}, "jobs there ask for no memory"),
        (
            "SelectTypeParameters = CR_CORE_MEMORY",
            {"t4": ["--mem=56G"], "t4-2": ["--exclude=new"]},
            "runs one job at a time",
        ),
        ("DefMemPerCPU = 2000", {"t4": ["--mem=56G"]}, "more than Slurm has for bare"),
    ],
)
def test_jobs_for_a_node_without_real_memory_ask_for_none(run, settings, expected, note):
    nodes = "bare|GPU|8|1|gpu:t4:2\nnew|GPU|8|128000|gpu:t4:2"
    site, text = run(sinfo=nodes, config=f"{own_cluster.SETTINGS}{settings}\n")
    asked = {name: options for name, options in asked_for(site).items() if site.profiles[name].gpu}
    assert {name: [o for o in options if "gres" not in o] for name, options in asked.items()} == expected
    assert note in text


def test_two_thousand_nodes_fit_into_a_site_file(run):
    site, _ = run(sinfo="".join(f"node{number}|GPU|64|512000|gpu:l40s:4\n" for number in range(2000)))
    assert len(site.partitions["GPU"].nodes) == 2000


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sinfo": None}, "sinfo failed.* on the hub's machine"),
        ({"sinfo": ""}, "no partition with a node"),
        ({"sinfo": "a|debug|4|8000|(null)"}, "No partition is open to notebooks"),
        ({"options": {"parent_account": "nobodys"}}, 'no account "nobodys".*add account'),
        ({"options": {"group": ["Domain Users"]}}, "cannot have the group"),
        ({"options": {"public_url": "gpu.example.edu"}}, "(?s)hub.public_url: .*Nothing was written"),
        ({"options": {"certificate": Path("a"), "key": Path("b")}}, "Add --public-url"),
        ({"hub": "c.A.b = 1\nopen('/no/such/secret')"}, "line 2: FileNotFoundError"),
        ({"hub": "c.A.b = = 1"}, "SyntaxError.*line 1"),
        ({"hub": "import os; os._exit(0)"}, "ended early"),
        ({"hub": "c.JupyterHub.hub_port = 'high'"}, "no valid port"),
    ],
)
def test_a_failure_is_named_and_writes_nothing(run, tmp_path, settings, message):
    with pytest.raises(Refusal, match=message):
        run(**settings)
    assert not (tmp_path / "site.toml").exists()


def test_a_config_that_hangs_is_given_up(run, monkeypatch):
    monkeypatch.setattr(old_hub, "SECONDS", 0.5)
    with pytest.raises(Refusal, match="ran for more than"):
        run("import time; time.sleep(600)")


def test_a_machine_that_is_not_enrolled_is_told_so(run, tmp_path):
    (tmp_path / "ipa/default.conf").unlink()
    with pytest.raises(Refusal, match="ipa-client-install"):
        run()


def test_not_even_a_dangling_link_is_written_through(run, tmp_path):
    (tmp_path / "site.toml").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(Refusal, match="exists already"):
        run()
    assert not (tmp_path / "elsewhere").exists()
