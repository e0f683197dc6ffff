"""The mark that gpudesk leaves in a job's comment."""

import re
from typing import NamedTuple

from gpudesk.adapters.slurm.cloud_consent import read_consent

JOB_NAME = "gpudesk-notebook"
RUN_NAME = "gpudesk-run"
ON_DEMAND_NAME = f"{JOB_NAME}-on-demand"
"""A GPU job's. Slurm's accounting keeps no comments."""
MAIL, SWEEP_MAIL = "gpudesk-mail", "gpudesk-sweep-mail"
"""One follows the tag of a run whose owner wants to hear of its end."""


class Tag(NamedTuple):
    hub: str
    kind: str
    launch: str

    def __str__(self) -> str:
        return f"gpudesk:{self.hub}:{self.kind}:{self.launch}"


def read_tag(comment: str) -> Tag | None:
    tag = comment.removesuffix(f" {consent}") if (consent := read_consent(comment)) else comment
    match = re.fullmatch(
        r"gpudesk:([\w.-]+):(notebook|run|course):([0-9a-f]+)",
        tag.removesuffix(f" {read_mail(comment)}"),
        re.ASCII,
    )
    return Tag(*match.groups()) if match else None


def read_mail(comment: str) -> str:
    return next((word for word in comment.split(" ")[1:2] if word in (MAIL, SWEEP_MAIL)), "")
