"""The panel of a notebook with a GPU on demand. JupyterLab draws it, as a widget would end with each GPU job."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

MARK = "on-demand"
"""A file in the folder of an editor or its GPU job."""
OUTPUT = {"text/html": '<div class="gpudesk-live-panel"></div>', "text/plain": "The gpudesk panel"}


def is_wanted() -> bool:
    return "GPUDESK_JOB_FOLDER" in os.environ and Path(os.environ["GPUDESK_JOB_FOLDER"], MARK).exists()


class LivePanel:
    def __init__(self) -> None:
        self._displays: list[Any] = []

    def _ipython_display_(self) -> None:
        self._displays.append(import_module("IPython.display").display(OUTPUT, raw=True, display_id=True))

    def close(self) -> None:
        while self._displays:
            self._displays.pop().update({"text/plain": ""}, raw=True)
