"""The word in a job's comment by which its owner lets it run in the cloud. It names the job's data sets."""

import re
from collections.abc import Iterable

from gpudesk.core.errors import Refusal

WORD = "gpudesk-cloud"
# Slurm takes comments of 1,024 characters, and the job's tag comes first.
LONGEST = 900


def consent_with(data_sets: Iterable[str]) -> str:
    if len(consent := ":".join([WORD, *data_sets])) > LONGEST:
        raise Refusal("That is too many data sets for a job that may run in the cloud.", "Choose fewer.")
    return consent


def read_consent(comment: str) -> str:
    """Empty if there is none."""
    match = re.search(rf"(?<!\S){WORD}(:[\w.-]+)*(?!\S)", comment, re.ASCII)
    return match[0] if match else ""


def data_sets_in(consent: str) -> list[str]:
    return consent.split(":")[1:]
