"""The frameworks' memory defaults in a notebook that has a share of a GPU. Nothing makes a program keep to them."""

import os
from pathlib import Path

from gpudesk.adapters.slurm.job_variables import SHARE_STARTUP

# CUDA's own context counts toward a share, and toward no framework's limit.
CONTEXT_GB = 0.4


def defaults(share_gb: float, shares: int) -> dict[str, str]:
    usable_gb = max(share_gb - CONTEXT_GB, share_gb / 2)
    part = f"{usable_gb / (share_gb * shares):.3f}"
    startup = str(Path(__file__).parents[1] / SHARE_STARTUP)
    return {
        "GPUDESK_GPU_PART": part,
        "PYTHONPATH": os.pathsep.join(filter(None, [startup, os.environ.get("PYTHONPATH")])),
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        "TF_PER_DEVICE_MEMORY_LIMIT_MB": str(int(usable_gb * 1024)),
        "XLA_PYTHON_CLIENT_MEM_FRACTION": part,
        "CUPY_GPU_MEMORY_LIMIT": str(int(usable_gb * 2**30)),
    }
