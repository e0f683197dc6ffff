"""Gives a node its GPUs: simulated ones, or the host's own."""

import os
import re
import shutil
import stat
import subprocess
import uuid
from dataclasses import dataclass
from pathlib import Path

from gpudesk.app.site import Site
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import GpuModel
from gpudesk_trial.cloud import gpus_by_node
from gpudesk_trial.layout import inside, write
from gpudesk_trial.machines import Machine

# Linux keeps this major number for local use, so no driver answers to it.
SIMULATED_MAJOR = 120
HOST_DEVICES = Path("/dev")
DRIVER_LIBRARY = re.compile(
    r"=> (\S*/(?:libcuda|libnvidia-(?:ml|ptxjitcompiler|nvvm|gpucomp))\.so\.[\d.]+)$", re.M
)


@dataclass(frozen=True)
class HostGpus:
    name: str
    memory_gb: int
    devices: list[Path]


def host_gpus() -> HostGpus:
    query = ["nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader,nounits"]
    answer = subprocess.run(query, capture_output=True, text=True) if shutil.which(query[0]) else None
    devices = sorted(
        HOST_DEVICES.glob("nvidia[0-9]*"), key=lambda path: int(path.name.removeprefix("nvidia"))
    )
    if not answer or answer.returncode or not answer.stdout.strip() or not devices:
        raise Refusal(
            "nvidia-smi finds no GPU on this host.", "Install NVIDIA's driver, or leave --real-gpus out."
        )
    name, _, memory_mib = answer.stdout.splitlines()[0].rpartition(",")
    memory_gb = round(int(memory_mib) / 1024) if memory_mib.strip().isdigit() else 1
    return HostGpus(name.strip(), max(1, memory_gb), devices)


def attach_simulated(machine: Machine, site: Site) -> None:
    models = [
        site.gpus[model] for model, count in gpus_by_node(site)[machine.name].items() for _ in range(count)
    ]
    simulate(machine, models)


def simulate(machine: Machine, models: list[GpuModel]) -> None:
    for number, model in enumerate(models):
        _make_device(machine.path(f"/dev/nvidia{number}"), os.makedev(SIMULATED_MAJOR, number))
        folder = machine.path(f"/run/simulated-gpus/{number}")
        identity = uuid.uuid5(uuid.NAMESPACE_DNS, f"{number}.{machine.full_name}")
        write(folder / "model", f"{model.memory_gb * 1024}\nGPU-{identity}\n{model.name} (simulated)\n")
        folder.chmod(0o1777)
    _use_driver(machine, "/opt/drivers/simulated")


def attach_real(machine: Machine, gpus: HostGpus) -> None:
    # Slurm's gres.conf counts from 0, whatever numbers the host has given them.
    named = {f"nvidia{number}": device for number, device in enumerate(gpus.devices)}
    others = [HOST_DEVICES / name for name in ("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools")]
    for name, device in {**named, **{path.name: path for path in others if path.exists()}}.items():
        _make_device(machine.path(f"/dev/{name}"), device.stat().st_rdev)
    driver = inside("/opt/drivers/host")
    shutil.rmtree(driver, ignore_errors=True)
    driver.mkdir(parents=True)
    for library in DRIVER_LIBRARY.findall(subprocess.check_output(["ldconfig", "-p"], text=True)):
        # 32-bit twins come later in the list.
        if not (driver / Path(library).name).exists():
            shutil.copy(library, driver)
    shutil.copy(shutil.which("nvidia-smi") or "", inside("/usr/local/bin"))
    _use_driver(machine, "/opt/drivers/host")


def _make_device(path: Path, number: int) -> None:
    os.mknod(path, stat.S_IFCHR, number)
    path.chmod(0o666)


def _use_driver(machine: Machine, folder: str) -> None:
    """The root is shared, so each node gets a library cache of its own."""
    machine.run(
        "sh",
        "-ec",
        f"ldconfig -X -C /run/ld.so.cache {folder}; mount --bind /run/ld.so.cache /etc/ld.so.cache",
    )
