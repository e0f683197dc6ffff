"""Every call to a cluster's API server. One snapshot serves a whole process, as Slurm's does."""

import asyncio
import json
import logging
from typing import Any

import aiohttp

from gpudesk.adapters.kubernetes.snapshot import AUDIENCE, SITE, Node, Pod, Snapshot, read_node, read_pod
from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.adapters.slurm.watcher import CachedQuery
from gpudesk.core import deployment
from gpudesk.core.clock import Clock
from gpudesk.core.errors import Refusal, Unavailable

try:
    from kubernetes_asyncio import config
except ImportError:
    raise Refusal(
        "The site has a Kubernetes cluster, and the packages for that are missing.",
        "Install gpudesk with the extra `kubernetes`.",
    ) from None

TIMEOUT = 15.0
# The whole cluster's pods are many, so they are listed less often than gpudesk's own.
CLUSTER_SECONDS = 10
POD_NAME = "authentication.kubernetes.io/pod-name"
NOT_FOUND, CONFLICT, TOO_MANY = 404, 409, 429


class Silent(NoAnswer):
    """That says nothing about any pod."""

    def __init__(self, detail: str) -> None:
        self.detail = detail.strip()[-300:]
        Unavailable.__init__(
            self,
            f"Kubernetes gave no answer ({self.detail}).",
            "Try again in a minute, and tell the administrator if it lasts.",
        )


class Denied(Refusal):
    def __init__(self, code: int, detail: str) -> None:
        self.code, self.detail = code, detail
        super().__init__(f"Kubernetes refused ({detail[:600]}).", "Show this to the administrator.")


class Client:
    """Each call raises Denied for a definite no, and Silent when the outcome is unknown."""

    def __init__(
        self, site_id: str, namespace: str, kubeconfig: str, log: logging.Logger, clock: Clock
    ) -> None:
        self.namespace = namespace
        self.snapshot = CachedQuery("pods and nodes", self._take_snapshot, log, clock, "Kubernetes")
        self._site_id = site_id
        self._file = kubeconfig
        self._pods = f"/api/v1/namespaces/{self.namespace}/pods"
        self._api: Any = None
        self._loaded = ""
        self._loading = asyncio.Lock()
        self._rest: tuple[list[Pod], list[Node]] = ([], [])
        self._rest_at = 0.0

    async def create(self, pod: Any, dry_run: bool = False) -> None:
        """Safe to repeat, as the pod's name is its launch's."""
        try:
            await self._call("POST", self._pods, pod, **({"dryRun": "All"} if dry_run else {}))
        except Denied as denial:
            if denial.code != CONFLICT:
                raise

    async def delete(self, name: str) -> None:
        try:
            await self._call("DELETE", f"{self._pods}/{name}")
        except Denied as denial:
            if denial.code != NOT_FOUND:
                raise

    async def pod_behind(self, token: str) -> str | None:
        """The pod in gpudesk's namespace that was given this token for the hub."""
        review = {"spec": {"token": token, "audiences": [AUDIENCE]}}
        found = (await self._call("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review))["status"]
        user = found.get("user", {})
        is_ours = (
            found.get("authenticated")
            and AUDIENCE in found.get("audiences", [])
            and user.get("username", "").startswith(f"system:serviceaccount:{self.namespace}:")
        )
        return user.get("extra", {}).get(POD_NAME, [None])[0] if is_ours else None

    async def bound_claims(self) -> set[str]:
        claims = await self._call("GET", f"/api/v1/namespaces/{self.namespace}/persistentvolumeclaims")
        return {one["metadata"]["name"] for one in claims["items"] if one["status"].get("phase") == "Bound"}

    async def close(self) -> None:
        if self._api:
            await self._api.close()

    def staleness(self) -> str:
        """Empty while Kubernetes answers."""
        return "Kubernetes is not answering, so its news may be old." if self.snapshot.problem else ""

    async def _take_snapshot(self) -> Snapshot:
        asked_at = self.snapshot.clock.time()
        try:
            here = [read_pod(entry) for entry in (await self._call("GET", self._pods))["items"]]
            if asked_at - self._rest_at > CLUSTER_SECONDS:
                self._rest, self._rest_at = await self._list_the_rest(), asked_at
        except Denied as denial:
            raise Silent(denial.detail) from None
        own = {pod.name: pod for pod in here if pod.notes.get(SITE) == self._site_id}
        elsewhere, nodes = self._rest
        others = [pod for pod in (*here, *elsewhere) if pod.gpus and pod.notes.get(SITE) != self._site_id]
        return Snapshot(own, others, nodes, asked_at)

    async def _list_the_rest(self) -> tuple[list[Pod], list[Node]]:
        active = f"metadata.namespace!={self.namespace},status.phase!=Succeeded,status.phase!=Failed"
        pods = await self._call("GET", "/api/v1/pods", fieldSelector=active)
        nodes = await self._call("GET", "/api/v1/nodes")
        # What a pod in another namespace says of its owner is not to be believed.
        return await asyncio.to_thread(
            lambda: (
                [read_pod(entry)._replace(notes={}) for entry in pods["items"]],
                [read_node(entry) for entry in nodes["items"]],
            )
        )

    async def _connect(self) -> Any:
        """A kubeconfig that has been replaced is taken up without a restart."""
        async with self._loading:
            try:
                if (text := await asyncio.to_thread(deployment.read_secret, self._file)) != self._loaded:
                    api = await config.new_client_from_config(self._file, persist_config=False)
                    await self.close()
                    self._api, self._loaded = api, text
            except Unavailable as problem:
                raise Denied(0, problem.cause.rstrip(".")) from None
            except Exception as error:
                # The library passes on whatever YAML, base64 or TLS raise, which may quote the secret.
                raise Denied(0, f"{self._file} is not a usable kubeconfig: {type(error).__name__}") from None
        return self._api

    async def _call(self, method: str, path: str, body: Any = None, **query: str) -> dict[str, Any]:
        api = await self._connect()
        try:
            async with asyncio.timeout(TIMEOUT):
                reply = await api.call_api(
                    path,
                    method,
                    query_params=list(query.items()),
                    body=body,
                    auth_settings=["BearerToken"],
                    _preload_content=False,
                )
                async with reply:
                    content = await reply.read()
            answer: dict[str, Any] = await asyncio.to_thread(json.loads, content)
        except TimeoutError:
            raise Silent(f"it took more than {TIMEOUT:.0f} s") from None
        except (aiohttp.ClientError, OSError, ValueError, RuntimeError) as error:
            raise Silent(str(error) or type(error).__name__) from None
        if reply.status >= 500 or reply.status == TOO_MANY:
            raise Silent(answer.get("message", reply.reason))
        if reply.status >= 400:
            raise Denied(reply.status, answer.get("message", reply.reason))
        return answer
