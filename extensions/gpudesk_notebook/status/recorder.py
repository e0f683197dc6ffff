"""Sums a job's samples up for its report, in a size that does not grow with the job's length."""

import contextlib
import os
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from gpudesk.core import job_reports
from gpudesk.core.job_reports import Point, Report, Share
from gpudesk_notebook.status.gpus import Reading
from gpudesk_notebook.status.memory import Memory
from gpudesk_notebook.status.processes import Activity

GIB = 2**30
MOST_POINTS = 120
SAVE_SECONDS = 60
# An idle GPU holds up to this for its driver.
DRIVERS_BYTES = GIB


@dataclass
class Stretch:
    """Sums are weighted by time, as samples do not come evenly."""

    seconds: float = 0
    cpu_seconds: float = 0
    loaded_seconds: float = 0
    """The part in which the load could be read."""
    load: float = 0
    busy: float = 0
    peaks: dict[str, float] = field(default_factory=dict)

    def add(self, other: "Stretch") -> "Stretch":
        for name in ("seconds", "cpu_seconds", "loaded_seconds", "load", "busy"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.peaks = {
            name: max(self.peaks.get(name, 0), peak) for name, peak in (self.peaks | other.peaks).items()
        }
        return self

    def mean(self, name: str) -> float | None:
        return round(getattr(self, name) / self.loaded_seconds, 2) if self.loaded_seconds else None

    @property
    def cpus(self) -> float:
        return round(self.cpu_seconds / self.seconds, 2)


class Recorder:
    def __init__(
        self, job_id: str, kind: str, launch: str, share_gb: float | None, smaller: dict[str, Any] | None
    ) -> None:
        """`share_gb` is the job's own share of a GPU, and `smaller` one that it could have had."""
        cpus = int(os.environ.get("SLURM_CPUS_PER_TASK", 0)) or None
        share = Share(**smaller) if smaller else None
        task = int(os.environ["SLURM_ARRAY_TASK_ID"]) if "SLURM_ARRAY_TASK_ID" in os.environ else None
        self._facts = Report(job_id, kind, launch, int(time.time()), cpus=cpus, share=share, task=task)
        self._share_gb, self._lock, self._saving = share_gb, threading.Lock(), threading.Lock()
        self._stretches: list[Stretch] = []
        self._length = 1.0
        self._at, self._cpu_seconds = time.monotonic(), 0.0
        self._used: set[str] = set()
        self._saved_at = -float("inf")
        self.ending = ""

    def add(self, now: float, gpus: Sequence[Reading], activity: Activity, memory: Memory) -> None:
        if (seconds := now - self._at) <= 0:
            return
        sample = Stretch(seconds, max(0, activity.cpu_seconds - self._cpu_seconds))
        self._at, self._cpu_seconds = now, activity.cpu_seconds
        sample.peaks["memory"] = round(memory.used / GIB, 2)
        # The load of a shared GPU is other people's too.
        loads = [gpu.load for gpu in gpus if gpu.load is not None and not gpu.is_shared]
        if loads:
            sample.loaded_seconds = seconds
            sample.load, sample.busy = seconds * fmean(loads), seconds * fmean(map(bool, loads))
        if held := [used for gpu in gpus if (used := _memory_of(gpu, activity)) is not None]:
            sample.peaks["gpu"] = round(max(held) / GIB, 2)
        whole = min((gpu.memory_total / GIB for gpu in gpus if gpu.memory_total), default=None)
        with self._lock:
            self._used |= {gpu.uuid for gpu in gpus if _is_used(gpu, activity)}
            self._facts = self._facts._replace(
                gpus=len(gpus) or self._facts.gpus,
                gpu_memory_gb=self._share_gb or (whole and round(whole, 2)) or self._facts.gpu_memory_gb,
                memory_gb=memory.limit and round(memory.limit / GIB, 2),
                memory_kills=memory.kills,
            )
            self._append(sample)

    def _append(self, sample: Stretch) -> None:
        if self._stretches and self._stretches[-1].seconds < self._length:
            self._stretches[-1].add(sample)
            return
        if len(self._stretches) == MOST_POINTS:
            pairs = zip(self._stretches[::2], self._stretches[1::2], strict=True)
            self._stretches = [first.add(second) for first, second in pairs]
            self._length = fmean(one.seconds for one in self._stretches)
        self._stretches.append(sample)

    def report(self) -> Report:
        whole, points = Stretch(), []
        with self._lock:
            for one in self._stretches:
                ends_at = round(whole.add(one).seconds)
                points.append(
                    Point(ends_at, one.mean("load"), one.peaks.get("gpu"), one.cpus, one.peaks["memory"])
                )
            return self._facts._replace(
                seconds=round(time.time() - self._facts.started_at),
                ending=self.ending,
                mean_load=whole.mean("load"),
                busy_share=whole.mean("busy"),
                gpus_used=len(self._used) if "gpu" in whole.peaks else None,
                peak_gpu_memory_gb=whole.peaks.get("gpu"),
                mean_cpus=whole.cpus if points else None,
                peak_cpus=max((point.cpus for point in points), default=None),
                peak_memory_gb=whole.peaks.get("memory"),
                points=tuple(points),
            )

    def end(self, ending: str, memory: Memory) -> None:
        """A run that is killed for its memory ends before the next sample."""
        with self._lock:
            self.ending, self._facts = ending, self._facts._replace(memory_kills=memory.kills)

    def save_if_due(self) -> None:
        """So that a job whose node fails leaves one too."""
        if time.monotonic() - self._saved_at >= SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        """Blocks. A full home costs the report, and nothing else."""
        with self._saving, contextlib.suppress(OSError):
            is_first, self._saved_at = self._saved_at < 0, time.monotonic()
            if is_first:
                job_reports.delete_oldest(Path.home())
            job_reports.write(Path.home(), self.report())


def _memory_of(gpu: Reading, activity: Activity) -> int | None:
    if not gpu.is_shared:
        return gpu.memory_used
    own = [used for pid, used in gpu.memory_by_pid.items() if pid in activity.pids]
    return None if None in own else sum(filter(None, own))


def _is_used(gpu: Reading, activity: Activity) -> bool:
    if gpu.is_shared:
        return not activity.pids.isdisjoint(gpu.memory_by_pid)
    return bool(gpu.load or gpu.memory_by_pid or (gpu.memory_used or 0) > DRIVERS_BYTES)
