"""A configuration file that follows from the site file."""

from collections.abc import Mapping
from typing import NamedTuple

HEADER = "# Made by gpudesk from the site file. Changes here are overwritten.\n"


class File(NamedTuple):
    content: str
    mode: int = 0o644
    editable: bool = False
    """The administrator may add to it, so one that exists is kept."""


Files = dict[str, File]
"""By absolute path."""


def assignments(settings: Mapping[str, str | None]) -> str:
    return "".join(f"{key}={value}\n" for key, value in settings.items() if value is not None)
