"""The course environment of a job, which every program in it learns from a variable. Jobs import this at each start."""

import os
from pathlib import Path

VARIABLE = "GPUDESK_COURSE_ENVIRONMENT"
FOLDER = "environments"
"""In a course's folder. Each build has a folder of its own there, which never changes."""


def announce(folder: str) -> None:
    os.environ[VARIABLE] = folder


def current() -> Path | None:
    return Path(folder) if (folder := os.environ.get(VARIABLE)) else None


def course_of_notebook() -> str:
    """Empty without a course environment."""
    return folder.parents[1].name if (folder := current()) else ""
