"""Puts this package, and nothing else of the server's environment, on another Python's path, for the panel."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from gpudesk_notebook.job import job_folder

PACKAGE = Path(__file__).parents[1]


def with_this_package(command: Sequence[str]) -> list[str]:
    folder = job_folder.path("python-path")
    with contextlib.suppress(FileExistsError):
        folder.mkdir()
        (folder / PACKAGE.name).symlink_to(PACKAGE)
    # Only the shell knows the PYTHONPATH that a kernel's own settings give it.
    return ["/bin/sh", "-c", 'PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$0 exec "$@"', str(folder), *command]
