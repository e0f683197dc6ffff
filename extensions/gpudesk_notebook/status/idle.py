"""When an idle notebook has to give its GPU back."""

from collections.abc import Sequence, Set

from gpudesk_notebook.status.gpus import Reading

# Nothing is known of a longer gap between two checks, as when the job was suspended.
LONGEST_GAP_SECONDS = 60


def uses_gpu(readings: Sequence[Reading], pids: Set[int]) -> bool | None:
    """Whether these processes compute on a GPU. None if that cannot be told, as on a MIG slice that they hold."""
    if any(pids & set(gpu.busy_pids) if gpu.is_shared else gpu.load for gpu in readings):
        return True
    unclear = (gpu for gpu in readings if gpu.load is None or (gpu.is_shared and gpu.load))
    return None if not readings or any(pids & gpu.memory_by_pid.keys() for gpu in unclear) else False


class IdleClock:
    def __init__(
        self, now: float, minutes: float, minutes_while_others_wait: float, warning_minutes: float
    ) -> None:
        self._periods = {False: minutes * 60, True: minutes_while_others_wait * 60}
        self._warning = warning_minutes * 60
        self._last_use = self._checked_at = now
        self._warned_at: float | None = None
        self._cpu_work = (now, now)

    def is_cpu_only(self, now: float, is_working: bool, on_gpu: bool | None) -> bool:
        """Whether work has gone on without the GPU for as long as an idle notebook may keep others waiting."""
        if on_gpu is not False or now - self._cpu_work[1] > LONGEST_GAP_SECONDS:
            self._cpu_work = (now, now)
        elif is_working:
            self._cpu_work = (self._cpu_work[0], now)
        return self._cpu_work[1] - self._cpu_work[0] >= self._periods[True]

    def note_use(self, now: float) -> None:
        self._last_use, self._warned_at = now, None

    def deadline(self, now: float, others_wait: bool) -> float | None:
        """None until it is time to warn. The warning gets its full time, even if others have only just come."""
        if now - self._checked_at > LONGEST_GAP_SECONDS:
            self.note_use(now)
        self._checked_at = now
        due = self._last_use + self._periods[others_wait]
        if now < due - self._warning:
            self._warned_at = None
            return None
        if self._warned_at is None:
            self._warned_at = now
        return max(due, self._warned_at + self._warning)
