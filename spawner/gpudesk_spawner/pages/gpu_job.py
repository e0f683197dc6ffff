"""Where an editor asks for its GPU job, with its own token. It can have only what it was started for."""

import asyncio
import contextlib
import json
from typing import Any, ClassVar
from weakref import WeakValueDictionary

from jupyterhub.apihandlers import APIHandler
from tornado import web

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.adapters.slurm.snapshot import Snapshot
from gpudesk.core.durations import in_words
from gpudesk.core.job_config import GpuJobAccess, GpuJobStatus
from gpudesk.policy.parking import Turns
from gpudesk_spawner import hub_internals
from gpudesk_spawner.launch import endings, on_demand
from gpudesk_spawner.launch.certificates import launch_name
from gpudesk_spawner.launch.endings import SpawnRefused
from gpudesk_spawner.launch.saved_state import saved_ending
from gpudesk_spawner.launch.states import Ended, Queued, Running
from gpudesk_spawner.pages.base import HubPage

NEWS_SECONDS = 3
GONE_SECONDS = 20
STEP_SECONDS = 0.05


class GpuJobApi(HubPage, APIHandler):
    _locks: ClassVar[WeakValueDictionary[tuple[str, str], asyncio.Lock]] = WeakValueDictionary()

    async def prepare(self) -> None:
        await super().prepare()
        token, spawners = self.get_token(), getattr(self.current_user, "spawners", {}).values()
        own = (one for one in spawners if token in hub_internals.server_tokens(one) and one.notebook)
        self._editor = next((one for one in own if one.notebook.launch.is_editor(self.manager.site)), None)
        if not self._editor or self._editor.notebook.has_ended:
            raise web.HTTPError(403, "Only a notebook with a GPU on demand can ask this, with its own token.")
        self._name = on_demand.gpu_server_of(self._editor.name)
        # A place that is given up at once must not overtake the request for it.
        self._lock = self._locks.setdefault((self.current_user.name, self._name), asyncio.Lock())

    @property
    def _spawner(self) -> Any:
        return self.current_user.spawners.get(self._name)

    @property
    def _notebook(self) -> Any:
        notebook = self._spawner and self._spawner.notebook
        return notebook if notebook and not notebook.is_ending else None

    async def get(self) -> None:
        """With `after`, it waits a moment for the job to leave that state."""
        if (notebook := self._notebook) and notebook.state.name == self.get_argument("after", ""):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(notebook.changed.wait(), NEWS_SECONDS)
        async with self._lock:
            if self._is_needlessly_short():
                await self._end()
                await self._start()
            else:
                self._answer(self._status())

    def _is_needlessly_short(self) -> bool:
        notebook = self._notebook
        is_waiting = notebook and isinstance(notebook.state, Queued)
        return bool(is_waiting and notebook.backend.turns.is_needlessly_short(notebook.launch))

    async def post(self) -> None:
        """Starts the job unless there is one. For one that runs, the answer has the way in."""
        async with self._lock:
            await self._start()

    async def _start(self) -> None:
        if not self._notebook:
            await self._until_gone()
        if not self._notebook:
            assert self._editor
            options = dict(
                self._editor.orm_spawner.user_options or {}, profile=self._editor.notebook.launch.profile
            )
            self.current_user.get_or_create_spawner(self._name, on_demand.TITLE, replace_failed=True)
            start = self.spawn_single_user(self.current_user, self._name, on_demand.TITLE, options)
            if refusal := await self._until_submitted(asyncio.ensure_future(start)):
                self._answer(_ended(refusal))
                return
        status = self._status()
        if self._notebook and isinstance(run := self._notebook.state, Running):
            status["remark"] = self._remark_on_time(self._notebook)
            status["access"] = GpuJobAccess(
                url=f"https://{run.node}:{run.port}{self._spawner.server.base_url}",
                certified_name=launch_name(self._notebook.launch.tag),
                token=hub_internals.new_access_token(self._spawner),
            )
        self._answer(status)

    async def delete(self) -> None:
        async with self._lock:
            await self._end()
        self._answer(self._status())

    async def _end(self) -> None:
        if notebook := self._notebook:
            await asyncio.shield(self.manager.tasks.start(notebook.end(endings.STOPPED)))

    async def _until_gone(self) -> None:
        """The hub takes a moment to clean up after the last job."""
        for _ in range(round(GONE_SECONDS / STEP_SECONDS)):
            if self._notebook or not (self._spawner and self._spawner.active):
                return
            await asyncio.sleep(STEP_SECONDS)
        raise web.HTTPError(503, "The last GPU job is still ending.")

    async def _until_submitted(self, start: asyncio.Future[None]) -> Ended | None:
        # How it ends after that is in the server's state.
        start.add_done_callback(lambda done: done.cancelled() or done.exception())
        while not (self._notebook or start.done()):
            await asyncio.wait([start], timeout=STEP_SECONDS)
        try:
            start.done() and start.result()
        except SpawnRefused as refused:
            return refused.ending
        return None

    def _status(self) -> GpuJobStatus:
        if not (notebook := self._notebook):
            row = self.current_user.orm_spawners.get(self._name)
            return _ended((row and saved_ending(row.state)) or endings.STOPPED)
        site, snapshot, job = self.manager.site, self.manager.watcher.snapshot.value, notebook.job
        queue, settings = self._spawner.queue_status, site.on_demand
        status = GpuJobStatus(state=queue["state"], text=queue["message"], position=queue["position"])
        if not (settings and snapshot and job):
            return status
        if isinstance(notebook.state, Queued):
            start, idle_seconds = snapshot.estimated_start(job), 60 * settings.minutes_while_others_wait
            waits = [
                self._turns_of(snapshot, job).likely_wait(idle_seconds),
                start and start - snapshot.asked_at,
            ]
            if wait := min(filter(None, waits), default=None):
                likely = f"{'about' if wait == waits[0] else 'up to'} {in_words(max(60, wait))}"
                status["text"], status["wait"] = f"{queue['message']} Likely wait: {likely}.", likely
        elif isinstance(notebook.state, Running):
            is_sure = settings.park_always or self._is_in_lab(notebook, job)
            seconds = 60 * settings.longest_wait_minutes
            status["may_park"] = is_sure or self._turns_of(snapshot, job).is_back_soon(seconds)
            status["others_wait"] = snapshot.others_wait_for(job)
        return status

    def _is_in_lab(self, notebook: Any, job: Job) -> bool:
        """There the GPUs go round within the class. Slurm also draws in jobs that do not name the lab."""
        course, now = self.manager.course_of(notebook), self.manager.clock.time()
        return any(
            job.node in lab.nodes and lab.start <= now < lab.end for lab in (course.labs if course else ())
        )

    def _remark_on_time(self, notebook: Any) -> str:
        options, job = self._spawner.orm_spawner.user_options or {}, notebook.job
        asked = 60 * float(
            options.get("hours") or notebook.launch.profile_in(self.manager.site).default_hours
        )
        minutes = (job and job.minutes) or notebook.launch.resources.minutes
        why = "as your GPU hours, a lab or a reservation allow no more"
        return f"This GPU job has {in_words(60 * minutes)}, {why}." if minutes < round(asked) else ""

    def _turns_of(self, snapshot: Snapshot, job: Job) -> Turns:
        site = self.manager.site
        models = (gpu for model, gpu in site.gpus.items() if site.gres_type(model) == job.gpu_model)
        return Turns(
            snapshot, job, self.manager.gpu_jobs(), max((gpu.shares or 1 for gpu in models), default=1)
        )

    def _answer(self, status: GpuJobStatus) -> None:
        self.finish(json.dumps(status))


def _ended(ending: Ended) -> GpuJobStatus:
    advice = "" if ending.next_step == endings.FILES_ARE_SAFE else ending.next_step
    text = " ".join(filter(None, [ending.cause, advice, ending.log]))
    return GpuJobStatus(state=Ended.name, text=text)
