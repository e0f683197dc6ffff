"""What the spawner for Slurm shares with the one for pods, and with the wrapper that chooses between them."""

import asyncio
import sys
from collections.abc import AsyncIterator
from functools import cache
from pathlib import Path
from typing import Any

import traitlets
from jupyterhub.spawner import SpawnException
from traitlets import default

from gpudesk.adapters.slurm.job_request import Startup
from gpudesk.adapters.storage import course_folder
from gpudesk.core import deployment
from gpudesk.policy.choice import share_of
from gpudesk_spawner import endings, hub_internals, life, metrics
from gpudesk_spawner.cards import LaunchPage, launch_page
from gpudesk_spawner.certificates import Authority, fingerprint, launch_name
from gpudesk_spawner.course_pages import course_of, end_invitations
from gpudesk_spawner.desk import the_desk
from gpudesk_spawner.life import Ended, Life, Queued, Running, Starting, Submitting
from gpudesk_spawner.notebook import Notebook
from gpudesk_spawner.waiting import describe

STATE_FORMAT = 1
TEN_YEARS = 10 * 365 * 86400
notebook_authority = cache(lambda store: Authority(Path(store), "notebooks-ca"))
# Not Spawner itself, whose every subclass has to start, poll and stop.
PartOfSpawner: Any = traitlets.HasTraits


class SpawnRefused(SpawnException):
    def __init__(self, ending: Ended, status: int) -> None:
        self.jupyterhub_message = f"{ending.cause} {ending.next_step}"
        self.ending = ending
        super().__init__(self.jupyterhub_message, reason=ending.kind, status_code=status)


class FacesHub(PartOfSpawner):
    """For the spawner that JupyterHub knows: its settings, and what its pages show."""

    @default("start_timeout")
    def _wait_as_long_as_it_takes(self) -> int:
        return TEN_YEARS

    @default("poll_interval")
    def _poll_often(self) -> int:
        # A poll only reads memory, and an end is announced at once. This is the safety net.
        return 10

    @default("env_keep")
    def _keep_nothing(self) -> list[str]:
        return []

    @default("options_from_form")
    def _plain_options(self) -> Any:
        return lambda form: {
            name: values if name == "data" else values[-1] for name, values in form.items() if name != "_xsrf"
        }

    @default("apply_user_options")
    def _checked_in_start(self) -> Any:
        return lambda spawner, options: None

    @default("progress_ready_hook")
    def _only_when_running(self) -> Any:
        # For a second after Cancel, the hub takes the server for ready.
        cancelled = {"progress": 100, "failed": True, "message": "Spawn cancelled"}
        return lambda spawner, event: event if spawner.status["state"] == "running" else cancelled

    @default("options_form")
    def _has_form(self) -> Any:
        return type(self)._launch_page

    async def _launch_page(self) -> LaunchPage:
        return await launch_page(the_desk(), self.user.name, self.orm_spawner.user_options or {})

    async def create_certs(self) -> dict[str, str]:
        """Made at enrolment instead, when the node is known."""
        return {}

    def run_post_stop_hook(self) -> Any:
        for token in hub_internals.server_tokens(self):
            self.user.db.delete(token)
        end_invitations(self)
        return super().run_post_stop_hook()

    async def progress(self) -> AsyncIterator[dict[str, Any]]:
        desk, shown = the_desk(), None
        while not (self.notebook and isinstance(self.notebook.life, Running | Ended)):
            if (event := self.status) != shown:
                yield (shown := event)
            waits = [desk.next_round(), self.notebook.changed() if self.notebook else asyncio.sleep(0.1)]
            tasks = [asyncio.ensure_future(wait) for wait in waits]
            try:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in tasks:
                    task.cancel()

    @property
    def status(self) -> dict[str, Any]:
        """For the home and queue pages."""
        return describe(self.notebook, the_desk())


class FollowsNotebook(PartOfSpawner):
    """For the spawner that has the notebook."""

    notebook: Notebook | None = None
    last_end: Ended | None = None
    outer: Any = traitlets.Any(help="The spawner that JupyterHub knows, which has the server and its token.")

    @default("outer")
    def _not_wrapped(self) -> Any:
        return self

    async def _begin(self, notebook: Notebook) -> tuple[str, int]:
        self.notebook = notebook
        # Saved before it is submitted, so that a hub killed meanwhile finds the job again by its tag.
        self._save()
        the_desk().notebooks.add(notebook)
        notebook.submit(self._startup(), may_exist=False)
        return await self._until_running()

    async def restore(self) -> None:
        """At the hub's boot: go on from the saved state, without waiting for Slurm or the server."""
        if self.notebook is None or self.notebook.has_ended:
            await self.user.stop(self.name)
            return
        the_desk().notebooks.add(self.notebook)
        state = self.notebook.life
        if isinstance(state, Running) and (self.outer.server.ip, self.outer.server.port) == (
            state.node,
            state.port,
        ):
            hub_internals.watch_for_end(self.outer)
            return
        if isinstance(state, Submitting):
            self.notebook.submit(self._startup(), may_exist=True)
        hub_internals.spawn_again(self.outer, self._until_running)

    async def _until_running(self) -> tuple[str, int]:
        notebook = self.notebook
        assert notebook
        while not isinstance(notebook.life, Running):
            if isinstance(notebook.life, Ended):
                raise SpawnRefused(notebook.life, 400 if notebook.life.kind == "refused" else 424)
            await notebook.changed()
        return notebook.life.node, notebook.life.port

    def _on_change(self, notebook: Notebook, before: Life) -> None:
        if notebook is not self.notebook:
            return
        state = notebook.life
        metrics.note_change(notebook, before)
        if isinstance(state, Ended):
            self.last_end = None if state.kind == "stopped" else state
            if self.outer.ready:
                the_desk().in_background(self.outer.poll_and_notify())
        self._save()
        if isinstance(state, Queued) and isinstance(before, Running):
            hub_internals.spawn_again(self.outer, self._until_running)

    def _save(self) -> None:
        self.orm_spawner.state = self.get_state()
        self.user.db.commit()
        the_desk().notebooks_changed.set()

    def _startup(self) -> Startup:
        site = the_desk().site
        return Startup(
            python=site.notebook.python or sys.executable,
            enrolment_url=f"https://{site.hub.host}:{site.hub.enrolment_port}",
            hub_fingerprint=fingerprint(Path(self.user.settings["internal_ssl_cert"])),
            prologue=getattr(self, "req_prologue", ""),
            epilogue=getattr(self, "req_epilogue", ""),
        )

    def welcome_job(self, run: Starting) -> dict[str, Any]:
        """What a job gets when it has enrolled. gpudesk_notebook.start reads this."""
        assert self.notebook
        site, launch, course = the_desk().site, self.notebook.launch, course_of(self)
        if not self.outer.api_token:
            hub_internals.replace_token(self.outer)
        return {
            "environment": self.outer.get_env(),
            "arguments": self.outer.get_args(),
            "files": notebook_authority(self.internal_certs_location).issue(
                f"user-{self.user.name}", run.node, launch_name(launch.tag)
            ),
            "portal_url": f"{deployment.portal_url(site)}/services/{deployment.PORTAL_SERVICE}/",
            "welcome": site.notebook.welcome,
            "image": launch.image and launch.image._asdict(),
            "data": launch.data,
            "share": share_of(site, launch.resources),
            "course_folder": course and str(course_folder(site, course.name)),
            "idle": site.idle and site.idle.model_dump(),
            "waits_for": self._awaited_server() if self.name == deployment.WAITING_SERVER else None,
        }

    def _awaited_server(self) -> str | None:
        """The user's latest GPU notebook that still waits or, if none does any more, their latest."""
        candidates = [
            (not isinstance(other.notebook.life, Running), other.orm_spawner.started, name)
            for name, other in self.user.spawners.items()
            if other.notebook and other.notebook.launch.resources and other.notebook.launch.resources.gpus
        ]
        return max(candidates)[-1] if candidates else None

    async def poll(self) -> int | None:
        return None if self.notebook and not self.notebook.has_ended else 0

    def _saved(self, **parts: object) -> dict[str, Any]:
        return {"format": STATE_FORMAT, **parts, "ended": self.last_end and life.save(self.last_end)}

    def _load_end(self, saved: dict[str, Any]) -> None:
        if saved.get("ended"):
            ended = life.load(saved["ended"])
            assert isinstance(ended, Ended)
            self.last_end = ended

    def clear_state(self) -> None:
        super().clear_state()
        if self.notebook and not self.notebook.has_ended:
            the_desk().in_background(self.notebook.end(endings.stopped()))
        self.notebook = None
