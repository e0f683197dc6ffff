"""A job's data sets, which its programs get read-only. A folder that has gone since the start is left out."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpudesk.data import read_only

DATA_SETS = "GPUDESK_DATA_SETS"
MOUNTS = "/data"


def use_data_sets(folders: Mapping[str, str]) -> None:
    os.environ[DATA_SETS] = json.dumps(folders)


def missing() -> list[str]:
    return [name for name, folder in _chosen().items() if not os.access(f"{folder}/", os.R_OK | os.X_OK)]


def _chosen() -> dict[str, str]:
    return dict(json.loads(os.environ.get(DATA_SETS, "{}")))


def _folders() -> dict[str, str]:
    gone = missing()
    return {name: folder for name, folder in _chosen().items() if name not in gone}


def command(argv: Sequence[str]) -> list[str]:
    """For a program outside any image. It keeps its process id."""
    if not (folders := _folders()):
        return list(argv)
    return [sys.executable, "-I", "-S", read_only.__file__, *folders.values(), "--", *argv]


def binds(shared: str) -> list[str]:
    """For Apptainer, to follow the bind of the site's shared folder, where a link leads from each name."""
    folders = _folders()
    at_names = {} if Path(shared) == Path(MOUNTS) else folders
    return [
        *(f"{folder}:{folder}:ro" for folder in folders.values()),
        *(f"{folder}:{MOUNTS}/{name}:ro" for name, folder in at_names.items()),
    ]
