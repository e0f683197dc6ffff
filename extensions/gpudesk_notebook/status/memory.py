"""The job's RAM, as its cgroup counts it."""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

CGROUPS = Path("/sys/fs/cgroup")
NO_LIMIT = 2**60


class Memory(NamedTuple):
    used: int
    limit: int | None
    kills: int = 0
    """How often Linux has killed one of the job's processes for lack of RAM."""


def measure(used_by_processes: int, own_cgroups: Path = Path("/proc/self/cgroup")) -> Memory:
    """Without a cgroup, the sum of the processes has to do, which counts shared memory many times."""
    granted_mb = int(os.environ.get("SLURM_MEM_PER_NODE", 0))
    # A node without RealMemory grants its 1 MB.
    granted = granted_mb * 2**20 if granted_mb > 1 else None
    with contextlib.suppress(OSError, KeyError, ValueError):
        own = _own_cgroup(own_cgroups)
        job = next((folder.parent for folder in (own, *own.parents) if folder.name == "step_batch"), own)
        if (job / "memory.max").exists():
            limit, events, kinds = job / "memory.max", job / "memory.events", ("anon", "shmem")
        else:
            # Version 1 counts a kill only where the victim was.
            limit, events = job / "memory.limit_in_bytes", own / "memory.oom_control"
            kinds = ("total_rss", "total_shmem")
        most = int(limit.read_text().replace("max", str(NO_LIMIT)))
        if most < NO_LIMIT and (job != own or not granted):
            used = sum(map(_numbers(job / "memory.stat").__getitem__, kinds))
            return Memory(used, most, _numbers(events)["oom_kill"])
    return Memory(used_by_processes, granted)


def _own_cgroup(listing: Path) -> Path:
    paths = dict(line.split(":", 2)[1:] for line in listing.read_text().splitlines())
    root, path = (CGROUPS / "memory", paths["memory"]) if "memory" in paths else (CGROUPS, paths[""])
    # A container may have its own cgroup mounted as the root.
    return folder if (folder := root / path.lstrip("/")).exists() else root


def _numbers(file: Path) -> dict[str, int]:
    return {name: int(number) for name, number in map(str.split, file.read_text().splitlines())}
