"""What this job's own processes do: CPU, memory, reading and writing."""

import contextlib
import os
from collections import deque
from collections.abc import Set
from pathlib import Path
from typing import NamedTuple

import psutil

WINDOW_SECONDS = 10
# With all that they start, these only watch.
MONITORS = frozenset(
    {
        *("top", "htop", "btop", "atop", "glances", "iotop", "watch", "tail", "less", "gpudesk"),
        *("nvidia-smi", "nvtop", "nvitop", "gpustat", "tensorboard", "gpudesk_notebook.plot_server"),
    }
)
# These pass on what others print.
RELAYS = ("tmux", "screen")
FOR_PAGES = frozenset({"git", "du", "rg"})
VS_CODE, NODE = "code-server", ("node", "MainThread")


class Rates(NamedTuple):
    cpu: float = 0
    written: float = 0
    read: float = 0
    grown: float = 0
    """Linux does not count what a socket receives, so a download into memory shows only here."""


# Each second. A live panel and a waiting shell stay far below each.
WORK = Rates(cpu=0.03, written=1_000, read=100_000, grown=50_000)


class Activity(NamedTuple):
    pids: frozenset[int] = frozenset()
    cpus: float = 0
    memory: int = 0
    is_work: bool = False
    cpu_seconds: float = 0
    """So far. A process that has ended counts with its parent."""


class Processes:
    """Its calls block."""

    def __init__(self, mark: str = "GPUDESK_JOB_FOLDER") -> None:
        """`mark` is a variable that the job's processes inherit."""
        self._mark = mark, os.environ[mark]
        self._is_marked: dict[psutil.Process, bool] = {}
        self._totals: dict[psutil.Process, Rates] = {}
        self._steps: deque[tuple[float, Rates]] = deque()

    def sample(self, now: float) -> Activity:
        own, totals, memory, cpu_seconds = self._own(), {}, 0, 0.0
        for process, counts in own.items():
            with contextlib.suppress(psutil.Error), process.oneshot():
                cpu, io, size = process.cpu_times(), process.io_counters(), process.memory_info().rss
                memory, cpu_seconds = memory + size, cpu_seconds + sum(cpu[:4])
                if counts:
                    # Children that have ended are in these, so a loop of short commands counts.
                    totals[process] = Rates(sum(cpu[:4]), io.write_chars, io.read_chars, size)
        steps = [_since(self._totals.get(p, Rates(grown=total.grown)), total) for p, total in totals.items()]
        self._totals = totals
        self._steps.append((now, _sum(steps)))
        while len(self._steps) > 2 and now - self._steps[1][0] >= WINDOW_SECONDS:
            self._steps.popleft()
        (began, _), *later = self._steps
        rates = Rates(*(amount / max(now - began, 1) for amount in _sum([step for _, step in later])))
        is_work = any(rate >= least for rate, least in zip(rates, WORK, strict=True))
        return Activity(frozenset(process.pid for process in own), rates.cpu, memory, is_work, cpu_seconds)

    def names(self) -> dict[int, str]:
        return {process.pid: family[process.pid] for process, family in self._families().items()}

    def apart_from(self, kernels: Set[int], shells: Set[int]) -> list[str]:
        """The programs that these shells have started, or that nohup or tmux has cut loose from them or a kernel."""
        found = []
        for process, family in self._families().items():
            with contextlib.suppress(OSError, psutil.Error):
                # The job's script and its helpers share the server's session.
                is_users = os.getsid(process.pid) != os.getsid(0) and process.status() != psutil.STATUS_ZOMBIE
                if is_users and process.pid not in shells and kernels.isdisjoint(family):
                    found.append(family[process.pid])
        return list(dict.fromkeys(found))

    def _own(self) -> dict[psutil.Process, bool]:
        """Each with whether what it does counts."""
        return {
            process: MONITORS.isdisjoint(family.values())
            and not (family[process.pid].startswith(RELAYS) or process.pid == os.getpid())
            and not _is_for_a_page(family)
            for process, family in self._families().items()
        }

    def _families(self) -> dict[psutil.Process, dict[int, str]]:
        """The job's processes, each with its family's names. One that is cut loose is known by its environment."""
        parents, names, marks = {}, {}, {}
        for pid in psutil.pids():
            with contextlib.suppress(OSError, psutil.Error):
                if os.stat(f"/proc/{pid}").st_uid == os.getuid():  # noqa: PTH116 - for every process of the node
                    process = psutil.Process(pid)
                    names[pid] = _program_of(process)
                    parents[pid] = process.ppid()
                    marks[process] = self._is_marked.get(process, False) or self._has_mark(process)
        self._is_marked = marks
        roots = {os.getpid(), *(process.pid for process, is_marked in marks.items() if is_marked)}
        families = {}
        for process in marks:
            family = [process.pid]
            while (parent := parents[family[-1]]) in parents and parent not in family:
                family.append(parent)
            if roots.intersection(family):
                families[process] = {pid: names[pid] for pid in family}
        return families

    def _has_mark(self, process: psutil.Process) -> bool:
        with contextlib.suppress(psutil.AccessDenied):
            return self._mark in process.environ().items()
        return False


def _is_for_a_page(family: dict[int, str]) -> bool:
    """An open page makes the server and VS Code work by themselves. What runs in VS Code's terminals counts."""
    pids, names = list(family), list(family.values())
    below_server = names[: pids.index(os.getpid())] if os.getpid() in family else []
    return bool(below_server) and (
        below_server[-1] in FOR_PAGES or FOR_PAGES.union([VS_CODE]).issuperset(below_server)
    )


def _program_of(process: psutil.Process) -> str:
    """For Python, its script or module."""
    name = process.name()
    if name in NODE and any(VS_CODE in word for word in process.cmdline()[:4]):
        return VS_CODE
    words = [word for word in process.cmdline()[1:3] if word != "-m"] if name.startswith("python") else []
    return Path(words[0]).name if words else name


def _since(before: Rates, now: Rates) -> Rates:
    return Rates(*(max(0, new - old) for old, new in zip(before, now, strict=True)))


def _sum(steps: list[Rates]) -> Rates:
    return Rates(*map(sum, zip(*steps, strict=True)))
