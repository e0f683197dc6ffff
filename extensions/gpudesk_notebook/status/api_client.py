"""What the notebook server asks the portal and the hub, with its own token and certificate."""

import asyncio
from typing import Any, cast
from urllib.parse import quote

import aiohttp
from jupyterhub.httpclient import fetch

from gpudesk.core.job_config import GpuJobStatus
from gpudesk.core.status import Status
from gpudesk_notebook.tabs.messages import Outcome

PORTAL_IS_DOWN = "The portal is not answering. Your notebook is not affected."
GPU_JOB_SECONDS = 60


class ApiClient:
    def __init__(self, portal_url: str, hub_auth: Any, tls: dict[str, Any]) -> None:
        self._portal_url, self._hub_auth, self._tls = portal_url, hub_auth, tls

    async def me(self) -> Status | None:
        reply = await self._call(f"{self._portal_url}api/me")
        return cast(Status, reply) if reply and "jobs" in reply else None

    async def home_quota(self) -> dict[str, Any] | None:
        """As the file server counts it. None if there is no answer."""
        reply = await self._call(f"{self._portal_url}api/storage", seconds=60)
        return reply if reply and "limit" in reply else None

    async def extend(self, job_id: str) -> Outcome:
        reply = await self._call(f"{self._portal_url}api/jobs/{job_id}/extend", method="POST", seconds=40)
        reply = reply or {"status": 503, "message": PORTAL_IS_DOWN}
        return Outcome(worked=reply["status"] == 200, text=reply["message"])

    async def report(self, job_id: str, reading: dict[str, Any]) -> None:
        """For the pages on the cluster, its use and the job's class."""
        await self._call(f"{self._portal_url}api/jobs/{job_id}/reading", method="PUT", json=reading)

    async def report_end(self, job_id: str, report: dict[str, Any]) -> None:
        await self._call(f"{self._portal_url}api/jobs/{job_id}/end", method="POST", seconds=3, data=report)

    async def url_once_ready(self, user: str, server_name: str) -> str | None:
        reply = await self._call(f"{self._hub_auth.api_url}/users/{quote(user)}") or {}
        server = reply.get("servers", {}).get(server_name)
        return str(server["url"]) if server and server["ready"] else None

    async def gpu_job(self, method: str, after: str = "") -> GpuJobStatus | None:
        """None if the hub gives no answer."""
        url = f"{self._hub_auth.api_url}/gpudesk/gpu-job?after={after}"
        reply = await self._call(url, method, seconds=GPU_JOB_SECONDS) or {}
        if reply.get("status") in (403, 429):
            return GpuJobStatus(state="ended", text=reply["message"])
        return cast(GpuJobStatus, reply) if "state" in reply else None

    async def _call(
        self, url: str, method: str = "GET", seconds: float = 15, **body: Any
    ) -> dict[str, Any] | None:
        headers = {"Authorization": f"token {self._hub_auth.api_token}"}
        try:
            async with asyncio.timeout(seconds):
                reply = await fetch(
                    url, method=method, headers=headers, raise_for_status=False, **body, **self._tls
                )
                return dict(await reply.json())
        except (aiohttp.ClientError, OSError, ValueError):
            return None
