"""Where a submission runs: no network, no other process, and no files but software, the class's data and its own."""

import contextlib
import os
import resource
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil

from gpudesk.core.errors import Refusal
from gpudesk_notebook.job import job_folder, python_path

HOME = Path("/home/grader")
SOFTWARE = (
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/etc",
    "/opt",
    "/sys",
    "/var/lib/apptainer",
    "/var/apptainer",
)
SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH")
DEVICES = ("fuse", "nvidia*", "kfd", "dri")
MOST_PROCESSES, MOST_THREADS, MOST_FILES = 200, 4096, 100_000
MOST_BYTES_WRITTEN = 2 * 10**9
LOOK_SECONDS = 0.25


class Sandbox:
    """Once a program has run in it, nothing may be read from or written to its folders: they may hold links."""

    def __init__(self, root: Path, readable: Iterable[str], closed: Iterable[str], material: str) -> None:
        """`closed` are the folders with people's files, which may lie among the software."""
        self.home = root / "home"
        self._mounts: dict[Path, list[str]] = {Path("/proc"): ["--proc"], Path("/dev"): ["--dev"]}
        for path in (*SOFTWARE, *_python_and_modules(), *readable, material):
            self._mounts[Path(path)] = ["--ro-bind-try", path]
        for hidden in (*(Path(one).resolve() for one in closed), *_closed_to_students(Path(material))):
            if hidden.exists() and any(above in self._mounts for above in (hidden, *hidden.parents)):
                self._mounts[hidden] = ["--tmpfs"] if hidden.is_dir() else ["--ro-bind", os.devnull]
        for device in (found for pattern in DEVICES for found in Path("/dev").glob(pattern)):
            self._mounts[device] = ["--dev-bind", str(device)]
        for inside, name in {str(HOME): "home", "/tmp": "tmp", "/var/tmp": "var", "/dev/shm": "shm"}.items():
            (root / name).mkdir(parents=True)
            self._mounts[Path(inside)] = ["--bind", str(root / name)]
        # Apptainer looks root up.
        for name, text in {
            "passwd": f"root:x:0:0::/root:/bin/sh\ngrader:x:{os.getuid()}:{os.getgid()}::{HOME}:/bin/sh\n",
            "group": f"root:x:0:\ngrader:x:{os.getgid()}:\n",
        }.items():
            (root / name).write_text(text)
            self._mounts[Path("/etc", name)] = ["--ro-bind", str(root / name)]
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(ValueError):  # It is lower already.
            resource.setrlimit(resource.RLIMIT_NPROC, (MOST_THREADS, MOST_THREADS))

    def command(self, argv: Iterable[str], folder: Path, *writable: Path) -> list[str]:
        """`folder` is below HOME."""
        mounts = self._mounts | {one: ["--bind", str(one)] for one in (job_folder.path(), *writable)}
        words = ["bwrap", "--unshare-all", "--unshare-user", "--die-with-parent", "--new-session"]
        for path in sorted(mounts):
            words += [*mounts[path], str(path)]
        # What is written to these would be memory that no process has.
        for path in (*(path for path, how in mounts.items() if how[0] in ("--tmpfs", "--dev")), Path("/")):
            words += ["--remount-ro", str(path)]
        for name, value in {
            "HOME": str(HOME),
            "USER": "grader",
            "LOGNAME": "grader",
            "TMPDIR": "/tmp",
        }.items():
            words += ["--setenv", name, value]
        # The kernel would not find that process, and leave.
        return [*words, "--unsetenv", "JPY_PARENT_PID", "--chdir", str(folder), "--", *argv]

    def require_working(self, argv: Iterable[str]) -> None:
        tell = "Ask the administrator to run `gpudesk doctor`."
        if not shutil.which("bwrap"):
            raise Refusal(f"The node {os.uname().nodename} lacks bubblewrap, which grading needs.", tell)
        tried = subprocess.run(self.command(argv, HOME), capture_output=True, text=True, errors="replace")
        if tried.returncode:
            raise Refusal(
                f"Nothing can run in the sandbox on {os.uname().nodename}: {tried.stderr[-300:]}", tell
            )


def _python_and_modules() -> Iterator[str]:
    yield from (sys.prefix, sys.base_prefix, str(python_path.PACKAGE), *sys.path)
    for entry in (Path(one) for name in SEARCH_PATHS for one in os.environ.get(name, "").split(":")):
        top = entry.parent if entry.name in ("bin", "lib", "lib64") else entry
        if entry.is_absolute() and top.parent != top and not top.is_relative_to(Path.home()):
            yield str(top)


def _closed_to_students(folder: Path) -> Iterator[Path]:
    """The sandbox has its owner's uid, and so could read what they keep to themselves."""
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files)):
            if not (path.is_symlink() or path.stat().st_mode & 0o044):
                yield path
                folders[:] = [name for name in folders if name != path.name]


class Limits:
    """Ends all that this process has started, once that is over a limit. Not every Slurm enforces memory."""

    def __init__(self, seconds: float, memory_bytes: float, folder: Path) -> None:
        self.exceeded = ""
        self._deadline, self._memory_bytes, self._folder = time.monotonic() + seconds, memory_bytes, folder
        self._is_over = threading.Event()

    def __enter__(self) -> "Limits":
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()

    def _watch(self) -> None:
        while not self._is_over.wait(LOOK_SECONDS):
            processes = psutil.Process().children(recursive=True)
            self.exceeded = self.exceeded or self._first_exceeded(processes)
            for process in processes if self.exceeded else ():
                with contextlib.suppress(psutil.Error):
                    process.kill()

    def _first_exceeded(self, processes: list[psutil.Process]) -> str:
        if time.monotonic() > self._deadline:
            return "It ran out of time."
        if len(processes) > MOST_PROCESSES:
            return f"It started more than {MOST_PROCESSES} processes."
        if sum(map(_memory_of, [psutil.Process(), *processes])) > self._memory_bytes:
            return f"It took more than {self._memory_bytes / 2**30:.1f} GB of memory."
        return "It wrote more than 2 GB, or 100,000 files." if _is_too_full(self._folder) else ""


def _memory_of(process: psutil.Process) -> int:
    """Forked workers share most of theirs."""
    with contextlib.suppress(psutil.Error):
        return int(process.memory_full_info().pss)
    with contextlib.suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def _is_too_full(folder: Path) -> bool:
    size = count = 0
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with contextlib.suppress(OSError):
                size, count = size + 512 * Path(parent, name).lstat().st_blocks, count + 1
            if size > MOST_BYTES_WRITTEN or count > MOST_FILES:
                return True
    return False
