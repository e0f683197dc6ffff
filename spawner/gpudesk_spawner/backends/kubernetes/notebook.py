"""Follows one notebook's pod, through the same states as a job. Only a definite answer from Kubernetes ends it."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from gpudesk.adapters.kubernetes.client import Silent
from gpudesk.adapters.kubernetes.snapshot import Pod
from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.adapters.slurm.job_request import Startup
from gpudesk.core.errors import Refusal
from gpudesk.features.kubernetes.pod_request import pod_name
from gpudesk_spawner.backends.kubernetes.backend import KubernetesBackend
from gpudesk_spawner.backends.kubernetes.endings import ending_of_pod
from gpudesk_spawner.launch import endings
from gpudesk_spawner.launch.notebook import SILENT_START_MINUTES, Launch, Notebook, OnChange
from gpudesk_spawner.launch.states import Queued, Running, Starting, State, Submitting

# A node may first have to fetch an image of many GB.
PULL_MINUTES = 30
CREATE_AGAIN_SECONDS = 3
CANNOT_START = (
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerError",
    "CreateContainerConfigError",
)


class PodNotebook(Notebook):
    """In its states, `job_id` is the pod's name and `node` the pod's address."""

    backend: KubernetesBackend

    def __init__(
        self,
        backend: KubernetesBackend,
        launch: Launch,
        state: State,
        on_change: OnChange,
        make_pod: Callable[[Launch, Startup], Awaitable[Any]],
    ) -> None:
        super().__init__(backend.manager, launch, state, on_change)
        self.backend, self._client = backend, backend.client
        self.pod: Pod | None = None
        self._make_pod = make_pod

    @property
    def name(self) -> str:
        return pod_name(self.launch.tag)

    async def submit(self, startup: Startup, may_exist: bool) -> None:
        try:
            await self._create(await self._prepare(startup))
        except Refusal as refusal:
            await self.end(endings.refused(refusal))
        except Exception:
            self._log.exception("Cannot make the pod of %s", self.launch.user)
            await self.end(endings.failed_to_start("The hub could not make your pod, and its log says why."))
        await self.check_now()

    async def _prepare(self, startup: Startup) -> Any:
        launch, manager = self.launch, self.backend.manager
        try:
            is_full = await manager.launcher.check_folders(
                launch.user, launch.data, manager.site.storage.shared
            )
        except NoAnswer as problem:
            cause = f"Your home folder and data sets cannot be checked ({problem.detail})."
            raise Refusal(cause, problem.next_step) from None
        self.launch = replace(launch, home_is_full=is_full)
        return await self._make_pod(self.launch, startup)

    async def _create(self, pod: Any) -> None:
        while isinstance(self.state, Submitting):
            try:
                await self._client.create(pod)
            except Silent as problem:
                self._note_unconfirmed(problem)
                await self._clock.sleep(CREATE_AGAIN_SECONDS)
            else:
                if isinstance(self.state, Submitting):
                    self.move_to(Queued(self.name))

    async def check_now(self) -> bool:
        await self._client.snapshot.recent(0)
        return not self._client.snapshot.problem and await self.check()

    async def check(self) -> bool:
        snapshot = self._client.snapshot.value
        if snapshot is None or self.has_ended:
            return False
        pod, had_answered = snapshot.own.get(self.name), isinstance(self.state, Running)
        if pod is None:
            if not isinstance(self.state, Submitting) and snapshot.asked_at > self._state_since:
                self.move_to(ending_of_pod(None, had_answered))
            return True
        if self.pod and self.pod.phase != pod.phase:
            self._state_since = min(self._clock.time(), snapshot.asked_at)
        self.pod = pod
        if pod.has_ended or pod.is_deleted or pod.exit_code is not None:
            # The kubelet says why only once the whole pod has ended, which a site's extra container can prevent.
            if pod.has_ended or pod.is_deleted or snapshot.asked_at - (pod.finished or 0) > 10:
                self.move_to(ending_of_pod(pod, had_answered))
        elif pod.reason in CANNOT_START:
            what = (
                "fetch your notebook's image" if "Image" in pod.reason else "set your notebook's container up"
            )
            await self.end(endings.failed_to_start(f"The node {pod.node} cannot {what}.", pod.message))
        elif not had_answered:
            await self._follow_start(pod, snapshot.asked_at)
        return True

    async def _follow_start(self, pod: Pod, now: float) -> None:
        if isinstance(self.state, Submitting):
            self.move_to(Queued(pod.name))
        if isinstance(self.state, Queued) and pod.node:
            self.move_to(Starting(pod.name, 0, pod.address))
        if not isinstance(self.state, Starting):
            return
        if pod.address and not self.state.node:
            self.move_to(replace(self.state, node=pod.address))
        minutes = SILENT_START_MINUTES if pod.phase == "Running" else PULL_MINUTES
        if now - max(self._state_since, self._client.snapshot.answering_since) > minutes * 60:
            cause = f"Your pod was on {pod.node} for {minutes} minutes, but Jupyter never reached the hub."
            await self.end(endings.failed_to_start(cause, pod.message))

    async def _is_still_listed(self, job_id: str) -> bool:
        seen = await self._client.snapshot.recent(0)
        return bool(seen and not self._client.snapshot.problem and self.name in seen.own)

    async def _release(self, job_id: str) -> None:
        """If the pod cannot be deleted now, or turns up later, the back end deletes it as an orphan."""
        with contextlib.suppress(Refusal):
            await self._client.delete(self.name)
