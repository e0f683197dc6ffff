"""The mark that gpudesk leaves in a job's comment."""

import re
from typing import NamedTuple

from gpudesk.adapters.slurm.cloud_consent import read_consent

JOB_NAME = "gpudesk-notebook"
RUN_NAME = "gpudesk-run"
ON_DEMAND_NAME = f"{JOB_NAME}-on-demand"
"""A GPU job's. Slurm's accounting keeps no comments."""


class Tag(NamedTuple):
    hub: str
    kind: str
    launch: str

    def __str__(self) -> str:
        return f"gpudesk:{self.hub}:{self.kind}:{self.launch}"


def read_tag(comment: str) -> Tag | None:
    tag = comment.removesuffix(f" {consent}") if (consent := read_consent(comment)) else comment
    match = re.fullmatch(r"gpudesk:([\w.-]+):(notebook|run):([0-9a-f]+)", tag, re.ASCII)
    return Tag(*match.groups()) if match else None
