"""A pod has no MUNGE key. It proves which it is with a token that its kubelet gave it, and Kubernetes checks that."""

from gpudesk.core.errors import Unavailable
from gpudesk_spawner.enrolment import Claim, EnrolmentHandler, read_claim, refuse
from gpudesk_spawner.kubernetes.notebook import PodNotebook
from gpudesk_spawner.life import Running, Starting
from gpudesk_spawner.notebook import Notebook
from gpudesk_spawner.spawner import GpudeskSpawner


class PodEnrolment(EnrolmentHandler):
    async def identify(self, step: str) -> tuple[GpudeskSpawner, Notebook, Claim]:
        claim = read_claim(self.request.body)
        spawners = (spawner for user in self._users.values() for spawner in user.spawners.values())
        spawner = next(
            (s for s in spawners if s.notebook and s.notebook.launch.tag.launch == claim.launch), None
        )
        if spawner is None or not isinstance(notebook := spawner.notebook, PodNotebook):
            raise refuse("no server waits for it")
        token = self.request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not token or await notebook.client.pod_behind(token) != notebook.name:
            raise refuse("Kubernetes does not say that its token is this pod's")
        if not _has_address(notebook):
            await notebook.check_now()
        if notebook.has_ended:
            raise refuse("its notebook has ended")
        if not _has_address(notebook):
            raise Unavailable("Kubernetes has not told this pod's address yet.", "Try again.")
        return spawner, notebook, claim


def _has_address(notebook: PodNotebook) -> bool:
    return bool(notebook.pod and isinstance(notebook.life, Starting | Running) and notebook.life.node)
