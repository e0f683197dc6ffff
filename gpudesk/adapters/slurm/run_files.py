"""A user's runs as files in ~/.gpudesk/runs. Runs as that user."""

import contextlib
import json
import re
from pathlib import Path
from typing import NamedTuple

from gpudesk.adapters.slurm import home_files
from gpudesk.adapters.slurm.job_request import Resources
from gpudesk.adapters.slurm.run_request import Run

RUNS = Path(".gpudesk/runs")
JOB_ID = re.compile(r"[0-9]{1,9}")
FINISHED = "finished"
REQUEST_BYTES = 4_000_000


class Request(NamedTuple):
    """All that it takes to submit one of a run's jobs."""

    tag: str
    resources: Resources
    run: Run
    environment: dict[str, str]
    """Without one, the job gets a login shell's."""


class Files(NamedTuple):
    """The launch's id keeps two runs apart if Slurm gives a number out twice. A sweep has its first job's number."""

    folder: Path
    job_id: str
    launch: str

    @property
    def log(self) -> Path:
        return self.folder / f"{self.job_id}-{self.launch}.log"

    @property
    def note(self) -> Path:
        return self.log.with_suffix(".txt")

    @property
    def done(self) -> Path:
        """The job touches it at its end, so that whoever waits need not keep asking Slurm.

        It holds FINISHED if the command has, for when Slurm no longer knows.
        """
        return self.folder / f"{self.launch}.done"

    @property
    def cancelled(self) -> Path:
        """With this, no job of the run submits another."""
        return self.done.with_suffix(".cancelled")

    @property
    def notebook(self) -> Path:
        """As it was at the submission, since its user goes on editing."""
        return self.done.with_suffix(".ipynb")

    @property
    def request_file(self) -> Path:
        return self.done.with_suffix(".json")

    def save(self, request: Request) -> None:
        # The environment may hold the user's keys.
        self.request_file.touch(0o600)
        fields = {"resources": request.resources._asdict(), "run": request.run._asdict()}
        self.request_file.write_text(json.dumps(request._asdict() | fields))

    def request(self) -> Request | None:
        """None if the file has gone or is damaged."""
        with contextlib.suppress(OSError, KeyError, TypeError, ValueError):
            saved = json.loads(home_files.piece(self.request_file, 0, REQUEST_BYTES)[1])
            return Request(
                **saved | {"resources": Resources(**saved["resources"]), "run": Run(**saved["run"])}
            )
        return None


def on_disk(home: Path) -> dict[str, Files]:
    """By job id, oldest first."""
    notes = sorted((home / RUNS).glob("[0-9]*-*.txt"), key=written_at)
    found = (Files(note.parent, *note.stem.split("-", 1)) for note in notes)
    latest = {
        files.job_id: (place, files) for place, files in enumerate(found) if JOB_ID.fullmatch(files.job_id)
    }
    return {files.job_id: files for _, files in sorted(latest.values())}


def written_at(file: Path) -> float:
    with contextlib.suppress(OSError):
        return file.lstat().st_mtime
    return 0
