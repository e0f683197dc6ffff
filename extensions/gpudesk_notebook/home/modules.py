"""Loads the chosen modules in a shell apart. Kernels and terminals get the result, and the server does not."""

import os
import shlex
import subprocess
from collections.abc import Sequence

from gpudesk_notebook.home import login_file
from gpudesk_notebook.home.login_file import Login
from gpudesk_notebook.job import job_folder


def load(login: Login, names: Sequence[str]) -> tuple[Login, str]:
    """After the login file, which may purge. Also returns what went wrong."""
    if not names:
        return login, ""
    (loaded := job_folder.path("modules")).unlink(missing_ok=True)
    record = shlex.quote(str(loaded))
    each = f'for name in {shlex.join(names)}; do module load "$name" && echo "$name"; done >{record}'
    try:
        changes, _, _ = login_file.outcome_of(
            f"type module &>/dev/null && {each}", login.environment(os.environ)
        )
    except subprocess.TimeoutExpired:
        return (
            login,
            f"No module was loaded, as that took more than {login_file.SECONDS} seconds. Choose fewer.",
        )
    except (OSError, ValueError):
        return login, "No module was loaded, as one of them breaks the shell. Choose others."
    if not loaded.exists():
        return login, "No module was loaded, as this node has no `module` command. Leave them out."
    said = loaded.read_text(errors="replace").splitlines()
    worked = [name for name in names if name in said]
    failed = next((name for name in names if name not in worked), None)
    problem = f"The module {failed} could not be loaded. In a terminal, `module avail` lists those that can."
    return login._replace(changes=changes, modules=worked), problem if failed else ""


def shell_lines(login: Login) -> list[str]:
    """For a terminal, which reads the login file anew."""
    return [f"module load {shlex.join(login.modules)}"] if login.modules else []
