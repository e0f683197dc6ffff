"""Tells a running notebook that the hub is about to end it, so that it can save what is open."""

import logging

import aiohttp
from jupyterhub.httpclient import fetch

from gpudesk_spawner import hub_internals
from gpudesk_spawner.life import Ended, Running

ANNOUNCED = ("stopped", "access-lost")
CONNECT_SECONDS = 3
# gpudesk_notebook.ending takes less.
SECONDS = 26


async def tell(run: Running, ending: Ended, log: logging.Logger) -> None:
    """A notebook that does not answer still gets Slurm's or Kubernetes' SIGTERM."""
    host = f"[{run.node}]" if ":" in run.node else run.node
    try:
        # A suspended job takes the connection, but not the handshake.
        limits = aiohttp.ClientTimeout(total=SECONDS, connect=CONNECT_SECONDS)
        await fetch(
            f"https://{host}:{run.port}/gpudesk/ending",
            method="POST",
            json={"farewell": ending.cause, "job_id": run.job_id},
            ssl=hub_internals.hub_tls(),
            timeout=limits,
        )
    except (aiohttp.ClientError, OSError) as error:
        log.warning("Job %s was not told of its end: %r", run.job_id, error)
