"""How a job's one sampler reaches its kernels' panels: a file in the job's private folder."""

import contextlib
import json
import time

from gpudesk_notebook.job import job_folder
from gpudesk_notebook.tabs.sections import Sections

STALE_SECONDS = 30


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
