"""The spawner for pods. kubespawner makes the pod, so its settings apply, and gpudesk follows it.

kubespawner's own start and poll are not used. They know one cluster, give a pod that waits a time-out, put its token
in the pod's definition, and end the hub when the API server stays away.
"""

import asyncio
import contextlib
from typing import Any

from kubespawner import KubeSpawner

from gpudesk.adapters.slurm.job_request import Startup
from gpudesk.adapters.storage.images import Image
from gpudesk.core.data_sets import pick
from gpudesk.core.errors import Refusal
from gpudesk.features.kubernetes.offers import PodOffer, over_limit, pod_offers
from gpudesk.features.kubernetes.pod_request import (
    PodRequest,
    environment_for,
    identity_of,
    pod_name,
    settings_for,
)
from gpudesk.features.kubernetes.settings import KubernetesSite
from gpudesk.policy.choice import choose
from gpudesk_spawner import endings
from gpudesk_spawner.desk import RECHECK_PEOPLE_SECONDS, the_desk
from gpudesk_spawner.kubernetes.desk import gpu_minutes_left, gpus_held, minutes_used_by, pod_desks
from gpudesk_spawner.kubernetes.notebook import PodNotebook
from gpudesk_spawner.life import Life, Starting, Submitting
from gpudesk_spawner.notebook import Launch, Notebook, new_tag
from gpudesk_spawner.spawner import WAIT_FOR_STOP_SECONDS
from gpudesk_spawner.spawner_parts import FollowsNotebook, SpawnRefused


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


class PodSpawner(FollowsNotebook, PodMaker):
    async def start(self) -> tuple[str, int]:
        desk = the_desk()
        site = desk.site
        try:
            (person, _), shelf = await asyncio.gather(desk.admit(self.user.name), desk.shelf())
            offers = pod_offers(KubernetesSite.of(site), person.groups)
            used = await minutes_used_by(person.name, offers.values())
            # Nothing is awaited from here until the notebook counts, so two starts cannot share a limit.
            left = {offer.account: gpu_minutes_left(person.name, offer, used) for offer in offers.values()}
            choice = choose(site, {**desk.offers_for(person), **offers}, self.user_options, left)
            assert isinstance(choice.offer, PodOffer)
            if refusal := over_limit(choice.offer.rules, gpus_held(person.name), choice.gpus):
                raise refusal
            data = pick(shelf.data_sets, person.name, person.groups, self.user_options.get("data"))
        except Refusal as refusal:
            raise SpawnRefused(endings.refused(refusal), refusal.status) from None
        known = shelf.images.get(choice.image)
        reference = KubernetesSite.of(site).kubernetes[choice.resources.partition].images[choice.image]
        image = Image(choice.image, known.title if known else choice.image, "", reference)
        launch = Launch(
            new_tag(site.id),
            person.name,
            person.uid,
            choice.offer.name,
            choice.resources,
            image=image,
            data=data,
        )
        return await self._begin(self._follow(launch, Submitting()))

    def _follow(self, launch: Launch, state: Life) -> PodNotebook:
        assert launch.resources
        client = pod_desks()[launch.resources.partition].client
        return PodNotebook(the_desk().cluster, client, launch, state, self._on_change, self._make_pod)

    async def _make_pod(self, launch: Launch, startup: Startup) -> Any:
        desk = the_desk()
        assert launch.resources and launch.profile and launch.image
        person = await desk.people.get(launch.user, max_age=RECHECK_PEOPLE_SECONDS)
        if (
            person is None
            or launch.profile
            not in KubernetesSite.of(desk.site).kubernetes[launch.resources.partition].profiles
        ):
            raise Refusal("The account or the profile is gone.", "Start a new notebook.")
        identity = await asyncio.to_thread(identity_of, person)
        request = PodRequest(
            launch.tag, launch.profile, launch.resources, startup, identity, launch.image.path, launch.data
        )
        return await self.pod_for(
            settings_for(KubernetesSite.of(desk.site), request), environment_for(request)
        )

    def welcome_job(self, run: Starting) -> dict[str, Any]:
        assert isinstance(self.notebook, PodNotebook) and self.notebook.pod
        return {**super().welcome_job(run), "waits_for": None, "ends_at": self.notebook.pod.ends_at}

    async def stop(self, now: bool = False) -> None:
        if not isinstance(notebook := self.notebook, PodNotebook):
            return
        snapshot, name = notebook.client.snapshot, pod_name(notebook.launch.tag)
        ending = the_desk().in_background(notebook.end(endings.stopped()))
        # Whoever starts again at once should find the GPU free. A silent cluster must not hold the stop up.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(WAIT_FOR_STOP_SECONDS):
                await asyncio.shield(ending)
                while (seen := await snapshot.recent(0)) and not snapshot.problem:
                    if name not in seen.own:
                        break
                    await asyncio.sleep(0.2)

    def get_state(self) -> dict[str, Any]:
        return {"gpudesk": self._saved(pod=self.notebook and self.notebook.save())}

    def load_state(self, state: dict[str, Any]) -> None:
        self._load_end(state["gpudesk"])
        launch, life = Notebook.read_saved(self.user.name, state["gpudesk"]["pod"])
        if self.outer.server and launch.resources and launch.resources.partition in pod_desks():
            self.notebook = self._follow(launch, life)
