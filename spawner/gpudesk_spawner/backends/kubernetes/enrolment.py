"""A pod has no MUNGE key. It proves which it is with a token that its kubelet gave it, and Kubernetes checks that."""

from typing import Any

from gpudesk.core.errors import Unavailable
from gpudesk.core.job_config import JobConfig
from gpudesk_spawner.backends.kubernetes.notebook import PodNotebook
from gpudesk_spawner.launch.enrolment import Claim, EnrolmentHandler, read_claim, refuse
from gpudesk_spawner.launch.states import Running, Starting


class PodEnrolment(EnrolmentHandler):
    prefix = "/pod"

    async def identify(self, step: str) -> tuple[Any, Claim]:
        claim = read_claim(self.request.body)
        spawner = self.find_spawner(claim)
        if spawner is None or not isinstance(notebook := spawner.notebook, PodNotebook):
            raise refuse("no server waits for it")
        token = self.request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not token or await notebook.backend.client.pod_behind(token) != notebook.name:
            raise refuse("Kubernetes does not say that its token is this pod's")
        if not _has_address(notebook):
            await notebook.check_now()
        if notebook.has_ended:
            raise refuse("its notebook has ended")
        if not _has_address(notebook):
            raise Unavailable("Kubernetes has not told this pod's address yet.", "Try again.")
        return spawner, claim

    def job_config(self, spawner: Any, run: Starting) -> JobConfig:
        return {
            **super().job_config(spawner, run),
            "waits_for": None,
            "ends_at": spawner.notebook.pod.ends_at,
        }


def _has_address(notebook: PodNotebook) -> bool:
    return bool(notebook.pod and isinstance(notebook.state, Starting | Running) and notebook.state.node)
