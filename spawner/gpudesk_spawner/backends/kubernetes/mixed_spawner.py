"""The spawner of a site with both Slurm and Kubernetes. It hands each start to the one that its profile names."""

from collections.abc import Mapping
from typing import Any

from jupyterhub.spawner import Spawner
from traitlets import Dict, Type, default
from wrapspawner import WrapSpawner

from gpudesk.app.site import Site
from gpudesk_spawner.backends.base import HubDefaultsMixin
from gpudesk_spawner.backends.kubernetes.launch_cards import with_pod_cards
from gpudesk_spawner.backends.kubernetes.queue_status import status_of_pod
from gpudesk_spawner.backends.kubernetes.spawner import PodSpawner
from gpudesk_spawner.backends.slurm.queue_status import status_of_job
from gpudesk_spawner.backends.slurm.spawner import GpudeskSpawner
from gpudesk_spawner.launch.notebook import Notebook
from gpudesk_spawner.launch.saved_state import SavedSpawner
from gpudesk_spawner.launch.states import Ended
from gpudesk_spawner.pages.launch_cards import LaunchForm
from gpudesk_spawner.pages.queue_status import QueueStatus


def spawner_for(site: Site, options: Mapping[str, object]) -> type:
    """An unknown profile goes to the pods' spawner, whose refusal can list the user's profiles of both kinds."""
    name = options.get("profile")
    in_slurm = "profile" not in options or (
        isinstance(name, str) and name.rpartition(":")[2] in site.profiles
    )
    return GpudeskSpawner if in_slurm else PodSpawner


class MixedSpawner(HubDefaultsMixin, WrapSpawner):
    """JupyterHub reads time-outs, certificates and the URL from this one, so no child's own can be ignored."""

    # wrapspawner's default is a process on the hub's machine.
    child_class = Type(GpudeskSpawner, Spawner)
    child_spawner: Any
    clusters: Any = Dict(help="Each cluster's KubernetesBackend, by name.").tag(config=True)

    @default("ip")
    def _on_every_address(self) -> str:
        return "0.0.0.0"

    @default("db")
    def _without_a_warning(self) -> Any:
        """wrapspawner hands this on, and JupyterHub would log each time that it is deprecated."""
        return self.user.db

    def _take_child(self, kind: type, state: dict[str, Any]) -> None:
        self.child_class, self.child_config, self.child_state = kind, {"outer": self}, state
        self.child_spawner = None
        self.construct_child()

    async def start(self) -> Any:
        self._take_child(spawner_for(self.manager.site, self.user_options), {})
        return await super().start()

    def get_state(self) -> Any:
        """The child's own and no more, so that Slurm's notebooks outlive a site's taking Kubernetes on or off."""
        return self.child_spawner.get_state()

    def load_state(self, state: dict[str, Any]) -> None:
        self._take_child(PodSpawner if SavedSpawner.read(state).pod else GpudeskSpawner, state)

    def clear_state(self) -> None:
        """The child stays, as it knows why the notebook ended."""
        Spawner.clear_state(self)
        self.child_spawner.clear_state()

    async def restore(self) -> None:
        await self.child_spawner.restore()

    @property
    def notebook(self) -> Notebook | None:
        notebook: Notebook | None = self.child_spawner.notebook
        return notebook

    @property
    def last_ending(self) -> Ended | None:
        ended: Ended | None = self.child_spawner.last_ending
        return ended

    @property
    def queue_status(self) -> QueueStatus:
        child = self.child_spawner
        kind = type(child) if child.notebook else spawner_for(self.manager.site, self.user_options)
        return (
            status_of_pod(child.notebook)
            if kind is PodSpawner
            else status_of_job(child.notebook, self.manager)
        )

    async def _launch_form(self) -> LaunchForm:
        last = self.orm_spawner.user_options or {}
        return await with_pod_cards(self.manager, self.clusters, super()._launch_form(), self.user.name, last)
