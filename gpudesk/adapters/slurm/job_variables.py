"""Which environment variables belong to one job: no login file may change them, and no other job inherits them."""

import re
from collections.abc import Mapping
from pathlib import Path

# The exceptions are settings for Slurm's commands, which Slurm does not set in a batch job.
OF_THE_JOB = re.compile(
    r"SLURM(?!_(CONF|CONF_SERVER|CLUSTERS|TIME_FORMAT|JWT|ACCOUNT|PARTITION|QOS)$)|"
    r"JUPYTERHUB_|JUPYTER_(SERVER|RUNTIME)|JPY_|GPUDESK_(?!SITE$)|PET_|"
    r"((CUDA|ROCR|HIP|NVIDIA)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK)$"
)
SHARE_LIMITS = ("TF_PER_DEVICE_MEMORY_LIMIT_MB", "XLA_PYTHON_CLIENT_MEM_FRACTION", "CUPY_GPU_MEMORY_LIMIT")
OF_THE_NODE = ("TMPDIR", "HOSTNAME")
SEARCH_PATHS = ("PATH", "PYTHONPATH", "JUPYTER_PATH", "JUPYTER_CONFIG_PATH")
SHARE_STARTUP = "share_startup"


def belongs_to_job(name: str, environment: Mapping[str, str]) -> bool:
    return bool(OF_THE_JOB.match(name)) or (name in SHARE_LIMITS and "GPUDESK_GPU_PART" in environment)


def is_jobs_folder(entry: str, environment: Mapping[str, str]) -> bool:
    """For an entry of a search path."""
    folder = environment.get("GPUDESK_JOB_FOLDER")
    return bool(folder and Path(entry).is_relative_to(folder)) or Path(entry).name == SHARE_STARTUP


def without_this_job(environment: Mapping[str, str]) -> dict[str, str]:
    kept = {
        name: value
        for name, value in environment.items()
        if not (belongs_to_job(name, environment) or name in OF_THE_NODE)
    }
    for name in kept.keys() & SEARCH_PATHS:
        if entries := [
            entry for entry in kept.pop(name).split(":") if not is_jobs_folder(entry, environment)
        ]:
            kept[name] = ":".join(entries)
    return kept
