"""A btrfs volume for /home and /data, so that the trial's quotas are enforced. The host mounts nothing."""

import contextlib
import errno
import fcntl
import os
import shutil
import stat
import struct
import subprocess
from pathlib import Path

from gpudesk.core.errors import Refusal
from gpudesk_trial.layout import DATA, inside
from gpudesk_trial.machines import Machine

IMAGE = DATA / "volume.btrfs"
SIZE = 100 * 2**30
DEVICE = "/dev/volume"

LOOP_CONTROL = Path("/dev/loop-control")
LOOP_GET_STATUS64, LOOP_CONFIGURE, LOOP_CTL_GET_FREE = 0x4C05, 0x4C0A, 0x4C82
LO_FLAGS_AUTOCLEAR = 4
# Of struct loop_config, the file and the flags. Of struct loop_info64, the file's device and inode.
LOOP_CONFIG = struct.Struct("=I56xI240x")
LOOP_INFO = struct.Struct("=QQ216x")

FORMAT = f"""
    mkfs.btrfs --quiet --force --metadata single {DEVICE}
    top=$(mktemp -d)
    mount -t btrfs {DEVICE} "$top"
    btrfs quota enable "$top"
    btrfs subvolume create "$top/home" "$top/data"
    chmod 755 "$top/home"
    chmod 1777 "$top/data"
    umount "$top"
    rmdir "$top"
"""
MOUNT = f"""
    for part in home data; do
        mountpoint -q /$part || mount -t btrfs -o noatime,subvol=$part {DEVICE} /$part
    done
"""


def mount_on(machine: Machine) -> bool:
    """False, leaving plain folders, on a host without loop devices or btrfs.

    Nothing needs undoing. When the last machine ends, even by SIGKILL, the kernel writes out
    and unmounts the volume, and frees its loop device.
    """
    for folder, mode in (("/home", 0o755), ("/data", 0o1777)):
        inside(folder).mkdir(exist_ok=True)
        inside(folder).chmod(mode)
    DATA.mkdir(parents=True, exist_ok=True)
    # Nodes boot side by side, and two loop devices on one image would ruin it.
    with IMAGE.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not IMAGE.exists() and not _create(machine):
            return False
        try:
            device = _open_attached(machine) or _attach(machine, IMAGE)
        except OSError as error:
            raise Refusal(
                f"The trial's homes are in {IMAGE}, which got no loop device: {error.strerror}.",
                "Run `modprobe loop`, or start afresh with `gpudesk trial reset`.",
            ) from None
        try:
            machine.run("sh", "-ec", MOUNT)
        finally:
            os.close(device)
    return True


def _create(machine: Machine) -> bool:
    if shutil.which("modprobe"):
        subprocess.run(["modprobe", "--quiet", "--all", "loop", "btrfs"], capture_output=True, timeout=60)
    if "btrfs" not in Path("/proc/filesystems").read_text().split():
        return False
    draft = IMAGE.with_suffix(".new")
    draft.unlink(missing_ok=True)
    try:
        draft.touch(0o600)
        os.truncate(draft, SIZE)
        device = _attach(machine, draft)
    except OSError:
        draft.unlink(missing_ok=True)
        return False
    try:
        machine.run("sh", "-ec", FORMAT)
    finally:
        os.close(device)
    draft.rename(IMAGE)
    return True


def _open_attached(machine: Machine) -> int | None:
    """The loop device that already holds the image. While it is open, it cannot clear itself."""
    image = IMAGE.stat()
    for backing in Path("/sys/block").glob("loop*/loop/backing_file"):
        try:
            if Path(backing.read_text().strip()).name != IMAGE.name:
                continue
            with contextlib.ExitStack() as unless_ours:
                device = _open_device(machine, backing.parents[1].name)
                unless_ours.callback(os.close, device)
                held = LOOP_INFO.unpack(fcntl.ioctl(device, LOOP_GET_STATUS64, bytes(LOOP_INFO.size)))
                if held == (image.st_dev, image.st_ino):
                    unless_ours.pop_all()
                    return device
        except OSError as error:
            # These say that it has just cleared itself.
            if error.errno not in (errno.ENOENT, errno.ENXIO, errno.ENODEV):
                raise
    return None


def _attach(machine: Machine, image: Path) -> int:
    """Not losetup: it cannot leave a device that clears itself for someone else to mount."""
    with LOOP_CONTROL.open("rb") as control, image.open("r+b") as file:
        while True:
            device = _open_device(machine, f"loop{fcntl.ioctl(control, LOOP_CTL_GET_FREE)}")
            try:
                fcntl.ioctl(device, LOOP_CONFIGURE, LOOP_CONFIG.pack(file.fileno(), LO_FLAGS_AUTOCLEAR))
                return device
            except OSError as error:
                os.close(device)
                # Busy: another program took the free device first.
                if error.errno != errno.EBUSY:
                    raise


def _open_device(machine: Machine, loop: str) -> int:
    major, minor = map(int, Path("/sys/block", loop, "dev").read_text().split(":"))
    node = machine.path(DEVICE)
    node.unlink(missing_ok=True)
    os.mknod(node, stat.S_IFBLK | 0o600, os.makedev(major, minor))
    return os.open(node, os.O_RDWR)
