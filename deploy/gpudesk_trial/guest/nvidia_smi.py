#!/usr/bin/python3
"""Stands in for `nvidia-smi --list-gpus` and `nvidia-smi -q -x -i UUID`. nvml.c describes the files that it reads."""

import os
import sys
from pathlib import Path
from xml.sax.saxutils import escape

GPUS = Path("/run/simulated-gpus")


def as_xml(folder: Path) -> str:
    total, uuid, name = (folder / "model").read_text().splitlines()
    uses = [file.read_text().split() for file in folder.glob("[0-9]*") if Path("/proc", file.name).exists()]
    used, load = (sum(int(use[column]) for use in uses) for column in (0, 1))
    slices = (folder / "slices").read_text().splitlines() if (folder / "slices").exists() else []

    def memory(mib: str) -> str:
        return f"<fb_memory_usage><total>{mib} MiB</total><used>{min(used, int(mib))} MiB</used></fb_memory_usage>"

    devices = "".join(
        f"<mig_device><gpu_instance_id>{number}</gpu_instance_id><compute_instance_id>0</compute_instance_id>"
        f"{memory(line.split()[0])}</mig_device>"
        for number, line in enumerate(slices)
    )
    return (
        f"<nvidia_smi_log><gpu><product_name>{escape(name)}</product_name><uuid>{uuid}</uuid>"
        f"<mig_devices>{devices or None}</mig_devices>{memory(total)}"
        f"<utilization><gpu_util>{'N/A' if slices else f'{min(load, 100)} %'}</gpu_util></utilization>"
        "</gpu></nvidia_smi_log>"
    )


def main() -> None:
    folders = sorted(GPUS.glob("*"), key=lambda folder: int(folder.name))
    visible = [folder for folder in folders if os.access(f"/dev/nvidia{folder.name}", os.R_OK | os.W_OK)]
    by_uuid = {(folder / "model").read_text().splitlines()[1]: folder for folder in visible}
    match sys.argv[1:]:
        case [] | ["-L" | "--list-gpus"] if by_uuid:
            for index, (uuid, folder) in enumerate(by_uuid.items()):
                print(f"GPU {index}: {(folder / 'model').read_text().splitlines()[2]} (UUID: {uuid})")
        case ["-q", "-x", "-i", uuid] if uuid in by_uuid:
            print(as_xml(by_uuid[uuid]))
        case _:
            sys.exit("The simulated driver has no such query." if by_uuid else "No devices were found")


if __name__ == "__main__":
    main()
