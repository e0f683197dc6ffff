"""A user's own venvs and conda environments, as Jupyter kernels. Notebooks import this, so it stays light."""

import contextlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from jupyter_core.paths import jupyter_data_dir

from gpudesk.adapters.slurm import home_files
from gpudesk.core.errors import Refusal

NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,39}")
METADATA_KEY = "gpudesk_environment"
NEEDED = {"ipykernel": "ipykernel", "ipywidgets": "ipywidgets>=8,<9"}
LARGEST_FILE = 100_000
OLDEST_PYTHON = (3, 10)
VERSION_AND_MISSING = f"""
import importlib.util, json, sys
print(json.dumps([sys.version_info[:2], [name for name in {list(NEEDED)} if not importlib.util.find_spec(name)]]))
"""
# Packages such as CUDA's and GDAL set their variables there.
ACTIVATE_CONDA = (
    'for file in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do [ -r "$file" ] && . "$file"; done; exec "$@"'
)


class Environment(NamedTuple):
    folder: Path

    @property
    def python(self) -> Path:
        return self.folder / "bin/python"

    @property
    def is_conda(self) -> bool:
        return (self.folder / "conda-meta").is_dir()

    def activated(self, command: list[str]) -> list[str]:
        """For a kernel that is not this environment's own."""
        conda = ["env", f"CONDA_PREFIX={self.folder}", "bash", "-c", ACTIVATE_CONDA, "activate"]
        on_path = ["/bin/sh", "-c", 'PATH=$0:$PATH exec "$@"', str(self.python.parent)]
        return [*on_path, *(conda if self.is_conda else []), *command]

    @property
    def default_name(self) -> str:
        """A project's .venv is called after the project."""
        named = self.folder.parent if self.folder.name == ".venv" else self.folder
        return re.sub(r"[^a-z0-9_.-]+", "-", named.name.lower()).strip("_.-")[:40]


def find(folder_or_name: str) -> Environment:
    """A folder, or the name of an environment that conda has made for this user."""
    folders = [Path(os.path.expanduser(folder_or_name)).resolve()]  # noqa: PTH111 - Path's raises on ~typo
    listed = home_files.head(Path.home() / ".conda/environments.txt", LARGEST_FILE).splitlines()
    folders += [Path(line) for line in listed if Path(line).name == folder_or_name]
    for environment in map(Environment, folders):
        with contextlib.suppress(OSError):
            if environment.is_conda or (environment.folder / "pyvenv.cfg").is_file():
                return environment
    raise Refusal(
        f"{folder_or_name} is not a venv or a conda environment that you can read.",
        "Give its folder, or make one with `python3 -m venv FOLDER`.",
    )


def added() -> dict[str, Environment]:
    found = {}
    for file in sorted(_kernels_folder().glob("*/kernel.json")):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            spec = json.loads(home_files.head(file, LARGEST_FILE))
            found[file.parent.name] = Environment(Path(spec["metadata"][METADATA_KEY]))
    return found


def add(environment: Environment, name: str) -> None:
    """Installs what a kernel and the panel need, if the environment lacks it."""
    if not NAME.fullmatch(name) or name == "python3":
        raise Refusal(
            f"{name!r} cannot be this kernel's name.",
            'Give another with --name: up to 40 small letters, digits, "_", "." and "-", and not python3.',
        )
    file = _kernels_folder() / name / "kernel.json"
    if file.exists() and added().get(name) != environment:
        raise Refusal(
            f"You already have a kernel {name}, in {file.parent}.", "Give another name with --name."
        )
    _install_missing(environment)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.with_suffix(".new").write_text(json.dumps(_spec(environment, name), indent=1))
        file.with_suffix(".new").replace(file)
    except OSError as error:
        raise Refusal(f"{file}: {error.strerror}.", "Make room in your home folder, and try again.") from None


def remove(name: str) -> None:
    if name not in added():
        raise Refusal(f"You have added no kernel {name}.", "`gpudesk kernel list` shows yours.")
    shutil.rmtree(_kernels_folder() / name)


def _kernels_folder() -> Path:
    return Path(jupyter_data_dir(), "kernels")


def _install_missing(environment: Environment) -> None:
    try:
        output = subprocess.check_output(
            [environment.python, "-I", "-c", VERSION_AND_MISSING], text=True, timeout=120
        )
    except (OSError, subprocess.SubprocessError):
        raise Refusal(
            f"{environment.python} does not run on this machine.",
            "Install Python in it, or make it again here. One that was made in an image works only there.",
        ) from None
    version, missing = json.loads(output.splitlines()[-1])
    if tuple(version) < OLDEST_PYTHON:
        raise Refusal(
            f"{environment.folder} has Python {version[0]}.{version[1]}, and the panel needs 3.10 or later.",
            "Use a later Python. For a kernel without the panel, run its `python -m ipykernel install --user`.",
        )
    if missing:
        print(f"Installing {' and '.join(missing)} in {environment.folder}.", flush=True)
        pip = [str(environment.python), "-I", "-m", "pip", "install", "--quiet"]
        if subprocess.run([*pip, *(NEEDED[name] for name in missing)]).returncode:
            raise Refusal(
                f"pip could not install {' and '.join(missing)}.",
                "Install that in the environment as you do its other packages, and run this again.",
            )


def _spec(environment: Environment, name: str) -> dict[str, Any]:
    # Jupyter fills $NAME in.
    folder = str(environment.folder).replace("$", "$$")
    activate = ["bash", "-c", ACTIVATE_CONDA, "activate"] if environment.is_conda else []
    return {
        "argv": [*activate, str(environment.python), "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": f"Python ({name})",
        "language": "python",
        "env": {
            "PATH": f"{folder}/bin:${{PATH}}",
            "CONDA_PREFIX" if environment.is_conda else "VIRTUAL_ENV": folder,
        },
        "metadata": {METADATA_KEY: str(environment.folder), "debugger": True},
    }
