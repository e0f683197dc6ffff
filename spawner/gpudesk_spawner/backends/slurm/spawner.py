"""JupyterHub's view of a notebook in Slurm."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import traitlets
from batchspawner import SlurmSpawner

from gpudesk.adapters.freeipa.people import Person
from gpudesk.adapters.slurm.limits import Limits
from gpudesk.adapters.storage.images import Image
from gpudesk.core.errors import NotAllowed
from gpudesk.core.wording import count
from gpudesk.policy.choice import Choice, gpu_minutes_left, installed_image
from gpudesk_spawner import hub_internals
from gpudesk_spawner.backends.base import HubDefaultsMixin, NotebookSpawnerMixin
from gpudesk_spawner.backends.slurm.backend import SlurmBackend
from gpudesk_spawner.backends.slurm.notebook import SlurmNotebook
from gpudesk_spawner.backends.slurm.queue_status import status_of_job
from gpudesk_spawner.launch import on_demand
from gpudesk_spawner.launch.notebook import Launch, new_tag
from gpudesk_spawner.launch.saved_state import SavedNotebook, SavedSpawner
from gpudesk_spawner.launch.states import Running, State
from gpudesk_spawner.pages.queue_status import QueueStatus

hub_internals.remove_batchspawner_route()


class GpudeskSpawner(HubDefaultsMixin, NotebookSpawnerMixin, SlurmSpawner):
    """Of batchspawner's settings it keeps `req_prologue` and `req_epilogue`, and it reads its saved state."""

    backend = traitlets.Instance(SlurmBackend).tag(config=True)
    notebook: SlurmNotebook | None

    async def _choose(
        self, person: Person, limits: Limits | None, images: Mapping[str, Image]
    ) -> tuple[Choice, Image | None]:
        manager, left = self.manager, gpu_minutes_left(limits, person.name)
        choice = on_demand.choose_for(manager, self.name, manager.offers_for(person), self.user_options, left)
        in_pods, most = (
            manager.records.elsewhere.get(person.name),
            choice.offer.granted or choice.offer.rules.max_gpus,
        )
        if (
            in_pods
            and in_pods.gpus
            and choice.gpus
            and in_pods.gpus + choice.gpus / choice.offer.per_gpu > (most or math.inf)
        ):
            cause = f"You may hold {count(most or 0, 'GPU')} at a time, and you have {in_pods.gpus} on Kubernetes."
            raise NotAllowed(cause, "Stop a notebook there first.")
        # The variables were saved in the version that the editor has, whatever has been built since.
        if editor := on_demand.editor_of(self.user, self.name):
            return replace(choice, environment=editor.launch.environment), editor.launch.image
        return choice, installed_image(images, choice.image)

    def _new_notebook(self, launch: Launch, state: State) -> SlurmNotebook:
        return SlurmNotebook(self.backend, launch, state, self._on_change)

    @property
    def queue_status(self) -> QueueStatus:
        return status_of_job(self.notebook, self.manager)

    def user_env(self, env: dict[str, str]) -> dict[str, str]:
        """The launcher sets HOME and the like. batchspawner would look them up on the event loop."""
        return env

    def get_state(self) -> dict[str, Any]:
        notebook = self.notebook
        saved = SavedSpawner(
            notebook=SavedNotebook.of(notebook) if notebook else None, ended=self.last_ending
        )
        return saved.write() | ({"job_id": notebook.job_id} if notebook and notebook.job_id else {})

    def load_state(self, state: dict[str, Any]) -> None:
        saved, user = SavedSpawner.read(state), self.user.name
        self.last_ending = saved.ended
        if (server := self.outer.server) is None:
            return
        if saved.notebook:
            self.notebook = self._new_notebook(saved.notebook.launch_of(user), saved.notebook.life)
        elif state.get("job_id"):
            from_batchspawner = Running(state["job_id"], 0, server.ip, "", server.port)
            self.notebook = self._new_notebook(Launch(new_tag(self.manager.site.id), user), from_batchspawner)
