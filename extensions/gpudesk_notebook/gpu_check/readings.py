"""Compares the panel's readings with nvidia-smi's."""

import time
from collections.abc import Callable

from gpudesk.core.verdict import Verdict, failed, not_checked, ok, warning
from gpudesk_notebook.gpu_check.nvidia_smi import Unreadable, Values
from gpudesk_notebook.status.gpus import Reading

ROUNDS = 4
PAUSE_SECONDS = 0.5
WORDS = Values._make(["{:.0f} MiB in all", "{:.0f} MiB used", "{:.0f}% load"])
# The driver samples the load up to a second apart.
TOLERANCES = (2, 16, 10)
MEND = "Check that NVML and nvidia-smi are of the loaded driver, and that nvitop has the tested version."


def _in_words(values: Values) -> str:
    return ", ".join(str(words).format(n) for words, n in zip(WORDS, values, strict=True) if n is not None)


def _agrees(own: float | None, before: float | None, after: float | None, tolerance: int) -> bool:
    if before is None or after is None:
        return True
    return own is not None and min(before, after) - tolerance <= own <= max(before, after) + tolerance


def compare(panel: Callable[[], Reading], nvidia_smi: Callable[[], Values], pid: int | None) -> Verdict:
    """A busy GPU changes between two readings, so the panel's has to lie between two of nvidia-smi's.

    `pid` is of a process that holds memory on the GPU.
    """
    try:
        theirs, agreed = [nvidia_smi()], set[int]()
        for _ in range(ROUNDS):
            reading = panel()
            theirs.append(nvidia_smi())
            in_mib = (size and size / 2**20 for size in (reading.memory_total, reading.memory_used))
            own = Values(next(in_mib), next(in_mib), reading.load)
            columns = zip(own, *theirs[-2:], TOLERANCES, strict=True)
            agreed |= {number for number, column in enumerate(columns) if _agrees(*column)}
            if len(agreed) == len(own):
                break
            time.sleep(PAUSE_SECONDS)
    except Unreadable as why:
        return warning(
            f"{why}, so the panel's readings were not compared.", "Install the driver's nvidia-smi."
        )
    if not _in_words(theirs[-1]):
        return not_checked("nvidia-smi has no readings for it.")
    if differing := set(range(len(own))) - agreed:
        message = f"The panel reads {_in_words(own) or 'nothing'}, and nvidia-smi {_in_words(theirs[-1])}."
        if all(len({values[number] for values in theirs}) > 1 for number in differing):
            return warning(f"{message} It is too busy to compare.", "Run this again when it is quieter.")
        return failed(message, MEND)
    if pid and not reading.memory_by_pid.get(pid):
        return warning(
            "The panel agrees with nvidia-smi, but the driver does not say which process holds the memory.",
            "In a container that is usual. Elsewhere, the panel cannot show each kernel's GPU memory.",
        )
    return ok(f"The panel and nvidia-smi agree: {_in_words(own)}.")
