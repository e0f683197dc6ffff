"""A terminal's program: the user's shell, with the cells' Python and the job's GPUs whatever its files say.

Arguments: a shell other than the account's, or `--restore`, which bash calls after it has read those files.
"""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from gpudesk.core.files import replacing
from gpudesk.features.environments import user_packages
from gpudesk_notebook.home import login_file, modules
from gpudesk_notebook.job import job_folder
from gpudesk_notebook.kernels import default_python

JOB_ENVIRONMENT = "terminal.json"
# FreeIPA gives new accounts /bin/sh.
BASH_INSTEAD = ("sh", "bash", "nologin", "false")
ACTIVE = ("VIRTUAL_ENV", "CONDA_PREFIX")


def with_python(environment: Mapping[str, str]) -> dict[str, str]:
    """An environment that the user has activated stays ahead, so that switching and leaving it work."""
    own = default_python.folders_for_shell()
    entries = [entry for entry in environment["PATH"].split(":") if entry not in own]
    active = [f"{environment[name]}/bin" for name in ACTIVE if name in environment]
    return {**environment, "PATH": ":".join(dict.fromkeys([*active, *own, *entries]))}


def restore() -> str:
    job = json.loads(job_folder.path(JOB_ENVIRONMENT).read_text())
    now = dict(os.environ)
    os.environ.update(job)
    wanted = with_python(login_file.restored(now, job))
    lines = [f"unset {name}" for name in now.keys() - wanted.keys() if name.isidentifier()]
    lines += [
        f"export {n}={shlex.quote(v)}" for n, v in wanted.items() if now.get(n) != v and n.isidentifier()
    ]
    if active := next((now[name] for name in ACTIVE if name in now), None):
        lines.append(_say(f"Your login files activate {active}. Deactivate it to get the cells' Python."))
    return "\n".join(lines)


def _say(text: str) -> str:
    return f"echo {shlex.quote(f'gpudesk: {text}')}"


def _start_file(name: str, *lines: str) -> list[str]:
    """The command for a bash that starts with these lines."""
    restoring = [
        f"GPUDESK_JOB_FOLDER={job_folder.path()}",
        *job_folder.module_command("tools.terminal"),
        "--restore",
    ]
    restore_now = f'eval "$({shlex.join(["/usr/bin/env", *restoring])})"'
    # tmux and screen start login shells, in which /etc/profile resets the PATH.
    once = f"if shopt -q login_shell && [ ! -v gpudesk_restored ]; then gpudesk_restored=; {restore_now}; fi"
    end = [
        *modules.shell_lines(login_file.saved()),
        restore_now,
        f'export PROMPT_COMMAND={shlex.quote(once)}"${{PROMPT_COMMAND:+; $PROMPT_COMMAND}}"',
    ]
    if not default_python.is_the_servers():
        # The image's or the course's other programs, and those of the user's packages.
        end.append(f'command_not_found_handle() {{ {shlex.join(default_python.command())} "$@"; }}')
    _write(name, "\n".join([login_file.SITE_PROFILE, *lines, *end, ""]))
    return ["/bin/bash", "--rcfile", str(job_folder.path(name))]


def _write(name: str, text: str) -> None:
    """Terminals may open at the same moment."""
    with replacing(job_folder.path(name)) as draft:
        draft.write_text(text)


def _bash(login: login_file.Login) -> list[str]:
    file = Path(login.file or Path.home() / ".bashrc")
    if not login.is_sound:
        return _start_file("bashrc", _say(login.remark))
    if not file.is_file():
        return _start_file("bashrc")
    plain = _start_file("bashrc-plain", _say(f"~/{file.name} was ignored: it ends or replaces the shell."))
    # A file may do more in a terminal than it did when the notebook started.
    afresh = ["/usr/bin/env", "-i", *(f"{name}={value}" for name, value in os.environ.items())]
    again = shlex.quote(f"builtin exec {shlex.join([*afresh, *plain])}")
    guard = f"trap {again} EXIT; exec() {{ [ $# = 0 ] || exit; }}"
    return _start_file("bashrc", guard, f". {shlex.quote(str(file))}", "trap - EXIT; unset -f exec; set +e")


def main(*shell: str) -> None:
    login, own = login_file.saved(), os.environ.get("SHELL", "")
    _write(JOB_ENVIRONMENT, json.dumps(dict(os.environ)))
    command = list(shell) or [own]
    if not shutil.which(command[0]) or Path(command[0]).name in BASH_INSTEAD:
        command = _bash(login) if login_file.HAS_BASH else ["/bin/sh"]
    # Bash reads the user's files again, so that an edit counts in the next terminal.
    environment = dict(os.environ) if command[0] == "/bin/bash" else login.environment(os.environ)
    environment = with_python(environment)
    os.environ.clear()
    os.environ.update(environment)
    user_packages.execute(command)


if __name__ == "__main__":
    print(restore()) if sys.argv[1:] == ["--restore"] else main(*sys.argv[1:])
