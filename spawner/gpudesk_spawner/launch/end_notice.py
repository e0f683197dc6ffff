"""Tells a running notebook that the hub is about to end it, so that it can save what is open."""

import logging
from ssl import SSLContext

import aiohttp
from jupyterhub.httpclient import fetch

from gpudesk.core.job_config import STOP_SECONDS
from gpudesk_spawner.launch.states import Ended, Running

CONNECT_SECONDS = 3
# Whoever has lost their access must not be able to hold on for long.
ANNOUNCED_ENDINGS = {"stopped": STOP_SECONDS, "access-lost": 45}


async def send_end_notice(run: Running, ending: Ended, tls: SSLContext | None, log: logging.Logger) -> None:
    """A notebook that does not answer still gets Slurm's or Kubernetes' SIGTERM."""
    host = f"[{run.node}]" if ":" in run.node else run.node
    try:
        # A suspended job takes the connection, but not the handshake.
        limits = aiohttp.ClientTimeout(total=ANNOUNCED_ENDINGS[ending.kind], connect=CONNECT_SECONDS)
        await fetch(
            f"https://{host}:{run.port}/gpudesk/ending",
            method="POST",
            # Notebooks that were started before an upgrade read these keys too.
            json={"farewell": ending.cause, "job_id": run.job_id},
            ssl=tls,
            timeout=limits,
        )
    except (aiohttp.ClientError, OSError) as error:
        log.warning("Job %s was not told of its end: %r", run.job_id, error)
