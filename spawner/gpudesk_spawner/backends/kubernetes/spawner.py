"""The spawner for pods. kubespawner makes the pod, so its settings apply, and gpudesk follows it.

kubespawner's own start and poll are not used. They know one cluster, give a pod that waits a time-out, put its token
in the pod's definition, and end the hub when the API server stays away.
"""

import asyncio
from collections.abc import Mapping
from typing import Any

import traitlets
from kubespawner import KubeSpawner

from gpudesk.adapters.freeipa.people import Person
from gpudesk.adapters.slurm.job_request import Startup
from gpudesk.adapters.slurm.limits import Limits
from gpudesk.adapters.storage.images import Image
from gpudesk.core.errors import Refusal
from gpudesk.features.kubernetes.offers import PodOffer, over_limit, pod_offers
from gpudesk.features.kubernetes.pod_request import (
    PodRequest,
    environment_for,
    folders_to_mount,
    identity_of,
    settings_for,
)
from gpudesk.features.kubernetes.settings import KubernetesSite
from gpudesk.policy.choice import Choice, choose
from gpudesk_spawner.backends.base import NotebookSpawnerMixin
from gpudesk_spawner.backends.kubernetes import quota
from gpudesk_spawner.backends.kubernetes.notebook import PodNotebook
from gpudesk_spawner.launch.access import RECHECK_PEOPLE_SECONDS
from gpudesk_spawner.launch.notebook import Launch
from gpudesk_spawner.launch.saved_state import SavedNotebook, SavedSpawner
from gpudesk_spawner.launch.states import State


class PodMaker(KubeSpawner):
    """kubespawner with gpudesk's settings on top of the administrator's `c.KubeSpawner`."""

    def __init__(self, **settings: Any) -> None:
        # KubeSpawner's own would load ~/.kube/config for the whole process.
        super(KubeSpawner, self).__init__(**settings)
        self._environment: dict[str, str] = {}

    async def pod_for(self, settings: dict[str, Any], environment: dict[str, str]) -> Any:
        for name, value in settings.items():
            if isinstance(value, dict):
                given = getattr(self, name)
                as_mapping = (
                    given if isinstance(given, dict) else {f"{n:04}": one for n, one in enumerate(given)}
                )
                value = as_mapping | value
            setattr(self, name, value)
        # The pod gets its certificate when it enrols, and not from a Secret.
        self.internal_ssl, self._environment = False, environment
        pod = await self.get_pod_manifest()
        pod.spec.restart_policy = "Never"
        pod.spec.containers[0].ports = None
        return pod

    def get_args(self) -> list[str]:
        """Jupyter's arguments and environment come with the enrolment too."""
        return []

    def get_env(self) -> dict[str, str]:
        return dict(self._environment)


class PodSpawner(NotebookSpawnerMixin, PodMaker):
    clusters: Any = traitlets.Dict(help="Each cluster's KubernetesBackend, by name.").tag(config=True)

    async def _choose(
        self, person: Person, limits: Limits | None, images: Mapping[str, Image]
    ) -> tuple[Choice, Image | None]:
        manager, site, user = self.manager, KubernetesSite.of(self.manager.site), person.name
        offers = pod_offers(site, person.groups, manager.records, user)
        slurm = await quota.in_slurm(manager, person, max_age=1)
        used = await quota.minutes_used(manager, user, offers.values())
        left = {
            offer.account: quota.minutes_left(manager, user, offer, used, slurm) for offer in offers.values()
        }
        choice = choose(
            site, {**manager.offers_for(person), **offers}, self.user_options, left, manager.clock
        )
        assert isinstance(choice.offer, PodOffer)
        if refusal := over_limit(choice.offer.rules, quota.gpus_held(manager, user), choice.gpus, slurm.gpus):
            raise refusal
        title = images[choice.image].title if choice.image in images else choice.image
        reference = site.kubernetes[choice.resources.partition].images[choice.image]
        return choice, Image(choice.image, title, "", reference)

    def _new_notebook(self, launch: Launch, state: State) -> PodNotebook:
        assert launch.resources
        backend = self.clusters[launch.resources.partition]
        return PodNotebook(backend, launch, state, self._on_change, self._make_pod)

    async def _make_pod(self, launch: Launch, startup: Startup) -> Any:
        assert launch.resources and launch.profile and launch.image
        site = KubernetesSite.of(self.manager.site)
        person = await self.manager.people.get(launch.user, max_age=RECHECK_PEOPLE_SECONDS)
        if person is None or launch.profile not in site.kubernetes[launch.resources.partition].profiles:
            raise Refusal("The account or the profile is gone.", "Start a new notebook.")
        identity = await asyncio.to_thread(identity_of, person, self.manager.adapters.accounts)
        owned = [
            one.path for one in (await self.manager.storage_catalogue()).data_sets if one.owner == person.name
        ]
        folders = await asyncio.to_thread(
            folders_to_mount, identity.home, site.storage.shared, launch.data.values(), owned
        )
        request = PodRequest(
            launch.tag, launch.profile, launch.resources, startup, identity, launch.image.path, folders
        )
        return await self.pod_for(settings_for(site, request), environment_for(request))

    def get_state(self) -> dict[str, Any]:
        pod = SavedNotebook.of(self.notebook) if self.notebook else None
        return SavedSpawner(pod=pod, ended=self.last_ending).write()

    def load_state(self, state: dict[str, Any]) -> None:
        saved = SavedSpawner.read(state)
        self.last_ending, pod = saved.ended, saved.pod
        if self.outer.server and pod and pod.resources and pod.resources.partition in self.clusters:
            self.notebook = self._new_notebook(pod.launch_of(self.user.name), pod.life)
