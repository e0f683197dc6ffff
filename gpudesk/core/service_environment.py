"""The variables by which gpudesk finds Slurm on the hub's machine. `gpudesk hub install` records them."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

FILE = Path("/etc/gpudesk/environment")
# What systemd gives a unit.
USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
SLURM_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER")


def recorded() -> dict[str, str]:
    """Empty on other machines, and where everything is in its usual place."""
    try:
        words = shlex.split(FILE.read_text(), comments=True)
    except (OSError, ValueError):
        return {}
    return {name: value for name, _, value in (word.partition("=") for word in words) if name and value}


def as_text(variables: Mapping[str, str]) -> str:
    """systemd reads these quotes as a shell does."""
    return "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())


def take(variables: Mapping[str, str]) -> None:
    """In place of this process's own."""
    for name in SLURM_VARIABLES:
        os.environ.pop(name, None)
    os.environ.update(variables, PATH=":".join([variables.get("PATH", USUAL_PATH), *os.get_exec_path()]))


def fill_in() -> None:
    """For a command under sudo or cron, which leave these out. What the caller has set comes first."""
    variables = recorded()
    if path := variables.pop("PATH", ""):
        os.environ["PATH"] = ":".join(dict.fromkeys([*os.get_exec_path(), *path.split(":")]))
    if not os.environ.keys() & SLURM_VARIABLES:
        os.environ.update({name: variables[name] for name in variables.keys() & SLURM_VARIABLES})
