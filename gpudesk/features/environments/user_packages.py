"""A user's own packages: a venv in their home, on top of a Python that they cannot change.

As a program, `NAME COMMAND...` runs the command with that venv. It is run by the Python that the venv is for,
which may be an image's, so it needs nothing but the standard library of Python 3.9.
"""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import signal
import site
import sys
import sysconfig
from pathlib import Path

ROOT = Path(".gpudesk/packages")
CLUSTER = "cluster"
LEAVE_OUT = "GPUDESK_WITHOUT_PACKAGES"
VERSION = "python{}.{}".format(*sys.version_info)
PYTHONS = ("python", "python3", VERSION)
MODULES = {"pip": "pip", "pip3": "pip", "ipython": "IPython"}
# These must work whatever the user has installed.
NEVER_WRAPPED = ("gpudesk", "jupyter", "python")
BASE_BIN, HOOK = "base-bin", "gpudesk.pth"
# pip allows --user only in a venv that includes the system's packages. This line puts the base Python's in their
# place, and makes the venv itself the user's site, since all Pythons of one version share ~/.local.
HOOK_LINE = (
    "import site, sys, sysconfig; site.PREFIXES.clear(); site.USER_SITE = {own!r}; "
    "site.USER_BASE = sysconfig.get_config_vars()['userbase'] = sys.prefix; "
    "set({base!r}) <= set(sys.path) or list(map(site.addsitedir, {base!r}))\n"
)
IPYTHON_CONFIG = """import os
if "GPUDESK_HISTORY" in os.environ:
    c.HistoryManager.hist_file = os.environ["GPUDESK_HISTORY"]
"""
NOT_FOUND = 127


def name_for(image: str | None, course: str = "") -> str:
    return f"course-{course}" if course else f"image-{image}" if image else CLUSTER


def venvs(name: str) -> list[Path]:
    """One for each Python version and kind of processor that the user has met under this name."""
    return sorted((Path.home() / ROOT / name).glob("python3.*"))


def installed(name: str) -> list[str]:
    records = (one for venv in venvs(name) for one in venv.glob("lib/*/site-packages/*.dist-info"))
    return sorted({record.stem.replace("-", " ", 1) for record in records}, key=str.lower)


def programs(name: str) -> set[str]:
    found = (
        one.name for venv in venvs(name) for bins in ("bin", BASE_BIN) for one in venv.glob(f"{bins}/[!.]*")
    )
    return {program for program in found if not program.startswith(NEVER_WRAPPED)}


def has_any(name: str) -> bool:
    return any(path.name != HOOK for venv in venvs(name) for path in venv.glob("lib/*/site-packages/*"))


def reset(name: str) -> None:
    """The venvs stay, as open terminals and kernels use them."""
    for venv in venvs(name):
        added = [path for path in venv.glob("lib/*/site-packages/*") if path.name != HOOK]
        added += [
            path for path in venv.glob("bin/*") if not (path.is_symlink() and path.name[:6] == "python")
        ]
        for path in [*added, *venv.glob("share"), *venv.glob("include")]:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def folders_for_path(name: str) -> list[str]:
    """Makes or repairs the venv. Where the home has no room for it, the base Python runs alone."""
    if LEAVE_OUT not in os.environ:
        venv = Path.home() / ROOT / name / f"{VERSION}-{os.uname().machine}"
        try:
            _complete(venv)
            return [str(venv / "bin"), str(venv / BASE_BIN)]
        except OSError as error:
            say(f"Your own packages are not available: {venv}: {error.strerror}.")
    return [str(Path(sys.executable).parent)]


def _complete(venv: Path) -> None:
    python = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    packages = venv / "lib" / VERSION / "site-packages"
    base = [folder for folder in site.getsitepackages() if Path(folder).is_dir()]
    _write(packages / HOOK, HOOK_LINE.format(own=str(packages), base=base))
    _write(venv / "pyvenv.cfg", f"home = {python.parent}\ninclude-system-site-packages = true\n")
    _write(venv / "etc/ipython/ipython_config.py", IPYTHON_CONFIG)
    for name in PYTHONS:
        _link(venv / "bin" / name, python)
    # A home that is full still has the earlier ones.
    with contextlib.suppress(OSError):
        _wrap_programs(venv)


def _wrap_programs(venv: Path) -> None:
    """The base's own programs, such as torchrun, name the base's Python, and would miss the user's packages."""
    scripts, python = Path(sysconfig.get_path("scripts")), shlex.quote(str(venv / "bin/python"))
    wrappers = venv / BASE_BIN
    for name, module in MODULES.items():
        _write(wrappers / name, f'#!/bin/sh\nexec {python} -m {module} "$@"\n', 0o755)
    stamp = f"{scripts} {scripts.stat().st_mtime_ns}"
    if _holds(wrappers / ".made-from", stamp):
        return
    names = {one.name for one in scripts.iterdir() if _is_python_program(one)} - set(MODULES)
    for name in names:
        _write(wrappers / name, f'#!/bin/sh\nexec {python} {shlex.quote(str(scripts / name))} "$@"\n', 0o755)
    for wrapper in wrappers.glob("[!.]*"):
        if wrapper.name not in names and wrapper.name not in MODULES:
            wrapper.unlink()
    _write(wrappers / ".made-from", stamp)


def _is_python_program(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        first = file.readline(300)
        return first.startswith(b"#!") and b"python" in first and not path.name.startswith(NEVER_WRAPPED)
    return False


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == os.fsencode(text)


def _draft_of(path: Path) -> Path:
    """Two jobs may be at it at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{os.urandom(4).hex()}")


def _write(path: Path, text: str, mode: int = 0o644) -> None:
    if not _holds(path, text):
        draft = _draft_of(path)
        try:
            draft.touch(mode)
            draft.write_bytes(os.fsencode(text))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _link(path: Path, target: Path) -> None:
    if not (path.is_symlink() and path.readlink() == target):
        draft = _draft_of(path)
        draft.symlink_to(target)
        draft.replace(path)


def say(text: str) -> None:
    """Not print, which fails on a log in a full home, and which a signal handler may not enter twice."""
    with contextlib.suppress(OSError):
        os.write(2, f"gpudesk: {text}\n".encode(errors="replace"))


def execute(command: list[str]) -> None:
    """In place of this process."""
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        say(f"{command[0]}: {error.strerror}.")
        sys.exit(NOT_FOUND)


def main(name: str, *command: str) -> None:
    folders = folders_for_path(name)
    os.environ["PATH"] = ":".join(dict.fromkeys([*folders, *os.environ.get("PATH", os.defpath).split(":")]))
    if len(folders) == 1:
        os.environ["PYTHONNOUSERSITE"] = "1"
    execute([sys.executable if len(folders) == 1 and command[0] in PYTHONS else command[0], *command[1:]])


if __name__ == "__main__":
    main(*sys.argv[1:])
