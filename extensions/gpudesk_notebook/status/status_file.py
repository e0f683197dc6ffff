"""How a job's one sampler reaches its kernels' panels: a file in the job's private folder."""

import contextlib
import json
import time
from typing import Literal

from gpudesk_notebook.job import job_folder

STALE_SECONDS = 30
Section = Literal[
    "remarks", "gpu", "kernels", "node", "quota", "time", "queue", "runs", "course", "variables", "packages"
]
Sections = dict[Section, str]
"""Each one's HTML. A server that has run since before an upgrade may lack some."""


def publish(sections: Sections) -> None:
    # A node whose /tmp is full still has to sample, warn and reclaim.
    with contextlib.suppress(OSError):
        job_folder.path("status.new").write_text(json.dumps(sections))
        job_folder.path("status.new").replace(job_folder.path("status.json"))


def read() -> Sections | None:
    """None outside a gpudesk notebook, or when its sampler has stopped."""
    with contextlib.suppress(KeyError, OSError):
        if time.time() - job_folder.path("status.json").stat().st_mtime < STALE_SECONDS:
            sections: Sections = json.loads(job_folder.path("status.json").read_text())
            with contextlib.suppress(OSError):
                job_folder.path("watched").touch()
            return sections
    return None


def last_read() -> float:
    with contextlib.suppress(OSError):
        return job_folder.path("watched").stat().st_mtime
    return 0
