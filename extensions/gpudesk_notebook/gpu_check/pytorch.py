"""Tries a share's memory limit, and saving a tensor, in a Python that has PyTorch."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from gpudesk.core.verdict import Verdict, failed, not_checked, ok
from gpudesk_notebook.gpu_check import torch_program
from gpudesk_notebook.job import gpu_share
from gpudesk_notebook.status.gpus import Reading

SECONDS = 120
# A share of about 1 GB is tried, so that a limit that does not hold harms nobody else on the GPU.
NEEDED_GB = 2
BUSY = ("out of memory", "busy or unavailable")
INSTALL = "Install a PyTorch whose CUDA version suits this GPU and its driver."


class Outcome(NamedTuple):
    share: Verdict
    tensor: Verdict
    pid: int | None = None
    """Of the process, while it holds memory on the GPU."""


@contextmanager
def tried(gpu: Reading, python: str, environment: Mapping[str, str]) -> Iterator[Outcome]:
    """Without `python`, in this Python or else the PATH's."""
    total_gb = (gpu.memory_total or 0) / 2**30
    if total_gb - (gpu.memory_used or 0) / 2**30 < NEEDED_GB:
        why = not_checked(f"It has under {NEEDED_GB} GB free, which PyTorch would take from others.")
        yield Outcome(why, why)
        return
    limits = gpu_share.defaults(total_gb / int(total_gb), int(total_gb))
    pythons = (
        [python]
        if python
        else list(dict.fromkeys([sys.executable, shutil.which("python3") or sys.executable]))
    )
    for each in pythons:
        with _running(each, {**os.environ, **environment, **limits}) as found:
            if "version" in found or found.get("error"):
                yield outcome_of(found, gpu)
                return
    why = not_checked(f"There is no PyTorch in {' or '.join(pythons)}. Add --python with one that has it.")
    yield Outcome(why, why)


@contextmanager
def _running(python: str, environment: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    try:
        process = subprocess.Popen(
            [python, torch_program.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            text=True,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        yield {"error": f"{python} cannot be run: {error.strerror}", "mend": "Name another with --python."}
        return

    def kill() -> None:
        # The Python may be a script that starts a container.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    timer = threading.Timer(SECONDS, kill)
    with process:
        try:
            timer.start()
            found, last = None, ""
            for line in process.stdout or ():
                if line.startswith(torch_program.MARK):
                    found = json.loads(line.removeprefix(torch_program.MARK))
                    break
                last = line.strip() or last
            yield found or {"error": f"{python} ended, or was stopped after {SECONDS} s: {last}"}
        finally:
            timer.cancel()
            kill()


def outcome_of(found: Mapping[str, Any], gpu: Reading) -> Outcome:
    torch = f"PyTorch {found['version']}" if "version" in found else "PyTorch"
    error = " ".join((found.get("error") or "").split())[:300].rstrip(".")
    if any(words in error for words in BUSY):
        busy = not_checked(f"The GPU is too busy for {torch}: {error}.")
        return Outcome(busy, busy)
    untested = not_checked("Mend gpu-tensor first.")
    if not found.get("saved"):
        problem = f"{torch} failed: {error}." if error else f"A tensor of {torch} came back changed."
        return Outcome(untested, failed(problem, found.get("mend", INSTALL)))
    if not found["has_cuda"]:
        why = f"{torch} has no CUDA."
        return Outcome(not_checked(why), not_checked(f"{why} It saved and loaded a tensor on the CPU."))
    # For a slice, CUDA may give the UUID of its GPU.
    if gpu.uuid.startswith("GPU-") and found.get("uuid", "") not in gpu.uuid:
        return Outcome(
            untested,
            failed(
                f"{torch} computes on GPU-{found['uuid']}, and the panel shows {gpu.uuid}.",
                "Have Slurm confine devices, or set CUDA_DEVICE_ORDER=PCI_BUS_ID in /etc/profile.d.",
            ),
        )
    tensor = ok(f"{torch} computed a tensor on it, saved it and loaded it again.")
    if found.get("is_limited"):
        return Outcome(ok(f"{torch} got memory within a share, and none beyond it."), tensor, found["pid"])
    if not error and found["is_limited"] is None:
        return Outcome(not_checked("The GPU is too full to try a share's limit."), tensor, found["pid"])
    problem = f"Within a share, {torch} failed: {error}." if error else f"{torch} took more than its share."
    mend = "Check that this Python obeys PYTHONPATH, and that PYTORCH_NO_CUDA_MEMORY_CACHING is not set."
    return Outcome(failed(problem, mend), tensor, found["pid"])
