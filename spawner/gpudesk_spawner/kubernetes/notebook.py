"""Follows one notebook's pod, through the same states as a job. Only a definite answer from Kubernetes ends it."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from gpudesk.adapters.kubernetes.client import Client, Silent
from gpudesk.adapters.kubernetes.snapshot import Pod
from gpudesk.adapters.slurm.command import NoAnswer
from gpudesk.adapters.slurm.job_request import Startup
from gpudesk.core.errors import Refusal
from gpudesk.features.kubernetes.pod_request import pod_name
from gpudesk_spawner import endings
from gpudesk_spawner.kubernetes import endings as pod_endings
from gpudesk_spawner.life import Ended, Life, Queued, Running, Starting, Submitting
from gpudesk_spawner.notebook import SILENT_START_MINUTES, Cluster, Launch, Notebook

# A node may first have to fetch an image of many GB.
PULL_MINUTES = 30
CREATE_AGAIN_SECONDS = 3


class PodNotebook(Notebook):
    """In its states, `job_id` is the pod's name and `node` the pod's address."""

    def __init__(
        self,
        cluster: Cluster,
        client: Client,
        launch: Launch,
        state: Life,
        on_change: Callable[[Notebook, Life], None],
        make_pod: Callable[[Launch, Startup], Awaitable[Any]],
    ) -> None:
        super().__init__(cluster, launch, state, on_change)
        self.client = client
        self.pod: Pod | None = None
        self._make_pod = make_pod

    @property
    def name(self) -> str:
        return pod_name(self.launch.tag)

    async def _submit(self, startup: Startup, may_exist: bool) -> None:
        try:
            await self._create(await self._prepare(startup))
        except Refusal as refusal:
            await self.end(endings.refused(refusal))
        except Exception:
            self._cluster.log.exception("Cannot make the pod of %s", self.launch.user)
            await self.end(pod_endings.not_made())
        await self.check_now()

    async def _prepare(self, startup: Startup) -> Any:
        launch, cluster = self.launch, self._cluster
        try:
            is_full = await cluster.as_user.check_folders(launch.user, launch.data, cluster.shared)
        except NoAnswer as problem:
            cause = f"Your home folder and data sets cannot be checked ({problem.detail})."
            raise Refusal(cause, problem.next_step) from None
        self.launch = replace(launch, home_is_full=is_full)
        return await self._make_pod(self.launch, startup)

    async def _create(self, pod: Any) -> None:
        while isinstance(self.life, Submitting):
            try:
                await self.client.create(pod)
            except Silent as problem:
                if not self.submit_problem:
                    self._cluster.log.warning("Creating the pod of %s: %s", self.launch.user, problem.cause)
                self.submit_problem = problem
                await asyncio.sleep(CREATE_AGAIN_SECONDS)
            else:
                if isinstance(self.life, Submitting):
                    self.move_to(Queued(self.name))

    async def check_now(self, max_age: float = 0) -> bool:
        await self.client.snapshot.recent(max_age)
        return not self.client.snapshot.problem and await self.check()

    async def check(self, insist: bool = False) -> bool:
        snapshot = self.client.snapshot.value
        if snapshot is None or self.has_ended:
            return False
        pod, had_answered = snapshot.own.get(self.name), isinstance(self.life, Running)
        if pod is None:
            if not isinstance(self.life, Submitting) and snapshot.asked_at > self._since:
                self.move_to(pod_endings.ending(None, had_answered))
            return True
        if self.pod and self.pod.phase != pod.phase:
            self._since = min(time.time(), snapshot.asked_at)
        self.pod = pod
        if pod.has_ended or pod.is_deleted or pod.exit_code is not None:
            # The kubelet says why only once the whole pod has ended, which a site's extra container can prevent.
            if pod.has_ended or pod.is_deleted or snapshot.asked_at - (pod.finished or 0) > 10:
                self.move_to(pod_endings.ending(pod, had_answered))
        elif pod.reason in pod_endings.CANNOT_START:
            await self.end(pod_endings.cannot_start(pod))
        elif not had_answered:
            await self._follow_start(pod, snapshot.asked_at)
        return True

    async def _follow_start(self, pod: Pod, now: float) -> None:
        if isinstance(self.life, Submitting):
            self.move_to(Queued(pod.name))
        if isinstance(self.life, Queued) and pod.node:
            self.move_to(Starting(pod.name, 0, pod.address))
        if not isinstance(self.life, Starting):
            return
        if pod.address and not self.life.node:
            self.move_to(replace(self.life, node=pod.address))
        minutes = SILENT_START_MINUTES if pod.phase == "Running" else PULL_MINUTES
        if now - max(self._since, self.client.snapshot.answering_since) > minutes * 60:
            await self.end(pod_endings.silent_start(minutes, pod))

    async def end(self, ending: Ended) -> None:
        """If the pod cannot be deleted now, or turns up later, its desk deletes it as one that nobody owns."""
        await self.announce_end(ending)
        self.move_to(ending)
        with contextlib.suppress(Refusal):
            await self.client.delete(self.name)
