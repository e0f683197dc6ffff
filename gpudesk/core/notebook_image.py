"""The image of a job, which every program in it learns from the environment. Jobs import this at each start."""

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

VARIABLE = "GPUDESK_IMAGE"
NO_IMAGE = "none"


class NotebookImage(NamedTuple):
    name: str
    title: str
    path: str
    """Apptainer's file, or in a pod the registry's reference."""
    python: str = "python3"
    """In a pod, the image's own. The server has an environment apart."""

    @classmethod
    def of(cls, fields: Mapping[str, Any] | None) -> "NotebookImage | None":
        return cls(**{name: fields[name] for name in cls._fields if name in fields}) if fields else None


def announce(image: NotebookImage | None) -> None:
    os.environ[VARIABLE] = json.dumps(image and image._asdict())


def current() -> NotebookImage | None:
    return NotebookImage.of(json.loads(os.environ.get(VARIABLE, "null")))


def image_of_notebook() -> str | None:
    """Its name. None outside a notebook, and empty in one without an image."""
    image = current()
    return image.name if image else "" if VARIABLE in os.environ else None
