"""What differs for a notebook that is a Kubernetes pod, and not a Slurm job."""

import os
from pathlib import Path

FAREWELL = "Kubernetes is ending its pod. The hub's home page says why."


def name() -> str:
    """Empty in a Slurm job."""
    return os.environ.get("GPUDESK_POD", "")


def proof() -> dict[str, str]:
    """Read each time, as the kubelet renews it."""
    return {"Authorization": f"Bearer {Path(os.environ['GPUDESK_POD_TOKEN']).read_text().strip()}"}
