"""How the server and a kernel tell each other about saved variables: by small files in the job's folder."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

VARIABLE = "GPUDESK_NOTEBOOK_FILE"


class NotebookFile:
    """It is called by the kernel's id."""

    def __init__(self, path: Path) -> None:
        self.path, self.kernel_id = path, path.name

    def get(self, what: str) -> str:
        """`notebook` is its path, and `state` the id of the kernel's own. `ending` is set while it is being saved.

        `sigterm` says whether the kernel is to outlive that signal.
        """
        with contextlib.suppress(OSError):
            return os.fsdecode(self.path.with_suffix(f".{what}").read_bytes())
        return ""

    def set(self, what: str, value: str) -> None:
        with contextlib.suppress(OSError):
            self.path.parent.mkdir(exist_ok=True)
            self.path.with_suffix(".new").write_bytes(os.fsencode(value))
            self.path.with_suffix(".new").replace(self.path.with_suffix(f".{what}"))
