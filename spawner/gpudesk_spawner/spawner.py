"""JupyterHub's view of a notebook in Slurm: start, poll, stop and saved state."""

import asyncio
import contextlib
from typing import Any

from batchspawner import SlurmSpawner

from gpudesk.core.data_sets import pick
from gpudesk.core.errors import Refusal
from gpudesk.policy.choice import choose, gpu_minutes_left, installed_image
from gpudesk_spawner import endings, hub_internals
from gpudesk_spawner.desk import the_desk
from gpudesk_spawner.life import Running, Submitting
from gpudesk_spawner.notebook import Launch, Notebook, new_tag
from gpudesk_spawner.spawner_parts import FacesHub, FollowsNotebook, SpawnRefused

hub_internals.remove_batchspawner_route()
hub_internals.reuse_tls_context()

WAIT_FOR_STOP_SECONDS = 8


class GpudeskSpawner(FacesHub, FollowsNotebook, SlurmSpawner):
    """Of batchspawner's settings it keeps `req_prologue` and `req_epilogue`, and it reads its saved state."""

    async def start(self) -> tuple[str, int]:
        desk = the_desk()
        self.last_end = None
        try:
            (person, limits), shelf = await asyncio.gather(desk.admit(self.user.name), desk.shelf())
            choice = choose(
                desk.site, desk.offers_for(person), self.user_options, gpu_minutes_left(limits, person.name)
            )
            image = installed_image(shelf.images, choice.image)
            data = pick(shelf.data_sets, person.name, person.groups, self.user_options.get("data"))
        except Refusal as refusal:
            raise SpawnRefused(endings.refused(refusal), refusal.status) from None
        launch = Launch(
            new_tag(desk.site.id),
            self.user.name,
            person.uid,
            choice.offer.name,
            choice.resources,
            image=image,
            data=data,
        )
        return await self._begin(Notebook(desk.cluster, launch, Submitting(), self._on_change))

    def user_env(self, env: dict[str, str]) -> dict[str, str]:
        """The launcher sets HOME and the like. batchspawner would look them up on the event loop."""
        return env

    async def stop(self, now: bool = False) -> None:
        if not (notebook := self.notebook):
            return
        job_id, snapshot = notebook.job_id, the_desk().watcher.snapshot
        ending = the_desk().in_background(notebook.end(endings.stopped()))
        # Whoever starts again at once should find the GPU free. A silent Slurm must not hold the stop up.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(WAIT_FOR_STOP_SECONDS):
                await asyncio.shield(ending)
                while job_id and (seen := await snapshot.recent(0)) and not snapshot.problem:
                    if job_id not in seen.jobs or seen.jobs[job_id].has_ended:
                        break
                    await asyncio.sleep(0.2)

    def get_state(self) -> dict[str, Any]:
        job_id = self.notebook and self.notebook.job_id
        return {
            "gpudesk": self._saved(notebook=self.notebook and self.notebook.save()),
            **({"job_id": job_id} if job_id else {}),
        }

    def load_state(self, state: dict[str, Any]) -> None:
        desk, saved = the_desk(), state.get("gpudesk", {})
        self._load_end(saved)
        if (server := self.outer.server) is None:
            return
        if saved.get("notebook"):
            self.notebook = Notebook(
                desk.cluster, *Notebook.read_saved(self.user.name, saved["notebook"]), self._on_change
            )
        elif state.get("job_id"):
            from_batchspawner = Running(state["job_id"], 0, server.ip, "", server.port)
            launch = Launch(new_tag(desk.site.id), self.user.name)
            self.notebook = Notebook(desk.cluster, launch, from_batchspawner, self._on_change)
