"""What the user's login file sets. It is read in a shell apart, so nothing in it can end or mislead the server."""

import contextlib
import json
import os
import resource
import shlex
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpudesk.adapters.slurm.job_variables import SEARCH_PATHS, belongs_to_job, is_jobs_folder
from gpudesk.features.environments.user_packages import say
from gpudesk_notebook.job import job_folder

NAMES = (".bash_profile", ".bash_login", ".profile")
SECONDS = 20
# A pod's image may lack it.
HAS_BASH = Path("/bin/bash").exists()
SAVED = "login.json"
OF_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL", "LC_CTYPE")
# No Python but the one that it was set for starts with PYTHONHOME.
FIXED = ("HOME", "USER", "LOGNAME", "PYTHONHOME")
LIMITS = (resource.RLIMIT_STACK, resource.RLIMIT_NOFILE, resource.RLIMIT_MEMLOCK, resource.RLIMIT_NPROC)
# For its functions, such as `module`. Its variables are set already, and the site's prologue may have changed them.
SITE_PROFILE = (
    'gpudesk_set=$(export -p); [ ! -r /etc/profile ] || . /etc/profile; eval "$gpudesk_set" 2>/dev/null; '
    "unset gpudesk_set"
)
REPORT = (
    "import json, os, resource, sys; "
    f"json.dump([dict(os.environ), os.umask(0), [resource.getrlimit(n) for n in {LIMITS}]], open(sys.argv[1], 'w'))"
)


class Login(NamedTuple):
    file: str = ""
    """Empty if the user has none."""
    changes: Mapping[str, str | None] = {}
    is_sound: bool = True
    remark: str = ""
    modules: Sequence[str] = ()
    """Those that are loaded after the file. `changes` has theirs too."""

    @property
    def ipython_folder(self) -> Path:
        return Path(self.environment(os.environ).get("IPYTHONDIR", Path.home() / ".ipython"))

    def environment(self, job: Mapping[str, str]) -> dict[str, str]:
        changed = {name: value for name, value in {**job, **self.changes}.items() if value is not None}
        return restored(changed, job)


def restored(changed: Mapping[str, str], job: Mapping[str, str]) -> dict[str, str]:
    """With what is the job's own put back. A PATH that was replaced also gets the site's folders back, at its end."""
    result = {name: value for name, value in changed.items() if not _is_protected(name, job)}
    result |= {name: value for name, value in job.items() if _is_protected(name, job)}
    for name in job.keys() & SEARCH_PATHS:
        before = job[name].split(":")
        entries = [entry for entry in before if is_jobs_folder(entry, job)]
        entries += [*changed.get(name, "").split(":"), *(before if name == "PATH" else ())]
        result[name] = ":".join(dict.fromkeys(filter(None, entries)))
    return result


def _is_protected(name: str, job: Mapping[str, str]) -> bool:
    return belongs_to_job(name, job) or name in FIXED


def read() -> Login:
    """Also gives this process the file's umask, and those limits that it raises."""
    file = next((file for name in NAMES if os.path.exists(file := Path.home() / name)), None)  # noqa: PTH110
    login = _run(file) if file and HAS_BASH else Login()
    if login.remark:
        say(login.remark)
    return save(login)


def save(login: Login) -> Login:
    job_folder.path(SAVED).write_text(json.dumps(login))
    return login


def saved() -> Login:
    return Login(*json.loads(job_folder.path(SAVED).read_text()))


def _run(file: Path) -> Login:
    def ignored(why: str) -> Login:
        return Login(str(file), {}, False, f"~/{file.name} was ignored: {why}.")

    if not (file.is_file() and os.access(file, os.R_OK)):
        return ignored("it is not a file that you can read")
    try:
        changes, umask, limits = outcome_of(f". {shlex.quote(str(file))}", os.environ)
    except subprocess.TimeoutExpired:
        return ignored(f"it took more than {SECONDS} seconds")
    except (OSError, ValueError):
        return ignored("it ends or replaces the shell, as `exit` and `exec` do")
    os.umask(umask & 0o077)
    _raise_limits(limits)
    kept = [name for name in changes if _is_protected(name, os.environ)]
    remark = (
        kept and f"~/{file.name} sets {', '.join(kept[:2])}. That was ignored: the job has its own value."
    )
    return Login(str(file), changes, True, remark or "")


def outcome_of(
    lines: str, environment: Mapping[str, str]
) -> tuple[dict[str, str | None], int, list[list[int]]]:
    """How a shell's variables then differ from this process's, and its umask and limits."""
    report = job_folder.path("login-report.json")
    report.unlink(missing_ok=True)
    reporting = shlex.join([sys.executable, "-I", "-S", "-c", REPORT, str(report)])
    shell = subprocess.Popen(
        ["/bin/bash", "-c", f"{SITE_PROFILE}\n{lines}\nexec {reporting}"],
        env=environment,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        shell.wait(SECONDS)
    except subprocess.TimeoutExpired:
        os.killpg(shell.pid, signal.SIGKILL)
        raise
    found, umask, limits = json.loads(report.read_text())
    names = (found.keys() | os.environ.keys()) - set(OF_THE_SHELL)
    return {n: found.get(n) for n in sorted(names) if found.get(n) != os.environ.get(n)}, umask, limits


def _raise_limits(limits: list[list[int]]) -> None:
    for kind, (wanted, _) in zip(LIMITS, limits, strict=True):
        soft, hard = resource.getrlimit(kind)
        if wanted == resource.RLIM_INFINITY or 0 <= soft < wanted:
            with contextlib.suppress(OSError, ValueError):
                resource.setrlimit(kind, (wanted, hard))
