"""A notebook's job request, and the sbatch call and script that it becomes."""

import shlex
import signal
from collections.abc import Mapping
from typing import NamedTuple

from gpudesk.adapters.slurm.tag import JOB_NAME, ON_DEMAND_NAME, Tag
from gpudesk.core.durations import in_words
from gpudesk.core.wording import count

WARNING_SECONDS = 120
# Not a login shell, which the user's own files could end. The job reads those in a shell apart.
SITE_PROFILE = (
    "gpudesk_path=$PATH",
    "[ ! -r /etc/profile ] || . /etc/profile",
    # Debian's starts the PATH afresh, and a node may lack the file that adds Slurm to it.
    "hash scontrol munge 2>/dev/null || export PATH=$PATH:$gpudesk_path",
)
# A step asks for the job's model, which Slurm does not record where a node's shards have no type.
STEPS_ON_A_SHARE = '[ -z "${SLURM_SHARDS_ON_NODE:-}" ] || export SLURM_GRES=shard:$SLURM_SHARDS_ON_NODE'
START_MINUTES = 10
STARTING_MARK = "starting"
"""A file in the job's folder. The server removes it once the hub has its port."""
GAVE_UP = signal.SIGALRM


class Resources(NamedTuple):
    partition: str
    account: str
    qos: str
    """An empty account or QOS leaves the user's default."""
    gpu_model: str
    """Empty where Slurm's GPUs have no type."""
    gpus: int
    cpus: int
    memory_gb: int
    """0 asks for none."""
    minutes: int
    share: bool = False
    """Whether `gpus` counts shares of a GPU, which Slurm calls shards."""
    reservation: str = ""
    consent: str = ""
    """To the cloud, as it goes into the job's comment."""
    exclude: str = ""
    """Nodes, with commas."""

    @property
    def in_words(self) -> str:
        gpus = "a share of a GPU, " if self.share else f"{count(self.gpus, 'GPU')}, " if self.gpus else ""
        memory = f" and {self.memory_gb} GB" if self.memory_gb else ""
        return f"{gpus}{count(self.cpus, 'CPU')}{memory} for {in_words(self.minutes * 60)}"


class Startup(NamedTuple):
    """How the job finds the hub. None of this is secret."""

    python: str
    enrolment_url: str
    hub_fingerprint: str
    prologue: str = ""
    epilogue: str = ""


class JobRequest(NamedTuple):
    tag: Tag
    resources: Resources
    startup: Startup
    data: Mapping[str, str] = {}
    """The folders of the data sets that the user must be able to read, by their names in `shared`."""
    shared: str = ""
    is_on_demand: bool = False
    nice: int = 0
    """By how much it lowers its own priority."""


def sbatch_options(
    name: str, tag: Tag | str, wanted: Resources, folder: str, log: str, nodes: int = 1
) -> list[str]:
    """`wanted` counts for each node."""
    gres = ["shard" if wanted.share else "gpu", wanted.gpu_model, str(wanted.gpus)]
    unless_empty = {
        "account": wanted.account,
        "qos": wanted.qos,
        "gres": ":".join(filter(None, gres)) if wanted.gpus else "",
        "reservation": wanted.reservation,
        "exclude": wanted.exclude,
    }
    return [
        "--parsable",
        f"--job-name={name}",
        f"--comment={tag} {wanted.consent}".rstrip(),
        f"--partition={wanted.partition}",
        f"--nodes={nodes}",
        f"--ntasks={nodes}",
        f"--cpus-per-task={wanted.cpus}",
        *([f"--mem={wanted.memory_gb}G"] if wanted.memory_gb else []),
        f"--time={wanted.minutes}",
        *(f"--{option}={value}" for option, value in unless_empty.items() if value),
        # Comes before the time limit, and also when a preemption's grace time begins.
        f"--signal=B:USR1@{WARNING_SECONDS}",
        f"--chdir={folder}",
        f"--output={log}",
        "--open-mode=append",
    ]


def sbatch_command(request: JobRequest, folder: str, log: str) -> list[str]:
    name = ON_DEMAND_NAME if request.is_on_demand else JOB_NAME
    options = sbatch_options(name, request.tag, request.resources, folder, log)
    return ["sbatch", *options, *([f"--nice={request.nice}"] if request.nice > 0 else [])]


def _deadline_for_start() -> list[str]:
    """Ends a job whose Jupyter does not come up. It needs neither the hub nor Slurm, Python or the home folder.

    It counts short sleeps, so that a suspension does not use its time up. Only SIGKILL gets through a dead mount.
    """
    mark = f'"$GPUDESK_JOB_FOLDER/{STARTING_MARK}"'
    counting = f"for ((n = 0; n < {START_MINUTES * 12}; n++)); do sleep 5; [ -e {mark} ] || exit; done"
    ending = f"kill -{GAVE_UP.name.removeprefix('SIG')} $$ && sleep 5 && kill -KILL $$"
    return [f": >{mark} || exit", f"({counting}; {ending}) </dev/null &>/dev/null & disown"]


def job_script(request: JobRequest) -> str:
    startup = request.startup
    # -I keeps a user's own random.py or PYTHONPATH out of the server. Kernels still get both.
    start = [startup.python, "-I", "-m", "gpudesk_notebook.start"]
    start += [startup.enrolment_url, startup.hub_fingerprint, request.tag.launch]
    lines = [
        "#!/bin/bash",
        "GPUDESK_JOB_FOLDER=$(mktemp -d -p /tmp gpudesk.XXXXXXXX) || exit",
        "export GPUDESK_JOB_FOLDER",
        # The server removes its TMPDIR itself, unless it is killed.
        'trap \'rm -rf "$GPUDESK_JOB_FOLDER" "${TMPDIR:-/tmp}/gpudesk-${SLURM_JOB_ID:-}"-*\' EXIT',
        "trap : USR1",
        *_deadline_for_start(),
        STEPS_ON_A_SHARE,
        *SITE_PROFILE,
        "set -euo pipefail",
        startup.prologue,
        f"{shlex.join(start)} &",
        # Slurm signals only this shell, and each signal ends a wait.
        "trap 'kill -TERM $! 2>/dev/null || true' TERM",
        "trap 'kill -USR1 $! 2>/dev/null || true' USR1",
        "until wait $! && status=0 || status=$?; ! kill -0 $! 2>/dev/null; do :; done",
        startup.epilogue,
        'exit "$status"',
    ]
    return "".join(f"{line}\n" for line in lines if line)
