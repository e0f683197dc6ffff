"""What the spawner for Slurm shares with the one for pods, and with the wrapper that chooses between them."""

import asyncio
import sys
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any

import traitlets
from traitlets import default

from gpudesk.adapters.freeipa.people import Person
from gpudesk.adapters.slurm.job_request import Startup
from gpudesk.adapters.slurm.limits import Limits
from gpudesk.adapters.storage.images import Image
from gpudesk.core.data_sets import pick
from gpudesk.core.errors import Refusal
from gpudesk.policy.choice import Choice
from gpudesk.runtime.homes import ensure_home
from gpudesk_spawner import hub_internals
from gpudesk_spawner.launch import editor_tokens, endings
from gpudesk_spawner.launch.certificates import fingerprint
from gpudesk_spawner.launch.endings import SpawnRefused
from gpudesk_spawner.launch.invitations import end_invitations
from gpudesk_spawner.launch.manager import NotebookManager, StorageCatalogue
from gpudesk_spawner.launch.notebook import Launch, Notebook, new_tag
from gpudesk_spawner.launch.states import Ended, Queued, Running, State, Submitting
from gpudesk_spawner.pages.launch_cards import LaunchForm, launch_form
from gpudesk_spawner.pages.queue_status import QueueStatus

SLOW_STORAGE_SECONDS = 20
REPEAT_SECONDS = 120
TEN_YEARS = 10 * 365 * 86400
# Not Spawner itself, whose every subclass has to start, poll and stop.
SpawnerMixin: Any = traitlets.HasTraits


class HubDefaultsMixin(SpawnerMixin):
    """For the spawner that JupyterHub knows: its settings, and what its pages show."""

    manager = traitlets.Instance(NotebookManager).tag(config=True)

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
        return lambda spawner, event: event if spawner.queue_status["state"] == Running.name else cancelled

    @default("options_form")
    def _has_form(self) -> Any:
        return type(self)._launch_form

    async def _launch_form(self) -> LaunchForm:
        return await launch_form(self.manager, self.user.name, self.orm_spawner.user_options or {})

    async def create_certs(self) -> dict[str, str]:
        """Made at enrolment instead, when the node is known."""
        return {}

    def run_post_stop_hook(self) -> Any:
        for token in hub_internals.server_tokens(self):
            self.user.db.delete(token)
        editor_tokens.revoke(self)
        end_invitations(self)
        return super().run_post_stop_hook()

    async def progress(self) -> AsyncIterator[QueueStatus]:
        shown, shown_at = None, 0.0
        while not (self.notebook and isinstance(self.notebook.state, Running | Ended)):
            change = self.notebook.changed.wait() if self.notebook else asyncio.sleep(0.1)
            tasks = [asyncio.ensure_future(wait) for wait in (self.manager.polled.wait(), change)]
            try:
                event, now = self.queue_status, self.manager.clock.monotonic()
                # Only by sending does the hub learn that a page has been closed.
                if event != shown or now - shown_at > REPEAT_SECONDS:
                    shown, shown_at = event, now
                    yield event
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for task in tasks:
                    task.cancel()

    @property
    def queue_status(self) -> QueueStatus:
        """For the home and queue pages."""
        raise NotImplementedError


class NotebookSpawnerMixin(SpawnerMixin):
    """For the spawner that has the notebook. A back end adds the two methods below, and its saved state."""

    notebook: Notebook | None = None
    last_ending: Ended | None = None
    manager = traitlets.Instance(NotebookManager).tag(config=True)
    outer: Any = traitlets.Any(help="The spawner that JupyterHub knows, which has the server and its token.")

    async def _choose(
        self, person: Person, limits: Limits | None, images: Mapping[str, Image]
    ) -> tuple[Choice, Image | None]:
        """Check `user_options` against what is open to the person."""
        raise NotImplementedError

    def _new_notebook(self, launch: Launch, state: State) -> Notebook:
        raise NotImplementedError

    @default("outer")
    def _not_wrapped(self) -> Any:
        return self

    async def start(self) -> tuple[str, int]:
        manager, user, self.last_ending = self.manager, self.user.name, None
        try:
            (person, limits), catalogue = await asyncio.gather(
                manager.admit(user), manager.storage_catalogue()
            )
            await ensure_home(manager.site, manager.adapters.accounts, user)
            try:
                choice, image, data = await self._choose_from(catalogue, person, limits)
            except Refusal:
                if not catalogue.is_stale:
                    raise
                # What was asked for may be newer than what the hub has seen of a slow file server.
                catalogue = await manager.storage_catalogue(SLOW_STORAGE_SECONDS)
                choice, image, data = await self._choose_from(catalogue, person, limits)
        except Refusal as refusal:
            manager.start_log.note_refusal(user, self.user_options, refusal)
            raise SpawnRefused(endings.refused(refusal), refusal.status) from None
        tag = new_tag(manager.site.id)
        profile = choice.on_behalf_of or choice.offer.name
        launch = Launch(
            *(tag, user, person.uid, profile, choice.resources),
            image=image,
            data=data,
            modules=choice.modules,
            environment=choice.environment,
        )
        self.notebook = self._new_notebook(launch, Submitting())
        # Saved before it is submitted, so that a hub killed meanwhile finds the job again by its tag.
        self._save()
        manager.track(self.notebook)
        manager.start_log.note(self.notebook)
        self._submit(self.notebook, may_exist=False)
        return await self._until_running()

    async def _choose_from(
        self, catalogue: StorageCatalogue, person: Person, limits: Limits | None
    ) -> tuple[Choice, Image | None, dict[str, str]]:
        choice, image = await self._choose(person, limits, catalogue.images)
        # Nothing is awaited from here until the notebook is tracked, so two starts cannot share a limit.
        return (
            choice,
            image,
            pick(catalogue.data_sets, person.name, person.groups, self.user_options.get("data")),
        )

    async def poll(self) -> int | None:
        return None if self.notebook and not self.notebook.has_ended else 0

    async def stop(self, now: bool = False) -> None:
        if self.notebook:
            await self.notebook.stop()

    def clear_state(self) -> None:
        super().clear_state()
        if self.notebook and not self.notebook.has_ended:
            self.manager.tasks.start(self.notebook.end(endings.STOPPED))
        self.notebook = None

    async def restore(self) -> None:
        """At the hub's boot: go on from the saved state, without waiting for Slurm or the server."""
        if self.notebook is None or self.notebook.has_ended:
            await self.user.stop(self.name)
            return
        self.manager.track(self.notebook)
        state, server = self.notebook.state, self.outer.server
        if isinstance(state, Running) and (server.ip, server.port) == (state.node, state.port):
            hub_internals.watch_for_end(self.outer)
            return
        if isinstance(state, Submitting):
            self._submit(self.notebook, may_exist=True)
        hub_internals.spawn_again(self.outer, self._until_running)

    def _submit(self, notebook: Notebook, may_exist: bool) -> None:
        """In a task of its own, which neither a cancelled spawn nor a closed page interrupts."""
        site = self.manager.site
        startup = Startup(
            python=site.notebook.python or sys.executable,
            enrolment_url=f"https://{site.hub.host}:{site.hub.enrolment_port}",
            hub_fingerprint=fingerprint(Path(self.user.settings["internal_ssl_cert"])),
            prologue=getattr(self, "req_prologue", ""),
            epilogue=getattr(self, "req_epilogue", ""),
        )
        self.manager.tasks.start(notebook.submit(startup, may_exist))

    async def _until_running(self) -> tuple[str, int]:
        notebook = self.notebook
        assert notebook
        while not isinstance(notebook.state, Running):
            if isinstance(notebook.state, Ended):
                raise SpawnRefused(notebook.state, 400 if notebook.state.kind == "refused" else 424)
            await notebook.changed.wait()
        return notebook.state.node, notebook.state.port

    def _on_change(self, notebook: Notebook, before: State) -> None:
        self.manager.track(notebook)
        self.manager.start_log.note(notebook)
        if notebook is not self.notebook:
            return
        state = notebook.state
        self.manager.metrics.note_change(notebook, before)
        if isinstance(state, Ended):
            self.last_ending = None if state.kind == "stopped" else state
            if self.outer.ready:
                self.manager.tasks.start(self.outer.poll_and_notify())
        self._save()
        if isinstance(state, Queued) and isinstance(before, Running):
            hub_internals.spawn_again(self.outer, self._until_running)

    def _save(self) -> None:
        self.orm_spawner.state = self.get_state()
        self.user.db.commit()
