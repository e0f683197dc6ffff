"""Lends this package, and nothing else of the server's environment, to another Python on the node."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from gpudesk_notebook import job_folder

PACKAGE = Path(__file__).parent


def with_this_package(command: Sequence[str]) -> list[str]:
    folder = job_folder.path("lent")
    with contextlib.suppress(FileExistsError):
        folder.mkdir()
        (folder / PACKAGE.name).symlink_to(PACKAGE)
    # Only the shell knows the PYTHONPATH that a kernel's own settings give it.
    return ["/bin/sh", "-c", 'PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$0 exec "$@"', str(folder), *command]
