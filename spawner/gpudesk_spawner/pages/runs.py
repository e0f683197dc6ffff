"""The pages for runs and for jobs' reports. They are the hub's, which alone can act as a user."""

import asyncio
import itertools
from collections.abc import Awaitable
from functools import partial
from typing import Any

from tornado import web
from tornado.iostream import StreamClosedError

from gpudesk.adapters.slurm.launcher import LOG_BYTES
from gpudesk.adapters.slurm.launcher_client import Shown
from gpudesk.core.data_sets import pick
from gpudesk.core.durations import local
from gpudesk.core.errors import Refusal
from gpudesk.policy.advice import advice_on
from gpudesk.policy.choice import gpu_minutes_left
from gpudesk.policy.runs import Schedule, plan_run
from gpudesk_spawner.error_page import as_error_page
from gpudesk_spawner.pages.base import FormPage
from gpudesk_spawner.pages.report_charts import charts_of

FINISHED = ("finished", "finished earlier")


class RunsBase(FormPage):
    def _number(self, name: str) -> int | None:
        text = self.get_query_argument(name, "")
        if text and not (text.isascii() and text.isdigit() and len(text) < 16):
            raise web.HTTPError(400, f"{name} takes a number.")
        return int(text) if text else None

    async def _draw(self, template: str, asking: Awaitable[Shown], **more: Any) -> None:
        try:
            shown, problem = await asking, ""
        except Refusal as refusal:
            shown, problem = Shown([], []), str(refusal)
        helpers = {
            "advice_on": advice_on,
            "charts_of": charts_of,
            "when": partial(local, self.manager.site.zone),
        }
        self.finish(await self.render_template(template, shown=shown, problem=problem, **helpers, **more))


class RunsPage(RunsBase):
    @web.authenticated
    async def get(self) -> None:
        await self._draw("runs.html", self.manager.launcher.runs(self.current_user.name))

    @web.authenticated
    async def post(self) -> None:
        try:
            if job_id := self.get_body_argument("cancel", ""):
                await self.manager.launcher.cancel_run(self.current_user.name, job_id)
            else:
                job_id = await self._repeat(self.get_body_argument("again"))
        except Refusal as refusal:
            self.set_status(refusal.status)
            await self._draw(
                "runs.html", self.manager.launcher.runs(self.current_user.name), error=str(refusal)
            )
        else:
            is_from_list = self.get_body_argument("from", "") == "list"
            self.redirect(self.request.path + ("" if is_from_list else f"/{job_id}"), status=303)

    async def _repeat(self, job_id: str) -> str:
        """Under today's rules. Of a sweep, the tasks that did not finish or else all."""
        manager, user = self.manager, self.current_user.name
        (person, limits), catalogue, shown = await asyncio.gather(
            manager.admit(user),
            manager.storage_catalogue(),
            manager.launcher.show_job(user, job_id, None, False),
        )
        if not ((run := shown.run) and run.command and run.nodes > 0 and shown.runs):
            raise Refusal(f"Run {job_id[:20]} has no record of its options.", "Start it with `gpudesk run`.")
        if not shown.runs[0].has_ended:
            raise Refusal(f"Run {job_id} has not ended.", "Cancel it first, or wait.")
        done = [task.number for task in shown.tasks if task.state in FINISHED]
        done = [] if len(done) == len(run.tasks) else done
        request = plan_run(
            manager.site,
            manager.offers_for(person),
            run.options,
            gpu_minutes_left(limits, user),
            images=catalogue.images,
            data=pick(catalogue.data_sets, user, person.groups, list(run.data)),
            command=run.command,
            folder=run.folder,
            nodes=run.nodes,
            schedule=Schedule(run.tasks, run.at_once, done, "", run.continues, run.mail),
            clock=manager.clock,
        )
        return await manager.launcher.start_run(user, *request, like=job_id)


class JobPage(RunsBase):
    @web.authenticated
    async def get(self, kind: str, job_id: str) -> None:
        task, is_notebook = self._number("task"), kind == "notebooks"
        asking = self.manager.launcher.show_job(self.current_user.name, job_id, task, is_notebook)
        await self._draw("job.html", asking, job_id=job_id, task=task, is_notebook=is_notebook)


class Log(RunsBase):
    @web.authenticated
    async def get(self, job_id: str) -> None:
        """From the byte `from`, or else its end."""
        with as_error_page():
            start, content = await self.manager.launcher.read_log(
                self.current_user.name, job_id, self._number("task"), self._number("from")
            )
        self.set_header("Content-Type", "application/octet-stream")
        self.set_header("Content-Disposition", "attachment")
        self.set_header("Gpudesk-Start", start)
        self.finish(content)


class LogDownload(RunsBase):
    @web.authenticated
    async def get(self, job_id: str) -> None:
        launcher, user, task = self.manager.launcher, self.current_user.name, self._number("task")
        with as_error_page():
            started = [
                one.number for one in (await launcher.show_job(user, job_id, None, False)).tasks if one.job_id
            ]
        name = f"run-{job_id}" + ("" if task is None else f"-task-{task}")
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.set_header("Content-Disposition", f'attachment; filename="{name}.log"')
        try:
            for each in started if started and task is None else [task]:
                await self._send(job_id, each)
        except (Refusal, StreamClosedError):
            # Broken off, so that the browser does not take a part for the whole.
            self.request.connection.close()

    async def _send(self, job_id: str, task: int | None) -> None:
        for position in itertools.count(0, LOG_BYTES):
            _, content = await self.manager.launcher.read_log(self.current_user.name, job_id, task, position)
            self.write(content)
            await self.flush()
            if len(content) < LOG_BYTES:
                return
