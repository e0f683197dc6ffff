"""Finds Slurm and the proxy as the administrator's shell does, for services that have no such shell."""

import os
import pwd
import shutil
import stat
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpudesk.core.errors import Refusal
from gpudesk.core.service_environment import SLURM_VARIABLES, USUAL_PATH

PROGRAMS = ("scontrol", "sbatch", "sacctmgr", "munge", "unmunge", "configurable-http-proxy", "node")
SECONDS = 30


def variables_for_services() -> dict[str, str]:
    """Those that differ from a unit's usual ones. Shells that reach a controller come first."""
    unanswered: list[dict[str, str]] = []
    said = "scontrol is not on the PATH"
    for shell in _shells():
        variables = _needed_of(shell)
        if not shutil.which("scontrol", path=variables.get("PATH", USUAL_PATH)):
            continue
        said = " ".join(_output(["scontrol", "ping"], {"PATH": USUAL_PATH, **variables}).split())
        if "is UP" in said:
            return variables
        if "is DOWN" in said:
            unanswered.append(variables)
    if not unanswered:
        raise Refusal(
            f"Slurm cannot be found, from this shell or from root's login shell ({said[-300:]}).",
            "Set PATH and SLURM_CONF so that `scontrol ping` works, and run this again in that shell.",
        )
    return unanswered[0]


def _shells() -> Iterator[Mapping[str, str]]:
    yield os.environ
    # sudo drops what /etc/profile sets. The first word keeps a greeting apart from the variables.
    listed = _output(["bash", "--login", "-c", r"printf '\0'; env -0"], {"PATH": USUAL_PATH, "HOME": "/root"})
    yield {name: value for name, _, value in (entry.partition("=") for entry in listed.split("\0")[1:])}


def _needed_of(shell: Mapping[str, str]) -> dict[str, str]:
    variables = {name: shell[name] for name in SLURM_VARIABLES if shell.get(name)}
    if "SLURM_CONF" in variables:
        variables["SLURM_CONF"] = os.path.abspath(variables["SLURM_CONF"])  # noqa: PTH100 - links stay
    path = ":".join(folder for folder in shell.get("PATH", "").split(":") if folder.startswith("/"))
    found = filter(None, (shutil.which(program, path=path) for program in PROGRAMS))
    folders = dict.fromkeys(program.rpartition("/")[0] for program in found)
    if unusual := [folder for folder in folders if folder not in USUAL_PATH.split(":")]:
        for folder in unusual:
            _require_trusted(folder)
        variables["PATH"] = ":".join([*unusual, USUAL_PATH])
    return variables


def _require_trusted(folder: str) -> None:
    """Whoever can put a program there could act as each service, and as every user who starts a notebook."""
    usual = {above for each in USUAL_PATH.split(":") for above in Path(each).parents}
    for path in {Path(folder), Path(folder).resolve()}:
        for part in {path, *path.parents} - usual:
            status = part.stat()
            writers = stat.S_IWOTH | (stat.S_IWGRP if status.st_gid else 0)
            is_open = status.st_mode & writers and (part == path or not status.st_mode & stat.S_ISVTX)
            if is_open or status.st_uid not in (0, *_slurms_uid()):
                raise Refusal(
                    f"The services would take programs from {folder}, and others than root can change {part}.",
                    "Take it off this shell's PATH, and install or link what gpudesk needs of it in /usr/local/bin.",
                )


def _slurms_uid() -> list[int]:
    try:
        return [pwd.getpwnam("slurm").pw_uid]
    except KeyError:
        return []


def _output(command: list[str], environment: Mapping[str, str]) -> str:
    try:
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return os.fsdecode(done.stdout or done.stderr)
