"""The command that runs a kernel in an image. Jobs import this, so it imports nothing heavy."""

from collections.abc import Sequence
from pathlib import Path

NVIDIA_DRIVER = Path("/dev/nvidiactl")
# Apptainer can replace an image's own PYTHONPATH, but not add to it.
# JUPYTER_PATH leads back to this command, which a notebook run from within the image cannot use.
# Jupyter interrupts the whole process group, and Apptainer passes that on again: the shell takes the second.
INSIDE = """
    export PYTHONPATH="$1${1:+${PYTHONPATH:+:}}$PYTHONPATH"; shift
    unset JUPYTER_PATH
    trap : INT
    "$@"
"""
PYTHON_KERNEL = ["python3", "-m", "ipykernel_launcher", "-f"]


def in_image(image: str, home: str, binds: Sequence[str] = (), python_path: Sequence[str] = ()) -> list[str]:
    """To put before a command. It shares the node's network and process ids, so NVML sees it as any other."""
    return [
        *["apptainer", "--quiet", "exec", f"--home={home}"],
        *(["--nv"] if NVIDIA_DRIVER.exists() else []),
        *(f"--bind={bind}" for bind in dict.fromkeys(binds)),
        *[image, "/bin/sh", "-c", INSIDE, "kernel", ":".join(python_path)],
    ]
