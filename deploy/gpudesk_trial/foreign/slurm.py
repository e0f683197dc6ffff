"""The foreign site's nodes, people, accounting and jobs."""

from pathlib import Path

from gpudesk.core.settings.site import GpuModel
from gpudesk_trial import cgroups, gpus, people
from gpudesk_trial.layout import FOREIGN
from gpudesk_trial.machines import INTERFACE, Machine, as_account, node_machines

T4 = GpuModel(name="Tesla T4", memory_gb=16)
V100 = GpuModel(name="Tesla V100-PCIE-32GB", memory_gb=32)
A100 = GpuModel(name="NVIDIA A100-PCIE-40GB", memory_gb=40)
# By device file, as in files/opt/slurm/etc/gres.conf.
GPUS = {"old01": [], "gpu01": [T4] * 4, "gpu02": [V100, V100, A100, A100]}
NODES = node_machines(list(GPUS))
STAFF = {
    "gpudesk-admins": ["admin1"],
    "researchers": ["physicist1", "physicist2", "chemist1", "chemist2"],
    "instructors": ["instructor1", "instructor2"],
}
JOB_NAME = "site-work"
JOBS = {
    "physicist1": ["--partition=gpu", "--gres=gpu:v100:1", "--time=2-0"],
    "chemist1": ["--cpus-per-task=2", "--qos=long", "--time=7-0"],
}


def add_people(students: int) -> None:
    """Only those who have jobs have logged in before, and so have a home."""
    groups = STAFF | {"students": [f"student{number}" for number in range(1, students + 1)]}
    wanted = [people.new_login(name, group) for group, names in groups.items() for name in names]
    people.add_missing(wanted, list(groups))
    for name in JOBS:
        INTERFACE.run("mkhomedir_helper", name, "077")


def start_accounting() -> None:
    INTERFACE.run("systemctl", "start", "munge", "slurmdbd", "slurmctld")
    if not (made := FOREIGN / "accounts-made").exists():
        # slurmctld listens before it has registered the cluster and its GPUs with slurmdbd.
        registered = "sacctmgr -n show cluster campus format=controlhost | grep -q '[0-9]'"
        INTERFACE.run("timeout", "60", "sh", "-c", f"until {registered}; do sleep 0.2; done")
        INTERFACE.run("sh", "-ec", Path(__file__).with_name("accounts.sh").read_text())
        made.touch()


def start_node(node: Machine) -> None:
    if not node.is_up:
        cgroups.boot_node(node)
        if GPUS[node.name]:
            gpus.simulate(node, GPUS[node.name])
        node.mark_up()
    node.allow_sandboxes()
    node.run("systemctl", "start", "munge", "slurmd")


def submit_jobs() -> None:
    """Those that are missing. It returns once they run."""
    for name, options in JOBS.items():
        mine = f"squeue --noheader --me --name={JOB_NAME}"
        submit = (
            f"sbatch --job-name={JOB_NAME} --output=/dev/null {' '.join(options)} --wrap='sleep infinity'"
        )
        INTERFACE.run(*as_account(name, ["sh", "-ec", f"{mine} -t pd,r | grep -q . || {submit}"]))
    waiting = f"squeue --noheader --name={JOB_NAME} --states=pending | grep -q ."
    INTERFACE.run("timeout", "60", "sh", "-c", f"while {waiting}; do sleep 0.2; done")
