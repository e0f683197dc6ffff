import grp
import os
import pwd
import socket
from pathlib import Path

import pytest

from gpudesk.adapters.slurm.job_request import sbatch_options
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.app.cli.init import init
from gpudesk.app.init import freeipa, old_hub
from gpudesk.app.init.sbatch_lines import read_gb, read_hours
from gpudesk.app.site import load_site
from gpudesk.core.errors import Refusal
from gpudesk.policy.choice import choose
from gpudesk.policy.offers import offers_for
from support import own_cluster
from support.paths import CHECKOUT

GROUPS = {
    "docker": ["ana", "bo", "cy"],
    "campus": ["ana", "bo", "cy", *(f"other{number}" for number in range(20))],
    "physics": ["ana"],
    "students": ["bo", "cy", "di"],
    "staff": ["eve"],
    "admins": ["admin"],
}
BASELINE = CHECKOUT / "tests/support/batchspawner_config.py"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `init` on an enrolled machine. Gives the site, and the file's text without its line breaks."""
    files = {
        "ipa/default.conf": "[global]\ndomain = example.edu\nserver = ipa1.example.edu\n",
        "sssd/sssd.conf": "[domain/example.edu]\nipa_server = _srv_, ipa1.example.edu, ipa2.example.edu\n",
        "passwd": "root:x:0:0:::\n",
        "group": "docker:x:1:\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(freeipa, "ETC", tmp_path)
    monkeypatch.setattr(freeipa.Directory, "owners_of_homes", lambda self: [])
    groups = {name: grp.struct_group((name, "*", gid, GROUPS[name])) for gid, name in enumerate(GROUPS)}
    users = {
        n: pwd.struct_passwd((n, "*", 5, 99, "", f"/nfs/home/{n[0]}/{n}", "")) for n in ("ana", "bo", "cy")
    }
    monkeypatch.setattr(pwd, "getpwnam", users.__getitem__)
    monkeypatch.setattr(grp, "getgrnam", groups.__getitem__)
    monkeypatch.setattr(grp, "getgrgid", dict(enumerate(groups.values())).__getitem__)
    monkeypatch.setattr(
        os, "getgrouplist", lambda user, gid: [gid, *(g.gr_gid for g in groups.values() if user in g.gr_mem)]
    )

    def run(hub=None, options=None, **slurm):
        own_cluster.play(monkeypatch, **slurm)
        if isinstance(hub, str):
            (tmp_path / "hub.py").write_text(hub)
            hub = tmp_path / "hub.py"
        init(tmp_path / "site.toml", from_jupyterhub_config=hub, **options or {})
        return load_site(str(tmp_path / "site.toml")), (tmp_path / "site.toml").read_text().replace(
            "\n#  ", ""
        )

    return run


def sizes(site):
    return {name: (p.partition, p.gpu, p.cpus, p.memory_gb) for name, p in site.profiles.items()}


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


def asked_for(site):
    """By profile, the options of sbatch that decide on which node its job can run."""
    offers = offers_for(site, site.groups)
    wanted = {name: choose(site, offers, {"profile": name}, {}).resources for name in offers}
    return {
        name: [
            option
            for option in sbatch_options("n", Tag("a", "notebook", "b"), resources, "/", "log")
            if option.startswith(("--mem", "--gres", "--exclude"))
        ]
        for name, resources in wanted.items()
    }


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


def test_the_benchmarks_batchspawner_config_is_converted(run, tmp_path):
    (tmp_path / "admin-token").write_text("s3cret")
    config = BASELINE.read_text().replace("/var/lib/gpudesk/hub/baseline", str(tmp_path / "ipa"))
    site, text = run(
        config, partition="PartitionName=rtx2080ti", sinfo="c1|rtx2080ti|40|235520|gpu:rtx2080ti:8"
    )
    assert sizes(site) == {"rtx2080ti": ("rtx2080ti", "rtx2080ti", 4, 24)}
    hub = site.hub
    assert (hub.host, hub.batchspawner_port, hub.first_port, hub.subdomains) == (
        "interface",
        8081,
        8091,
        False,
    )
    assert "Spawner.environment: Copy this" in text
    assert "JupyterHub.services" in text
    assert "s3cret" not in text


def test_wrapspawners_profiles_are_converted_and_the_rest_is_listed(run, tmp_path):
    site, text = run("""
import wrapspawner, absent.package
from oauthenticator_of_ours import Login
print("noise")
c = get_config()
c.JupyterHub.authenticator_class = Login
c.Authenticator.allowed_groups = {"students", "Domain Users"}
c.Authenticator.admin_groups = {"staff"}
c.Login.client_secret = "s3cret"
c.JupyterHub.services.append({"name": "cull"})
c.JupyterHub.bind_url = "https://:8443"
c.JupyterHub.ssl_cert, c.JupyterHub.ssl_key = "hub.crt", "/keys/hub.key"
c.JupyterHub.hub_bind_url = "http://0.0.0.0:54321"
c.JupyterHub.spawner_class = wrapspawner.ProfilesSpawner
c.BatchSpawnerBase.req_runtime = "1-12"
c.SlurmSpawner.req_memory = "8gb"
slurm = "batchspawner.SlurmSpawner"
c.ProfilesSpawner.profiles = [
    ('Small "CPU"\\n[groups.x]', "Small CPU", slurm, dict(req_nprocs="2", req_account="class")),
    ("Two A100", "a100", slurm, dict(req_partition="Long,GPU", req_nprocs="12", req_memory="100G",
        req_prologue="ml cuda", req_options="--gpus a100-sxm4-80gb:2 -q long -Aphysics --constraint=ib")),
    ("Any", "any", slurm, dict(req_partition="GPU", req_gres="gpu:1", req_nprocs="40")),
    ("Old", "old", slurm, dict(req_partition="old", req_gres="gpu", req_runtime="30:00")),
    ("Local", "local", "jupyterhub.spawner.LocalProcessSpawner", {}),
    ("Gone", "gone", slurm, dict(req_partition="k80")),
    ("Odd", "odd", slurm, dict(req_memory="lots")),
    "nonsense",
]
""")
    assert sizes(site) == {
        "small-cpu": ("batch", None, 2, 8),
        "a100": ("Long", "A100-SXM4-80GB", 6, 50),
        "any": ("GPU", "A100-SXM4-80GB", 40, 8),
        "old": ("old", "untyped", 2, 8),
    }
    small, a100, _, old = site.profiles.values()
    assert (small.title, small.account, small.default_hours) == ('Small "CPU" [groups.x]', None, 36)
    assert (a100.account, a100.qos, old.default_hours) == ("physics", "long", 1)
    assert (list(site.groups), site.admin_groups) == (["students"], ["staff"])
    hub = site.hub
    assert (hub.listen, hub.certificate, hub.key) == ("0.0.0.0:8443", f"{tmp_path}/hub.crt", "/keys/hub.key")
    assert (hub.batchspawner_port, hub.first_port) == (54321, 8081)
    for note in (
        "req_account, which no #SBATCH line used",
        "req_prologue, which cannot differ",
        "every partition but the first, Long",
        "the sbatch options --constraint.",
        "T4, as no such node has 40 CPUs",
        "LocalProcessSpawner starts no Slurm job",
        "Slurm has no partition k80",
        '"lots" is not an amount of memory',
        "A profile that is not",
        "the groups Domain Users",
        "Login.client_secret",
        "JupyterHub.services",
    ):
        assert note in text
    assert "s3cret" not in text


@pytest.mark.parametrize("field", ["{queue}", "{{ queue }}"])
def test_a_subclass_with_a_script_of_its_own(run, field):
    script = f"""#!/bin/bash
#SBATCH -p {field}  # the GPU nodes
#SBATCH --gres=gpu:v100:1 --ntasks=2 -c 3 --mem-per-cpu=1500
##SBATCH --qos=off
#SBATCH --time=1:00:00
export TOKEN=s3cret
#SBATCH --qos=too-late
{field.replace("queue", "cmd")}
"""
    site, text = run(f"""
from batchspawner import SlurmSpawner
class Ours(SlurmSpawner):
    batch_script = {script!r}
    def options_from_form(self, form): ...
c.JupyterHub.spawner_class = Ours
c.Ours.req_queue = "GPU"
c.SlurmSpawner.batch_submit_cmd = "/usr/bin/sbatch --parsable --time=3:00:00"
""")
    assert sizes(site) == {"v100": ("GPU", "v100", 6, 9)}
    assert (site.profiles["v100"].default_hours, site.profiles["v100"].qos) == (3, None)
    assert "the code of Ours (options_from_form)" in text
    assert "batch_script (1 of its lines)" in text
    assert "s3cret" not in text


def test_a_config_without_a_slurm_job_leaves_the_usual_profiles(run):
    site, text = run('c.JupyterHub.spawner_class = "docker"')
    assert "docker starts no Slurm job" in text
    assert "tesla_t4" in site.profiles


def test_times_and_memory_are_read_as_sbatch_reads_them():
    times = {"120": 2, "90:30": 2, "8:00:00": 8, "2-0": 48, "1-2:30": 27, "1-02:00:00": 26, "UNLIMITED": 0}
    assert {text: read_hours(text) for text in times} == times
    amounts = {"4096": 4, "512M": 0.5, "24G": 24, "4gb": 4, "1T": 1024}
    assert {text: read_gb(text) for text in amounts} == amounts


SLURM = 'c.JupyterHub.spawner_class = "batchspawner.SlurmSpawner"\n'
EVERY_PLACE = {
    *(("batch", None), ("GPU", "A100-SXM4-80GB"), ("GPU", "tesla_t4"), ("GPU", "v100")),
    *(("Long", "A100-SXM4-80GB"), ("old", "untyped")),
}


def places(site):
    return {(profile.partition, profile.gpu) for profile in site.profiles.values()}


@pytest.mark.parametrize(
    "hub",
    [
        'c.JupyterHub.spawner_class = "slurmformspawner.SlurmFormSpawner"',
        "from slurmformspawner import SlurmFormSpawner as Ours\nc.JupyterHub.spawner_class = Ours",
        'c.JupyterHub.spawner_class = "ours.hub:ClusterSpawner"',
        "import ours\nc.JupyterHub.spawner_class = ours.make_spawner(1)",
        "import jupyterhub_moss\njupyterhub_moss.set_config(c)",
        f'{SLURM}c.Spawner.options_form = "<form>"',
        f'{SLURM}c.Spawner.options_form = "<form>"\n'
        'c.SlurmSpawner.batch_script = "#SBATCH --mem={mem}gb\\n#SBATCH --time={h}:00:00 -p {p}\\n{cmd}"',
        "import batchspawner, traitlets\nclass Ours(batchspawner.SlurmSpawner):\n"
        "  @traitlets.default('options_form')\n  def _options_form(self): ...\nc.JupyterHub.spawner_class = Ours",
    ],
)
def test_a_spawner_that_lets_users_choose_gets_every_partition_and_gpu(run, hub):
    site, text = run(f'{hub}\nc.SlurmSpawner.req_options = "-A lab@gpu"')
    assert places(site) == EVERY_PLACE
    assert "Take out those that it did not offer" in text
    assert "starts no Slurm job" not in text
    if "batch_script" not in hub:
        assert {profile.account for profile in site.profiles.values()} == {"lab@gpu"}


def test_what_a_forms_script_fixes_holds_for_every_card_even_beside_a_field(run):
    script = (
        "#SBATCH -p GPU --time={hours}:00:00 -A lab -C fast\\n#SBATCH --gres gpu:{n} -c 2 --mem=8G\\n{cmd}"
    )
    site, text = run(f'{SLURM}c.Spawner.options_form = "<form>"\nc.SlurmSpawner.batch_script = "{script}"')
    assert {(p.partition, p.account, p.cpus, p.memory_gb) for p in site.profiles.values()} == {
        ("GPU", "lab", 2, 8)
    }
    assert ("GPU", "v100") in places(site) and "options --constraint" in text


def test_shards_without_a_type_are_spread_over_a_nodes_models(run):
    site, _ = run(sinfo="a|GPU|32|128000|gpu:t4:2,gpu:a40:2,shard:16")
    assert {name: gpu.shares for name, gpu in site.gpus.items()} == {"t4": 4, "a40": 4}


def test_the_partitions_of_jupyterhub_moss_become_profiles(run):
    site, text = run("""
from jupyterhub_moss import set_config
set_config(c)
envs = {"default": {"path": "/opt/env/bin"}}
c.MOSlurmSpawner.partitions = {
    "GPU": {"description": "Fast", "gpu": "gpu:v100:{}", "max_nprocs": 3, "jupyter_environments": envs},
    "old": {"max_ngpus": 0, "jupyter_environments": envs},
    "Long": {},
    "gone": {},
}
""")
    assert places(site) == {("GPU", "v100"), ("old", None), ("Long", "A100-SXM4-80GB")}
    assert (site.profiles["v100"].description, site.profiles["v100"].cpus) == ("Fast", 3)
    assert (text.count("jupyter_environments"), text.count("gone in its partitions")) == (1, 1)


@pytest.mark.parametrize(
    ("settings", "host"),
    [
        ('hub_ip = "10.9.0.1"', "10.9.0.1"),
        ('hub_bind_url = "http://head.cluster:8081"', "head.cluster"),
        ('hub_ip = "10.9.0.1"; c.JupyterHub.hub_connect_ip = "head"', "head"),
        ('hub_ip = "0.0.0.0"', socket.getfqdn()),
    ],
)
def test_nodes_call_the_hub_where_they_called_the_old_one(run, settings, host):
    assert run(f"{SLURM}c.JupyterHub.{settings}")[0].hub.host == host


@pytest.mark.parametrize("name", ["old.json", "old.py"])
def test_json_is_read_after_the_python_file_of_its_name(run, tmp_path, name):
    (tmp_path / "old.py").write_text(
        'c.SlurmSpawner.req_partition = "old"; c.SlurmSpawner.req_gres = "gpu:1"'
    )
    (tmp_path / "old.json").write_text(
        '{"version": 1, "JupyterHub": {"spawner_class": "batchspawner.SlurmSpawner", "debug_db": false},'
        ' "SlurmSpawner": {"req_partition": "Long"}}'
    )
    site, text = run(tmp_path / name)
    assert places(site) == {("Long", "A100-SXM4-80GB")}
    assert "JupyterHub.debug_db" in text


@pytest.mark.parametrize(
    ("setting", "note"),
    [
        ("import ours.hub; ours.hub.configure(c)", "ours.hub.configure()"),
        ("from ours import *", "What comes from ours"),
        ("load_subconfig('gone.py')", "gone.py, which does not exist"),
        (
            "import netifs; c.JupyterHub.hub_ip = netifs.of('eth0')[2]['addr']",
            "hub_ip: The site file cannot take",
        ),
        ("c.JupyterHub.hub_ip = 'fd00::1'", "address fd00::1"),
        ("c.JupyterHub.hub_connect_url = 'http://nat:9000'", "port 9000"),
        ("c.JupyterHub.bind_url = 'http+unix://%2Frun%2Fhub'", "JupyterHub.bind_url"),
        ("c.JupyterHub.allow_named_servers = True", "hub.named_servers is 3"),
        ("c.JupyterHub.template_paths.insert(0, '/ours')", "JupyterHub.template_paths"),
        ("from traitlets.config import get_config; c = get_config(); c.A.b = 1", "A.b"),
        ("c.SlurmSpawner.req_options = '--chdir=/scratch --export=ALL'", "options --chdir, --export"),
        ("c.SlurmSpawner.req_memory = '0'", "all of a node's memory"),
        ("c.SlurmSpawner.req_runtime = '30-0'", "beyond 168 hours"),
        ("c.SlurmSpawner.batch_submit_cmd = 'ssh login sbatch'", "command of batch_submit_cmd"),
        ("c.SlurmSpawner.batch_submit_cmd = 'sudo -u {username} /opt/submit'", "command of batch_submit_cmd"),
        ("c.SlurmSpawner.batch_script = 'set -e; module load cuda\\n{cmd}'", "batch_script (1 of its lines)"),
        ("import os; os.environ['SBATCH_ACCOUNT'] = 's3cret'", "os.environ: SBATCH_ACCOUNT"),
        ("c.SlurmSpawner.batch_script = 'apptainer exec a.sif {cmd}'", "batch_script (1 of its lines)"),
        ("c.SlurmSpawner.batch_script = '{srun} {cmd}'; c.SlurmSpawner.req_srun = 'srun -l'", "req_srun"),
        (
            "import batchspawner\nclass Ours(batchspawner.SlurmSpawner):\n  environment = {'A': 's3cret'}\n"
            "c.JupyterHub.spawner_class = Ours",
            "Ours.environment",
        ),
        ("", "No profile has the GPUs"),
    ],
)
def test_what_is_not_carried_over_is_listed(run, setting, note):
    _, text = run(SLURM + setting)
    assert (text.count(note), "s3cret" in text) == (1, False), text[:1500]


def test_what_many_profiles_lose_is_listed_once(run):
    site, text = run("""
from wrapspawner import ProfilesSpawner
class Ours(ProfilesSpawner):
    profiles = [(n, n, "batchspawner.SlurmSpawner", {"req_options": o, "args": []})
                for n, o in [("a", "-C ib"), ("b", "-C ib --nice"), ("c", "")]]
c.JupyterHub.spawner_class = Ours
c.SlurmSpawner.req_account = "unused"
c.LDAPAuthenticator.allowed_groups = ["cn=students,cn=groups,cn=accounts,dc=example,dc=edu"]
""")
    assert (list(site.profiles), list(site.groups)) == (["a", "b", "c"], ["students"])
    assert [text.count(word) for word in ("req_account", "args", "--constraint", "--nice")] == [1] * 4
    assert 'The profiles "a", "b": the sbatch options --constraint.' in text
    assert "Every profile: req_account" in text


def test_an_old_jobs_memory_is_dropped_where_slurm_counts_none(run):
    site, text = run(f'{SLURM}c.SlurmSpawner.req_memory = "8G"', sinfo="n|batch|8|1|(null)")
    assert asked_for(site) == {"cpu": []}
    assert "its memory, as its nodes have no RealMemory" in text
