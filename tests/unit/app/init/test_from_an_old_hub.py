"""`gpudesk init` carries an old hub's configuration over, and lists what it cannot."""

import socket

import pytest

from gpudesk.app.init.sbatch_lines import read_gb, read_hours
from support.init import asked_for, sizes
from support.paths import CHECKOUT

BASELINE = CHECKOUT / "tests/support/batchspawner_config.py"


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
