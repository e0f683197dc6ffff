"""Gives a first-time user the welcome notebook."""

import contextlib
from pathlib import Path

from gpudesk.core.files import replacing

NAME = "Welcome.ipynb"
BUNDLED = Path(__file__).parents[1] / NAME


def place(home: Path, source: str | None) -> str | None:
    """The notebook's name if it was put there just now. A file of the user's is never replaced."""
    marker, target = home / ".gpudesk" / "welcomed", home / NAME
    # The notebook starts without it when the home folder is full.
    with contextlib.suppress(OSError):
        if marker.exists() or target.exists():
            return None
        with replacing(target) as draft:
            draft.write_bytes(Path(source or BUNDLED).read_bytes())
            marker.touch()
        return NAME
    return None
