"""Checks the words given to `gpudesk run`, so that a slip is found before the wait in the queue."""

import difflib
import os
import re
import shlex
import shutil
from pathlib import Path

from gpudesk.core.errors import Refusal

INTERPRETER_FOR = {".py": "python3", ".sh": "bash"}
SCRIPTS = (*INTERPRETER_FOR, ".ipynb", ".R", ".jl")
INTERPRETERS = re.compile(r"python[\d.]*|ipython|(ba)?sh|Rscript|julia|torchrun")
RESOURCES = ("--gpus", "--hours", "--nodes", "--cloud", "--wait")
# Many scripts have options of these names too.
COMMON = (
    "--profile",
    "--image",
    "--data",
    "--project",
    "--cpus",
    "--memory-gb",
    "--module",
    "--array",
    "--after",
    "--continue",
    "--mail",
)


def runnable(command: list[str], shared: str) -> list[str]:
    first = command[0]
    script = _script_of(command)
    if script and not (script == first and shutil.which(first)):
        _require(script, shared)
    # Only a node knows all its programs, so no other name is refused.
    near = difflib.get_close_matches(first, ["python", "python3", "torchrun"], n=1, cutoff=0.8)
    if near and not (script or INTERPRETERS.fullmatch(first) or shutil.which(first)):
        raise Refusal(f"There is no program {first}.", f"Did you mean {near[0]}?")
    interpreter = INTERPRETER_FOR.get(Path(first).suffix)
    return [interpreter, *command] if interpreter and not shutil.which(first) else command


def check_order(before: list[str], command: list[str]) -> str:
    """What follows the command is the command's. Returns a remark, or refuses where that is seldom meant."""
    if before[-1:] == ["--"]:
        return ""
    given = {word.partition("=")[0] for word in before}
    late = [name for word in command[1:] if (name := word.partition("=")[0]) not in given]
    if option := next((name for name in late if name in RESOURCES), None):
        raise Refusal(
            f"{option} stands after {command[0][:200]}, so it would go to that program and not to gpudesk.",
            f"Put it first: `gpudesk run {option} ... {shlex.quote(command[0][:200])}`. "
            "If it is the program's own option, put `--` before the program.",
        )
    option = next((name for name in late if name in COMMON), None)
    return f"{option} goes to {command[0][:200]}. gpudesk's own options come first." if option else ""


def _script_of(command: list[str]) -> str | None:
    first, *rest = command
    if not INTERPRETERS.fullmatch(Path(first).name):
        return first if "/" in first or first.endswith(SCRIPTS) else None
    # After -c or -m, a word that looks like a script may be anything.
    ends = (w for w in rest if w in ("-c", "-m", "-e") or w.endswith(SCRIPTS) or os.path.lexists(w))
    word = next((word for word in ends if "=" not in word), "")
    return word if word.endswith(SCRIPTS) else None


def _require(script: str, shared: str) -> None:
    path = Path(script)
    # An image or a node may have what this machine lacks.
    if (
        path.is_absolute()
        and not any(map(path.is_relative_to, (Path.home(), Path(shared))))
        and path.suffix != ".ipynb"
    ):
        return
    if os.path.isfile(path):  # noqa: PTH113 - Path's raises for a long name
        return
    try:
        near = difflib.get_close_matches(path.name, [one.name for one in path.parent.iterdir()], n=1)
    except OSError:
        near = []
    raise Refusal(
        f"There is no {'notebook' if path.suffix == '.ipynb' else 'file'} {script[:200]}.",
        f"Did you mean {path.with_name(near[0])}?"
        if near
        else "Check the spelling, and the folder that you are in.",
    )
