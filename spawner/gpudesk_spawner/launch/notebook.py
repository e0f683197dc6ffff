"""One notebook, from its submission to its end. Each back end has a subclass that follows its kind of job."""

import asyncio
import contextlib
import logging
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from ssl import SSLContext
from typing import Any, Protocol

from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.adapters.slurm.job_request import Resources, Startup
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.adapters.storage.images import Image
from gpudesk.core.clock import Clock
from gpudesk.core.settings.site import BaseSite, Profile
from gpudesk_spawner.launch import endings
from gpudesk_spawner.launch.end_notice import ANNOUNCED_ENDINGS, send_end_notice
from gpudesk_spawner.launch.states import Ended, HasJob, Running, State
from gpudesk_spawner.launch.tasks import BackgroundTasks, Broadcast

SILENT_START_MINUTES = 5
WAIT_FOR_STOP_SECONDS = 8


@dataclass(frozen=True)
class Launch:
    """What was asked for. A notebook taken over from batchspawner has no profile, uid or resources."""

    tag: Tag
    user: str
    uid: int | None = None
    profile: str | None = None
    resources: Resources | None = None
    home_is_full: bool = False
    image: Image | None = None
    data: dict[str, str] = field(default_factory=dict)
    modules: tuple[str, ...] = ()
    environment: str = ""
    """The folder of its course's."""

    @property
    def course(self) -> str:
        """Whose card it was started from. An editor is not charged to it."""
        return (self.profile or "").rpartition(":")[0]

    def profile_in(self, site: BaseSite) -> Profile | None:
        return site.profiles.get((self.profile or "").rpartition(":")[2])

    def is_editor(self, site: BaseSite) -> bool:
        """Also once the site has changed its mind about that profile."""
        profile = self.profile_in(site)
        return bool(profile and profile.gpu and self.resources and not self.resources.gpus)

    def is_gpu_job(self, site: BaseSite) -> bool:
        """Of an editor."""
        profile = self.profile_in(site)
        return bool(profile and profile.on_demand and self.resources and self.resources.gpus)


def new_tag(hub: str) -> Tag:
    return Tag(hub, "notebook", secrets.token_hex(8))


class Context(Protocol):
    """What every notebook needs of the manager."""

    clock: Clock
    log: logging.Logger
    tasks: BackgroundTasks
    hub_tls: SSLContext | None


OnChange = Callable[["Notebook", State], None]
"""Gets the notebook and the state that it has left."""


class Notebook(ABC):
    backend: Any

    def __init__(self, context: Context, launch: Launch, state: State, on_change: OnChange) -> None:
        self.launch = launch
        self.state = state
        self.changed = Broadcast()
        self.is_unconfirmed = False
        """Whether a submission has gone unanswered."""
        self._context, self._clock, self._log = context, context.clock, context.log
        self._on_change = on_change
        self._state_since = self._clock.time()
        self._announcing: asyncio.Task[None] | None = None

    @property
    def job_id(self) -> str:
        return self.state.job_id if isinstance(self.state, HasJob) else ""

    @property
    def has_ended(self) -> bool:
        return isinstance(self.state, Ended)

    @property
    def is_ending(self) -> bool:
        """It may take minutes to save, and is `Running` meanwhile."""
        return self.has_ended or self._announcing is not None

    @property
    def is_suspended(self) -> bool:
        return False

    @abstractmethod
    async def submit(self, startup: Startup, may_exist: bool) -> None:
        """`may_exist` says that an earlier hub may have submitted it already."""

    @abstractmethod
    async def check(self) -> bool:
        """Catch up with the latest snapshot. False if nothing could be learned."""

    @abstractmethod
    async def check_now(self) -> bool:
        """Ask the back end afresh. False if it gave no answer."""

    @abstractmethod
    async def _release(self, job_id: str) -> None:
        """Have the back end end the job. `job_id` is empty if none is known yet."""

    @abstractmethod
    async def _is_still_listed(self, job_id: str) -> bool:
        """By a fresh answer of the back end's. False if it gives none."""

    def move_to(self, state: State) -> None:
        if self.has_ended:
            return
        before, self._state_since = self.state, self._clock.time()
        self.state = replace(state, at=self._state_since) if isinstance(state, Ended) else state
        self._log.info("Notebook %s of %s: %s", self.launch.tag.launch, self.launch.user, _summary(state))
        self._on_change(self, before)
        self.changed.send()

    def _note_unconfirmed(self, problem: NoAnswer) -> None:
        if not self.is_unconfirmed:
            self._log.warning("Submitting for %s: %s", self.launch.user, problem.cause)
        self.is_unconfirmed = True

    async def announce_end(self, ending: Ended) -> None:
        """Returns once a running notebook has told its user and saved. A second call only waits for the first."""
        if isinstance(self.state, Running) and ending.kind in ANNOUNCED_ENDINGS:
            self._announcing = self._announcing or self._context.tasks.start(
                send_end_notice(self.state, ending, self._context.hub_tls, self._log)
            )
            await asyncio.shield(self._announcing)

    async def end(self, ending: Ended) -> None:
        """End the notebook and cancel its job."""
        await self.announce_end(ending)
        job_id = self.job_id
        self.move_to(ending)
        await self._release(job_id)

    async def stop(self) -> None:
        """Whoever starts again at once should find the GPU free. A silent back end must not hold the stop up."""
        job_id, ending = self.job_id, self._context.tasks.start(self.end(endings.STOPPED))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(WAIT_FOR_STOP_SECONDS):
                await asyncio.shield(ending)
                while await self._is_still_listed(job_id):  # noqa: ASYNC110
                    await asyncio.sleep(0.2)


def _summary(state: State) -> str:
    if isinstance(state, Ended):
        return f"ended ({state.kind}). {state.cause}"
    return f"{state.name}, job {state.job_id}" if isinstance(state, HasJob) else state.name
