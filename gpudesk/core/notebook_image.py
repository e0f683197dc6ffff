"""Which image the notebook around a command has."""

import json
import os

NO_IMAGE = "none"


def image_of_notebook() -> str | None:
    """None outside a notebook, and empty in one without an image."""
    if "GPUDESK_IMAGE" not in os.environ:
        return None
    return str((json.loads(os.environ["GPUDESK_IMAGE"]) or {}).get("name", ""))
