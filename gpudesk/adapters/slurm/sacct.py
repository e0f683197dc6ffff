"""Jobs as Slurm's accounting remembers them, and how to read them from sacct."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from gpudesk.adapters.slurm.gres import Gres, read_gres, total
from gpudesk.adapters.slurm.jobs import Job, new_terminator, read_exit_code, read_minutes


class Row(NamedTuple):
    """One run of a job. What was not asked for keeps its default."""

    job_id: str = ""
    user: str = ""
    uid: int = 0
    account: str = ""
    partition: str = ""
    state: str = ""
    exit_status: tuple[int, int] = (0, 0)
    """The exit code and the signal."""
    gres: tuple[Gres, ...] = ()
    submit: int | None = None
    eligible: int | None = None
    """When it began to wait for resources, which a hold or a dependency puts after its submission."""
    start: int | None = None
    end: int | None = None
    seconds: int = 0
    """So far, for one that still runs."""
    suspended_seconds: int = 0
    minutes: int | None = None
    """Its time limit."""
    name: str = ""

    @property
    def gpus(self) -> int:
        return total(self.gres, "gpu")

    def as_job(self) -> Job:
        code, signal = self.exit_status
        return Job(self.job_id, self.uid, self.state, exit_code=code, signal=signal)


def _number(text: str) -> int | None:
    return int(text) if text.isdigit() else None


def _gres(tres: str) -> tuple[Gres, ...]:
    # The rest is left out, so that jobs that differ in memory share one cached answer.
    return read_gres(",".join(item for item in tres.split(",") if item.startswith("gres/")))


COLUMNS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "JobIDRaw": ("job_id", str),
    "User": ("user", str),
    "UID": ("uid", int),
    "Account": ("account", str),
    "Partition": ("partition", str),
    "State": ("state", lambda text: text.partition(" ")[0]),  # As in "CANCELLED by 0".
    "ExitCode": ("exit_status", read_exit_code),
    "AllocTRES": ("gres", _gres),
    "Submit": ("submit", _number),
    "Eligible": ("eligible", _number),
    "Start": ("start", _number),
    "End": ("end", _number),
    "ElapsedRaw": ("seconds", int),
    "Suspended": ("suspended_seconds", lambda text: (read_minutes(text) or 0) * 60 + int(text[-2:])),
    "TimelimitRaw": ("minutes", _number),
    "JobName": ("name", str),
}


class Query:
    """Without steps, which would count a job's GPUs twice, and with the earlier runs of requeued jobs."""

    def __init__(self, columns: str, *filters: str) -> None:
        """JobName comes last, if at all: its owner may have put separators and line breaks into it."""
        self._columns = [COLUMNS[name] for name in columns.split(",")]
        self._has_name = columns.endswith("JobName")
        self._separator = new_terminator() if self._has_name else "|"
        self.command: Sequence[str] = [
            *("sacct", "--allocations", "--duplicates", "--noheader", "--parsable2", "--noconvert"),
            # A federation's other clusters have job ids and GPUs of their own.
            *("--local", *filters, f"--delimiter={self._separator}", f"--format={columns}"),
        ]

    def read(self, output: str) -> Iterator[Row]:
        """A job's runs come oldest first. Raises ValueError for output that is not such rows."""
        for line in output.split("\n"):
            if line and (self._separator in line or not self._has_name):
                cells = zip(self._columns, line.split(self._separator), strict=True)
                yield Row(**{field: read(text) for (field, read), text in cells})
