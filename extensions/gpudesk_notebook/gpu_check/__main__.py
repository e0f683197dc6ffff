"""Checks the job's GPU, or outside a job this machine's, and prints one line of JSON."""

import os
import sys
from contextlib import nullcontext
from typing import Any

from gpudesk.app.doctor import probe
from gpudesk_notebook.gpu_check import nvidia_smi, pytorch, readings
from gpudesk_notebook.status.gpus import Gpus, Reading


def _every_gpu() -> list[str]:
    """The UUIDs of those that the driver lists, with slices in place of a GPU in MIG mode."""
    from nvitop.api import Device

    return [str(leaf.uuid()) for device in Device.all() for leaf in device.to_leaf_devices()]


def _free_bytes(gpu: Reading) -> int:
    return (gpu.memory_total or 0) - (gpu.memory_used or 0)


def _check(gpu: Reading, python: str, tries_torch: bool, in_job: bool) -> dict[str, Any]:
    panel = Gpus({**os.environ, "CUDA_VISIBLE_DEVICES": gpu.uuid})
    # In a job, CUDA has to find the GPU by what Slurm has set.
    environment = {} if in_job else {"CUDA_VISIBLE_DEVICES": gpu.uuid}
    with pytorch.tried(gpu, python, environment) if tries_torch else nullcontext() as torch:
        pid = torch.pid if torch else None
        agreement = readings.compare(lambda: panel.read()[0][0], lambda: nvidia_smi.read(gpu.uuid), pid)
    verdicts = {"gpu-readings": agreement}
    verdicts |= {"gpu-share": torch.share, "gpu-tensor": torch.tensor} if torch else {}
    return {
        "name": gpu.name,
        "memory_gb": (gpu.memory_total or 0) / 2**30,
        # Only the end of a job's log is read.
        "verdicts": {name: [each.status, each.message[:400], each.mend] for name, each in verdicts.items()},
    }


def main(python: str, in_job: bool) -> None:
    # The first reading also says whether there is a driver.
    gpus, problem = Gpus().read() if in_job else Gpus({"CUDA_VISIBLE_DEVICES": "0"}).read()
    listed = _every_gpu() if gpus else []
    if gpus and not in_job:
        gpus, problem = Gpus({"CUDA_VISIBLE_DEVICES": ",".join(Gpus().visible or listed)}).read()
    # PyTorch is tried once for each model.
    emptiest = {gpu.name: gpu.uuid for gpu in sorted(gpus, key=_free_bytes)}
    checked = [_check(gpu, python, emptiest[gpu.name] == gpu.uuid, in_job) for gpu in gpus]
    probe.report({**probe.device_files(), "listed": len(listed), "problem": problem, "checked": checked})


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2] == "job")
