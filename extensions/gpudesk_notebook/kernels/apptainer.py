"""Runs commands in a container image. The server, and so the shell of its terminals, stay outside."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from gpudesk.features.environments import user_packages
from gpudesk.features.images.kernel_command import in_image
from gpudesk_notebook.home import scratch
from gpudesk_notebook.job import data_sets, job_folder
from gpudesk_notebook.job.python_path import PACKAGE

# Only this package goes in: the rest of the server's environment is built for another Python.
PANEL_FOLDER = "/opt/gpudesk-panel"
WITH_PACKAGES = f"{PANEL_FOLDER}/gpudesk-packages.py"
# An image without Python can still run a command.
ADD_PACKAGES = f'command -v python3 >/dev/null && exec python3 -I {WITH_PACKAGES} "$0" "$@"; exec "$@"'
# It names the site's package index.
PIP_SETTINGS = "/etc/pip.conf"
# Of two kernels with one name, the later wins, as in Jupyter.
COPY_KERNELS = """
    for prefix in /usr /usr/local "$(dirname "$(command -v python3)")/.."; do
        for kernel in "$prefix"/share/jupyter/kernels/*/; do
            [ ! -f "$kernel/kernel.json" ] || { cp -RL "${kernel%/}" "$1"; chmod -R u+w "$1"; }
        done
    done
"""


def command(file: str) -> list[str]:
    """To put before a command. It is made anew for each, since a folder may have gone."""
    python_path = [entry for entry in os.environ.get("PYTHONPATH", "").split(":") if entry]
    # Images are SHARED/images/NAME/VERSION.sif.
    shared = str(Path(file).parents[2])
    wanted = [shared, str(job_folder.path()), PIP_SETTINGS, *python_path]
    wanted += [os.environ.get(name, "") for name in ("TMPDIR", scratch.FOLDER)]
    # Apptainer gives up at a folder that is missing.
    binds = [path for path in wanted if path.startswith("/") and os.access(path, os.R_OK)]
    binds += data_sets.binds(shared)
    binds += [f"{PACKAGE}:{PANEL_FOLDER}/{PACKAGE.name}:ro", f"{user_packages.__file__}:{WITH_PACKAGES}:ro"]
    return ["env", "PYTHONPATH=", *in_image(file, str(Path.home()), binds, [*python_path, PANEL_FOLDER])]


def command_with_packages(file: str, name: str) -> list[str]:
    return [*command(file), "/bin/sh", "-c", ADD_PACKAGES, name]


def copy_kernels(file: str, kernels: Path) -> dict[str, dict[str, Any]]:
    """Puts the folders of the image's kernels there, and returns their kernel.json by name."""
    # If Apptainer fails here, the default kernel will fail too, and say why.
    subprocess.run([*command(file), "/bin/sh", "-c", COPY_KERNELS, "copy", kernels], stdin=subprocess.DEVNULL)
    specs = {}
    for folder in list(kernels.iterdir()):
        try:
            spec = json.loads((folder / "kernel.json").read_text())
            specs[folder.name] = {**spec, "argv": list(spec["argv"]), "display_name": spec["display_name"]}
        except (ValueError, KeyError, TypeError):
            print(f"gpudesk: the image's kernel {folder.name} has a faulty kernel.json", flush=True)
            shutil.rmtree(folder)
    return specs
