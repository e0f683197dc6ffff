"""What nvidia-smi says about one GPU or MIG slice. Only its XML has a slice's memory."""

import subprocess
from typing import NamedTuple
from xml.etree import ElementTree

SECONDS = 30


class Unreadable(Exception):
    pass


class Values(NamedTuple):
    """In MiB and percent. None is N/A or Insufficient Permissions."""

    total: float | None
    used: float | None
    load: float | None


def read(uuid: str) -> Values:
    from nvitop.api import Device

    device = Device(uuid=uuid)
    ids = (device.gpu_instance_id(), device.compute_instance_id()) if device.is_mig_device() else None
    command = ["nvidia-smi", "-q", "-x", "-i", str(device.parent.uuid()) if ids else uuid]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=SECONDS)
    except FileNotFoundError:
        raise Unreadable("There is no nvidia-smi on the PATH") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unreadable(f"nvidia-smi gave no answer: {error}") from None
    if done.returncode:
        raise Unreadable(f"nvidia-smi says: {' '.join((done.stdout + done.stderr).split())[:200]}")
    return values_in(done.stdout, ids)


def values_in(xml: str, slice_ids: tuple[object, object] | None) -> Values:
    """A slice is known by the ids of its GPU instance and its compute instance."""
    path = "gpu"
    if slice_ids:
        path += "/mig_devices/mig_device[gpu_instance_id='{}'][compute_instance_id='{}']".format(*slice_ids)
    try:
        found = ElementTree.fromstring(xml).find(path)
    except ElementTree.ParseError as error:
        raise Unreadable(f"nvidia-smi's XML cannot be read: {error}") from None
    if found is None:
        raise Unreadable("nvidia-smi does not list this GPU")
    paths = ("fb_memory_usage/total", "fb_memory_usage/used", "utilization/gpu_util")
    numbers = (found.findtext(path, "").strip().partition(" ")[0] for path in paths)
    return Values(*(int(number) if number.isdigit() else None for number in numbers))
