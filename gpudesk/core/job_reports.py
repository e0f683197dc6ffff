"""What a job has used, as it writes that into its owner's ~/.gpudesk/reports. Jobs import this."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gpudesk.core.files import replacing

FOLDER = Path(".gpudesk/reports")
FORMAT = 1
KEPT = 2000
MOST_BYTES = 100_000
RUNNING = "running"
NAME = re.compile(r"([0-9]+)-(?P<launch>[0-9a-f]*)-(?P<job>[\w.-]+)\.json")


class Point(NamedTuple):
    """A stretch of time: the mean of what is computed, and the peak of what is held."""

    seconds: int
    """From the job's start to the stretch's end."""
    load: float | None
    gpu_memory_gb: float | None
    cpus: float
    memory_gb: float


class Share(NamedTuple):
    """One of the same GPU, which the job's owner could have chosen."""

    title: str
    per_gpu: int
    cpus: int
    memory_gb: int


class Report(NamedTuple):
    """None is a figure that could not be measured. Memory is for each GPU, and load the mean of all."""

    job_id: str
    kind: str
    launch: str
    """A run's. Empty for a notebook."""
    started_at: int
    seconds: int = 0
    ending: str = ""
    gpus: int = 0
    gpu_memory_gb: float | None = None
    cpus: int | None = None
    memory_gb: float | None = None
    """These four are what it had."""
    mean_load: float | None = None
    busy_share: float | None = None
    gpus_used: int | None = None
    peak_gpu_memory_gb: float | None = None
    mean_cpus: float | None = None
    peak_cpus: float | None = None
    peak_memory_gb: float | None = None
    memory_kills: int = 0
    share: Share | None = None
    points: tuple[Point, ...] = ()
    task: int | None = None

    def as_json(self) -> dict[str, Any]:
        inner = {
            "share": self.share and self.share._asdict(),
            "points": [one._asdict() for one in self.points],
        }
        return self._asdict() | inner


def write(home: Path, report: Report) -> None:
    (home / FOLDER.parent).mkdir(mode=0o700, exist_ok=True)
    (home / FOLDER).mkdir(mode=0o700, exist_ok=True)
    with replacing(home / FOLDER / f"{report.started_at}-{report.launch}-{report.job_id}.json") as draft:
        draft.write_text(json.dumps({"format": FORMAT, **report.as_json()}))


def _names(home: Path) -> list[re.Match[str]]:
    """Newest first."""
    with contextlib.suppress(OSError):
        found = filter(None, (NAME.fullmatch(file.name) for file in (home / FOLDER).iterdir()))
        return sorted(found, key=lambda name: -int(name[1]))
    return []


def delete_oldest(home: Path) -> None:
    for name in _names(home)[KEPT:]:
        (home / FOLDER / name[0]).unlink(missing_ok=True)


def read(home: Path, launch: str, job_id: str = "") -> Iterator[Report]:
    """Those of one run or, without a launch, of notebooks. Newest first, and without the damaged ones."""
    for name in _names(home):
        if name["launch"] == launch and job_id in ("", name["job"]):
            with contextlib.suppress(OSError, KeyError, TypeError, ValueError):
                yield _read(home / FOLDER / name[0])


def _read(file: Path) -> Report:
    if not file.is_file() or file.stat().st_size > MOST_BYTES:
        raise ValueError(file)
    saved = json.loads(file.read_bytes())
    inner: dict[str, Any] = {
        "share": saved["share"] and Share(**saved["share"]),
        "points": tuple(Point(**one) for one in saved["points"]),
    }
    return Report(**{name: saved[name] for name in Report._fields} | inner)
