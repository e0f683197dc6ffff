"""The server's kernels: whether they work, and which holds how much GPU memory."""

import contextlib
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gpudesk_notebook.kernels.manager import KernelManager
from gpudesk_notebook.status.gpus import Reading


class KernelMemory(NamedTuple):
    kernel_id: str | None
    title: str
    memory: int | None


def last_worked(server: Any) -> float:
    kernels = map(server.kernel_manager.get_kernel, server.kernel_manager.list_kernel_ids())
    is_busy = any(kernel.execution_state == "busy" and not kernel.own_calls for kernel in kernels)
    return time.time() if is_busy else KernelManager.last_worked


async def gpu_memory(server: Any, readings: Sequence[Reading]) -> list[KernelMemory]:
    """A kernel's child processes count toward it. Other people's on a shared GPU are left out."""
    held = [(pid, memory) for reading in readings for pid, memory in reading.memory_by_pid.items()]
    if not held:
        return []
    manager = server.kernel_manager
    kernel_of = {
        getattr(manager.get_kernel(key).provisioner, "pid", None): key for key in manager.list_kernel_ids()
    }
    sessions = await server.session_manager.list_sessions()
    titles = {session["kernel"]["id"]: session["name"] or session["path"] for session in sessions}
    memories: dict[str | None, list[int | None]] = {}
    for pid, memory in held:
        family = _ancestors(pid)
        if os.getpid() in family:
            memories.setdefault(next((kernel_of[p] for p in family if p in kernel_of), None), []).append(
                memory
            )
    return [
        KernelMemory(
            key,
            titles.get(key, "Unnamed kernel") if key else "Terminals",
            None if None in parts else sum(filter(None, parts)),
        )
        for key, parts in memories.items()
    ]


def _ancestors(pid: int) -> list[int]:
    family = []
    with contextlib.suppress(OSError):
        while pid > 1:
            family.append(pid)
            pid = int(Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()[1])
    return family
