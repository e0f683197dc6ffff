"""Readings of this job's GPUs, through nvitop's API. A reading that is missing is None, never 0."""

import logging
import os
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

NO_GPU = "This notebook has no GPU."
NO_DRIVER = "GPU readings are not available: this node has no working NVIDIA driver."
NOT_FOUND = "GPU readings are not available: the driver does not list this job's GPUs."


class Reading(NamedTuple):
    uuid: str
    name: str
    memory_used: int | None
    memory_total: int | None
    load: int | None
    memory_by_pid: dict[int, int | None]
    is_shared: bool
    """Slurm's shards: memory and load then include other people's jobs."""
    busy_pids: tuple[int, ...] = ()
    """Asked only of a shared GPU. Not every driver can tell."""


class Gpus:
    """Its calls block."""

    def __init__(self, environment: Mapping[str, str] = os.environ) -> None:
        visible = environment.get("CUDA_VISIBLE_DEVICES", "").split(",")
        self.visible = list(dict.fromkeys(name for name in visible if name not in ("", "NoDevFiles", "-1")))
        self._is_shared = "SLURM_SHARDS_ON_NODE" in environment
        self._devices: list[Any] = []
        self._read_at = time.time()

    def read(self) -> tuple[list[Reading], str]:
        """The readings or, if there are none, the reason."""
        if not self.visible:
            return [], NO_GPU
        from nvitop.api import Device, libnvml

        # Without a driver nvitop logs a banner on every call.
        libnvml.LOGGER.setLevel(logging.CRITICAL + 1)
        try:
            libnvml.nvmlInit()
        except libnvml.NVMLError:
            return [], NO_DRIVER
        try:
            # Slurm numbers GPUs as NVML does for this job, which sees only its own where cgroups confine it.
            # `Device.cuda.all()` would start a subprocess, and return only the first MIG slice.
            self._devices = self._devices or [
                Device(index=int(name)) if name.isdigit() else Device(uuid=name) for name in self.visible
            ]
        except libnvml.NVMLError:
            return [], NOT_FOUND
        since, self._read_at = self._read_at, time.time()
        return [self._reading(device, libnvml, since) for device in self._devices], ""

    def _reading(self, device: Any, libnvml: Any, since: float) -> Reading:
        memory = device.memory_info()
        # `Device.processes()` would look each one up on the host and ask for its load, at several times the cost.
        processes = libnvml.nvmlQuery("nvmlDeviceGetComputeRunningProcesses", device.handle, default=())
        loads = self._is_shared and libnvml.nvmlQuery(
            "nvmlDeviceGetProcessUtilization", device.handle, int(since * 1e6), default=()
        )
        return Reading(
            uuid=str(device.uuid()),
            name=str(device.name()),
            memory_used=_number(memory.used),
            memory_total=_number(memory.total),
            load=_number(device.gpu_utilization()),
            memory_by_pid={process.pid: _number(process.usedGpuMemory) for process in processes},
            is_shared=self._is_shared,
            busy_pids=tuple(sample.pid for sample in loads or () if sample.smUtil),
        )


def _number(value: object) -> int | None:
    return value if isinstance(value, int) else None
