"""MUNGE credentials, by which a job proves whose it is."""

import re

from gpudesk.adapters.slurm import command
from gpudesk.adapters.slurm.command import Slurm
from gpudesk.core.errors import NotAllowed, Unavailable


async def decode(slurm: Slurm, credential: str) -> tuple[int, str]:
    """The uid that made the credential, and its payload."""
    try:
        output = await slurm.run("unmunge", "--numeric", "--keys=UID", stdin=credential)
    except command.NoAnswer as failure:
        if re.search(r"socket|took more", failure.detail):
            raise Unavailable(f"The hub cannot ask munged ({failure.detail}).", "Start munge.") from None
        raise NotAllowed(
            "The MUNGE credential is not valid.", "Check the node's MUNGE key and clock."
        ) from None
    header, _, payload = output.partition("\n\n")
    return int(header.split()[1]), payload
